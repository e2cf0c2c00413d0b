//! S3, Google Cloud Storage and HTTP, through object_store.

use super::{Access, Entry, Node, Span, Stamp, Store, Upload, aws};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::http::HttpBuilder;
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientOptions, GetOptions, GetRange, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    RetryConfig,
};
use segtools_base::encoding::{checksum, mix};
use segtools_base::{Error, Result, bail, ensure, error};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tokio::runtime::{self, Runtime};

/// The size of the parts that large values are uploaded in.
pub(crate) const PART_BYTES: usize = 8 << 20;

#[derive(Clone)]
struct Remote {
    client: Arc<dyn ObjectStore>,
    /// The scheme and the bucket or host.
    base: String,
    is_http: bool,
}

/// Runs a request to its end, on a runtime that all threads share.
fn wait<T>(future: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    match RUNTIME.get_or_init(|| runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()) {
        Ok(runtime) => runtime.block_on(future),
        Err(cause) => Err(object_store::Error::Generic { store: "network", source: cause.to_string().into() }),
    }
}

/// The node at a URL, of which `rest` is what follows `://`.
pub(super) fn open(scheme: &str, rest: &str, access: &Access) -> Result<Node> {
    let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
    ensure!(!host.is_empty(), Usage, "{scheme}://{rest} names no bucket or host");
    let base = format!("{scheme}://{host}");
    let is_http = matches!(scheme, "http" | "https");
    ensure!(
        !(is_http && key.contains('?')),
        Usage,
        "{base}/{key} has a query, which chunks cannot be fetched with; leave it out"
    );
    let client = connect(scheme, host, access)?;
    let key = if is_http { percent_encoding::percent_decode_str(key).decode_utf8_lossy() } else { key.into() };
    let root = Node { store: Arc::new(Remote { client, base, is_http }), key: String::new() };
    Ok(root.child(&key))
}

fn connect(scheme: &str, host: &str, access: &Access) -> Result<Arc<dyn ObjectStore>> {
    #[allow(deprecated)] // The other provider takes minutes to build.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(4), base: 2.0 };
    let retry = RetryConfig { backoff, max_retries: 6, retry_timeout: Duration::from_secs(120) };
    let base = format!("{scheme}://{host}");
    let failed = |cause| error!(Input, "cannot open {base}: {cause}");
    match scheme {
        "s3" => {
            let builder = aws::s3_builder(access).with_bucket_name(host).with_retry(retry);
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        "gs" | "gcs" => {
            let builder = GoogleCloudStorageBuilder::from_env()
                .with_skip_signature(access.anonymous)
                .with_bucket_name(host)
                .with_retry(retry);
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        "http" | "https" => {
            let options = ClientOptions::new().with_allow_http(true);
            let builder = HttpBuilder::new().with_url(&base).with_retry(retry).with_client_options(options);
            Ok(Arc::new(builder.build().map_err(failed)?))
        }
        _ => bail!(Usage, "{base} is not supported; use a path, or an s3://, gs:// or http(s):// URL"),
    }
}

fn stamp(object: &ObjectMeta) -> Stamp {
    let version = object.e_tag.as_ref().map(|tag| checksum(tag.trim_matches('"').as_bytes()));
    mix([object.size, version.unwrap_or(object.last_modified.timestamp() as u64)])
}

/// object_store reports this status as "not found", and shows it only in the message.
fn is_not_allowed(cause: &object_store::Error) -> bool {
    cause.to_string().contains("405 Method Not Allowed")
}

fn is_denial(cause: &object_store::Error) -> bool {
    matches!(cause, object_store::Error::PermissionDenied { .. } | object_store::Error::Unauthenticated { .. })
}

impl Remote {
    fn failed(&self, action: &str, key: &str, cause: &dyn std::fmt::Display) -> Error {
        let remedy = if self.is_http {
            "check the URL and the network; the server must state lengths and serve byte ranges"
        } else {
            "check the credentials and the region, or pass --anonymous"
        };
        error!(Io, "cannot {action} {}: {cause}; {remedy}", self.locate(key))
    }

    /// Makes a request about a key. `None` if the key is not found.
    fn request<T>(
        &self,
        action: &str,
        key: &str,
        request: impl AsyncFnOnce(Path) -> object_store::Result<T>,
    ) -> Result<Option<T>> {
        match wait(async { request(Path::parse(key)?).await }) {
            Err(cause @ object_store::Error::NotFound { .. }) if action != "write" && !is_not_allowed(&cause) => {
                Ok(None)
            }
            other => other.map(Some).map_err(|cause| self.failed(action, key, &cause).denied_if(is_denial(&cause))),
        }
    }
}

impl Store for Remote {
    fn locate(&self, key: &str) -> String {
        let key = if self.is_http { &key.replace('%', "%25").replace('?', "%3F") } else { key };
        format!("{}/{key}", self.base)
    }

    fn read(&self, key: &str, span: Span, into: &mut Vec<u8>) -> Result<bool> {
        let range = match span {
            Span::Whole { .. } => None,
            Span::Range { start, len } => Some(GetRange::Bounded(start..start.saturating_add(len.max(1)))),
            Span::Tail { len } => Some(GetRange::Suffix(len)),
        };
        let found = self.request("read", key, async |path| {
            self.client.get_opts(&path, GetOptions { range, ..GetOptions::default() }).await
        })?;
        let Some(found) = found else { return Ok(false) };
        let wanted = span.within(found.meta.size).map_err(|cause| cause.about(self.locate(key)))?;
        let bytes = wait(found.bytes()).map_err(|cause| self.failed("read", key, &cause))?;
        let len = (wanted.end - wanted.start) as usize;
        let bytes = bytes.get(..len).ok_or_else(|| self.failed("read", key, &"the answer was cut short"))?;
        bytes.clone_into(into);
        Ok(true)
    }

    fn stamp(&self, key: &str) -> Result<Option<Stamp>> {
        let found = self.request("read", key, async |path| match self.client.head(&path).await {
            Err(cause) if is_not_allowed(&cause) => self.client.get(&path).await.map(|found| found.meta),
            other => other,
        });
        Ok(found?.as_ref().map(stamp))
    }

    fn list(&self, key: &str, visit: &mut dyn FnMut(Entry) -> bool) -> Result<bool> {
        if self.is_http {
            return Ok(false);
        }
        let listed = self.request("list", key, async |path| self.client.list_with_delimiter(Some(&path)).await)?;
        let listed = listed.ok_or_else(|| self.failed("list", key, &"there is no such bucket"))?;
        let name = |path: &Path| path.filename().unwrap_or_default().to_owned();
        let folders =
            listed.common_prefixes.iter().map(|path| Entry { name: name(path), is_folder: true, stamp: None });
        // Some tools store an empty object under a folder's own name.
        let objects = listed.objects.iter().filter(|object| object.location.as_ref() != key);
        let files =
            objects.map(|object| Entry { name: name(&object.location), is_folder: false, stamp: Some(stamp(object)) });
        for entry in folders.chain(files) {
            if !visit(entry) {
                break;
            }
        }
        Ok(true)
    }

    fn is_slow(&self, _: &str) -> bool {
        true
    }

    fn local_path(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn is_writable(&self) -> bool {
        !self.is_http
    }

    fn create(&self, key: &str) -> Result<Box<dyn Upload>> {
        Ok(Box::new(RemoteUpload { remote: self.clone(), key: key.to_owned(), pending: Vec::new(), multipart: None }))
    }

    fn remove(&self, key: &str) -> Result<()> {
        self.request("delete", key, async |path| self.client.delete(&path).await).map(drop)
    }
}

struct RemoteUpload {
    remote: Remote,
    key: String,
    /// What has been written, but not yet sent.
    pending: Vec<u8>,
    /// There from the first part that is sent until the last.
    multipart: Option<Box<dyn MultipartUpload>>,
}

impl RemoteUpload {
    fn send(&mut self, is_last: bool) -> Result<()> {
        let bytes = std::mem::take(&mut self.pending);
        let client = &self.remote.client;
        let sent = self.remote.request("write", &self.key, async |path| {
            let upload = match &mut self.multipart {
                None if is_last => return client.put(&path, bytes.into()).await.map(drop),
                None => self.multipart.insert(client.put_multipart(&path).await?),
                Some(upload) => upload,
            };
            upload.put_part(bytes.into()).await?;
            if is_last {
                upload.complete().await?;
                self.multipart = None;
            }
            Ok(())
        });
        sent.map(drop)
    }
}

impl Upload for RemoteUpload {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        // Some stores demand that all parts but the last have one size.
        while self.pending.len() + bytes.len() > PART_BYTES {
            let (rest_of_part, later) = bytes.split_at(PART_BYTES - self.pending.len());
            self.pending.extend(rest_of_part);
            bytes = later;
            self.send(false)?;
        }
        self.pending.extend(bytes);
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<Option<PathBuf>> {
        self.send(true).map(|()| None)
    }
}

impl Drop for RemoteUpload {
    fn drop(&mut self) {
        // The parts of an unfinished upload would stay in the bucket, unseen.
        if let Some(upload) = &mut self.multipart {
            let _ = wait(upload.abort());
        }
    }
}
