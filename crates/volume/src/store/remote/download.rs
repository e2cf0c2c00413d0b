//! Reading a value or a part of one, also where it is stored or sent with a `Content-Encoding`.

use super::Remote;
use super::connection::wait;
use super::transport::{Coding, MOST_UNMEASURED_BYTES, NeedsRange, RangeNotServed, cause_of};
use crate::store::{Span, Store};
use flate2::bufread::MultiGzDecoder;
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta};
use segtools_base::{Error, Result, error};
use std::io::Read;
use std::ops::Range;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

fn options_for(span: Span) -> GetOptions {
    let range = match span {
        Span::Whole { .. } | Span::WholeGzip { .. } => return GetOptions::default(),
        Span::Range { start, len } => GetRange::Bounded(start..start.saturating_add(len.max(1))),
        Span::Tail { len } => GetRange::Suffix(len),
    };
    let mut options = GetOptions { range: Some(range), ..GetOptions::default() };
    options.extensions.insert(NeedsRange);
    options
}

impl Remote {
    /// Replaces `into` by a part of a value, and describes the value. `None` if the key is absent.
    pub(super) fn download(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<Option<ObjectMeta>> {
        let found =
            self.fetch(key, async |client, path| match client.objects.get_opts(path, options_for(span)).await {
                Err(cause) if cause_of::<RangeNotServed>(&cause).is_some() => {
                    client.objects.get_opts(path, GetOptions::default()).await
                }
                other => other,
            })?;
        let Some(found) = found else { return Ok(None) };
        let description = found.meta.clone();
        let is_part = span.limit().is_none();
        match found.extensions.get() {
            Some(Coding::Gzip | Coding::Inflated) => self.receive_coded(key, found, span, into)?,
            Some(Coding::Unsupported(coding)) if is_part => {
                let cause = format!("it has the Content-Encoding {coding}");
                return Err(self.error("read", key, cause, "store it without one, or with gzip"));
            }
            _ => self.receive_plain(key, found, span, into)?,
        }
        Ok(Some(description))
    }

    fn within(&self, key: &str, span: Span, size: u64) -> Result<Range<u64>> {
        span.within(size).map_err(|cause| cause.about(self.locate(key)))
    }

    fn cut_short(&self, key: &str) -> Error {
        self.error("read", key, "the answer was cut short", "run the command again")
    }

    fn receive_plain(&self, key: &str, found: GetResult, span: Span, into: &mut Vec<u8>) -> Result<()> {
        let wanted = self.within(key, span, found.meta.size)?;
        if wanted.is_empty() {
            into.clear();
            return Ok(());
        }
        if found.range != wanted {
            return Err(self.error("read", key, "the server does not serve byte ranges", "download the files first"));
        }
        let bytes = wait(found.bytes()).map_err(|cause| self.failed("read", key, &cause))?;
        bytes.get(..(wanted.end - wanted.start) as usize).ok_or_else(|| self.cut_short(key))?.clone_into(into);
        Ok(())
    }

    /// Such a value comes only whole, and the span is cut from it here.
    fn receive_coded(&self, key: &str, found: GetResult, span: Span, into: &mut Vec<u8>) -> Result<()> {
        let limit = span.limit().unwrap_or(MOST_UNMEASURED_BYTES);
        // Gzip adds a header, and makes noise a little longer.
        let sent_limit = limit.saturating_add(limit / 8 + 1024);
        self.within(key, Span::Whole { limit: sent_limit }, found.meta.size)?;
        let is_gzip = found.extensions.get() == Some(&Coding::Gzip);
        let sent = wait(found.bytes()).map_err(|cause| self.failed("read", key, &cause))?;
        into.clear();
        let is_inflated = is_gzip && sent.starts_with(&GZIP_MAGIC);
        if is_inflated {
            let inflated = MultiGzDecoder::new(&sent[..]).take(limit.saturating_add(1)).read_to_end(into);
            inflated.map_err(|cause| error!(Input, "{} is damaged ({cause}); restore it", self.locate(key)))?;
        }
        // Some uploaders state the encoding for a chunk whose own codec is gzip, and compress nothing themselves.
        let was_own_codec = matches!(span, Span::WholeGzip { .. }) && !into.starts_with(&GZIP_MAGIC);
        if !is_inflated || was_own_codec {
            sent[..].clone_into(into);
        }
        self.within(key, Span::Whole { limit }, into.len() as u64)?;
        let wanted = self.within(key, span, into.len() as u64)?;
        into.truncate(wanted.end as usize);
        into.drain(..wanted.start as usize);
        Ok(())
    }
}
