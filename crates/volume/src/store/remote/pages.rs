//! Listing a bucket's folder page by page, and making sure that the last page is the last.
//!
//! Some gateways stop at their limit of keys and give no token for the rest. So a listing has ended only when a request
//! for what follows its last key brings nothing.

use super::connection::failure;
use super::transport::{NeedsListing, Truncated, has_status};
use super::{Remote, is_denial, stamp};
use crate::store::{Entry, Listed};
use http::StatusCode;
use object_store::list::{PaginatedListOptions, PaginatedListResult};
use object_store::path::Path;
use segtools_base::Result;
use std::collections::BTreeMap;

/// No service is known to send more keys in a page unasked.
const USUAL_PAGE_LIMIT: usize = 1000;

/// How far down a listing goes.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::store) enum Depth {
    /// To the folder's own entries.
    Entries,
    /// To every file below it, whose name is then its path. A server may give folders all the same.
    Files,
}

struct Page {
    /// By their whole keys, of which a folder's ends in a slash.
    entries: BTreeMap<String, Entry>,
    token: Option<String>,
    is_truncated: bool,
}

impl Page {
    fn new(answer: PaginatedListResult, prefix: &str) -> Self {
        let name = |path: &Path| path.as_ref().strip_prefix(prefix).or(path.filename()).unwrap_or_default().to_owned();
        let mut entries = BTreeMap::new();
        for path in &answer.result.common_prefixes {
            entries.insert(format!("{path}/"), Entry { name: name(path), is_folder: true, stamp: None });
        }
        for object in &answer.result.objects {
            let path = &object.location;
            // The path of a folder's own object has lost its slash.
            let key = if prefix.strip_suffix('/') == Some(path.as_ref()) { prefix } else { path.as_ref() };
            entries.insert(key.to_owned(), Entry { name: name(path), is_folder: false, stamp: Some(stamp(object)) });
        }
        let is_truncated = answer.result.extensions.get::<Truncated>().is_some();
        Self { entries, token: answer.page_token.filter(|token| !token.is_empty()), is_truncated }
    }

    /// Whether it says that more follow, or is as long as a server's limit might be.
    fn may_be_cut_off(&self) -> bool {
        let len = self.entries.len();
        self.is_truncated || len >= USUAL_PAGE_LIMIT || len > 0 && len.is_multiple_of(100)
    }
}

impl Remote {
    fn page(&self, prefix: &str, depth: Depth, mut options: PaginatedListOptions) -> object_store::Result<Page> {
        options.delimiter = (depth == Depth::Entries).then(|| "/".into());
        options.extensions.insert(NeedsListing);
        let answer = self.connection.send(async |client| {
            let listings = client.listings.as_ref().ok_or_else(|| failure("HTTP has no listings".to_owned()))?;
            listings.list_paginated(Some(prefix).filter(|prefix| !prefix.is_empty()), options.clone()).await
        })?;
        Ok(Page::new(answer, prefix))
    }

    /// Whether a listing can be had, and shows that there is no such key.
    pub(super) fn is_listed_as_absent(&self, key: &str) -> bool {
        self.page(key, Depth::Entries, PaginatedListOptions::default()).is_ok_and(|page| {
            // A key comes before all others that begin with it.
            let has_reached_it = !page.entries.is_empty() || page.token.is_none() && !page.is_truncated;
            has_reached_it && !page.entries.contains_key(key)
        })
    }

    pub(in crate::store) fn list_pages(
        &self,
        key: &str,
        depth: Depth,
        visit: &mut dyn FnMut(Entry) -> bool,
    ) -> Result<Listed> {
        let prefix = if key.is_empty() { String::new() } else { format!("{key}/") };
        let failed = |cause| self.failed("list", key, &cause);
        let cut_off = || {
            let cause = "the server's listing may be cut off, and it cannot be continued";
            Listed::Incomplete(self.error("list", key, cause, "use an endpoint that supports ListObjectsV2 fully"))
        };
        let mut page = match self.page(&prefix, depth, PaginatedListOptions::default()) {
            Err(cause) if is_denial(&cause) => return Ok(Listed::Incomplete(failed(cause))),
            other => other.map_err(failed)?,
        };
        let mut last_key = None;
        // The key after which the present run of pages began.
        let mut offset = None;
        loop {
            let may_be_cut_off = page.may_be_cut_off();
            for (key, entry) in page.entries {
                // Some tools store an empty object under a folder's own name.
                let is_new = key != prefix && offset.as_ref() < Some(&key);
                last_key = last_key.max(Some(key));
                if is_new && !visit(entry) {
                    return Ok(Listed::Whole);
                }
            }
            if let Some(token) = page.token {
                let options = PaginatedListOptions {
                    page_token: Some(token.clone()),
                    offset: offset.clone(),
                    ..Default::default()
                };
                page = self.page(&prefix, depth, options).map_err(failed)?;
                if page.token == Some(token) {
                    return Ok(cut_off());
                }
                continue;
            }
            if last_key == offset {
                return Ok(if may_be_cut_off { cut_off() } else { Listed::Whole });
            }
            offset = last_key.clone();
            match self.page_after(&prefix, depth, last_key.clone()).map_err(failed)? {
                Some(next) => page = next,
                None if may_be_cut_off => return Ok(cut_off()),
                None => return Ok(Listed::Whole),
            }
        }
    }

    /// `None` if the server refuses to start after a key, as S3's directory buckets do, or starts from the beginning.
    fn page_after(&self, prefix: &str, depth: Depth, offset: Option<String>) -> object_store::Result<Option<Page>> {
        let refusals = [StatusCode::BAD_REQUEST, StatusCode::NOT_IMPLEMENTED];
        let page = match self.page(prefix, depth, PaginatedListOptions { offset: offset.clone(), ..Default::default() })
        {
            Err(cause) if refusals.iter().any(|&status| has_status(&cause, status)) => return Ok(None),
            other => other?,
        };
        // A folder may be listed again, since its keys come after its own name.
        Ok(page.entries.keys().all(|key| Some(key) >= offset.as_ref()).then_some(page))
    }
}
