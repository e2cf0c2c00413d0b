//! S3, Google Cloud Storage and HTTP, through object_store.

use super::{Access, Entry, Node, Span, Stamp, Store, Upload};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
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

/// The size of the parts that large values are uploaded in.
pub(crate) const PART_BYTES: usize = 8 << 20;

#[derive(Clone)]
struct Remote {
    client: Arc<dyn ObjectStore>,
    /// The scheme and the bucket or host.
    base: String,
    is_http: bool,
}

fn wait<T>(future: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
    static RUNTIME: OnceLock<std::io::Result<tokio::runtime::Runtime>> = OnceLock::new();
    let runtime =
        RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build());
    runtime
        .as_ref()
        .map_err(|cause| object_store::Error::Generic { store: "network", source: cause.to_string().into() })?
        .block_on(future)
}

/// The node at a URL.
pub(super) fn open(scheme: &str, rest: &str, access: &Access) -> Result<Node> {
    let (host, key) = rest.split_once('/').unwrap_or((rest, ""));
    let (base, is_http) = (format!("{scheme}://{host}"), scheme.starts_with("http"));
    #[allow(deprecated)] // The other provider takes minutes to build.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let backoff =
        BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(4), base: 2.0 };
    let retry = RetryConfig { backoff, max_retries: 6, retry_timeout: Duration::from_secs(120) };
    ensure!(!host.is_empty(), Usage, "{scheme}://{rest} names no bucket or host");
    let client: object_store::Result<Arc<dyn ObjectStore>> = match scheme {
        "s3" => s3(access).with_bucket_name(host).with_retry(retry).build().map(|client| Arc::new(client) as _),
        "gs" | "gcs" => {
            let builder =
                object_store::gcp::GoogleCloudStorageBuilder::from_env().with_skip_signature(access.anonymous);
            builder.with_bucket_name(host).with_retry(retry).build().map(|client| Arc::new(client) as _)
        }
        "http" | "https" => {
            ensure!(
                !key.contains('?'),
                Usage,
                "{base}/{key} has a query, which chunks cannot be fetched with; leave it out"
            );
            let builder = object_store::http::HttpBuilder::new().with_url(&base).with_retry(retry);
            builder
                .with_client_options(ClientOptions::new().with_allow_http(true))
                .build()
                .map(|client| Arc::new(client) as _)
        }
        _ => bail!(Usage, "{base} is not supported; use a path, or an s3://, gs:// or http(s):// URL"),
    };
    let client = client.map_err(|cause| error!(Input, "cannot open {base}: {cause}"))?;
    let key = if is_http { percent_encoding::percent_decode_str(key).decode_utf8_lossy() } else { key.into() };
    Ok(Node { store: Arc::new(Remote { client, base, is_http }), key: String::new() }.child(&key))
}

/// The settings in the environment, and where that has no key, those of the AWS profile.
fn s3(access: &Access) -> AmazonS3Builder {
    let mut builder = AmazonS3Builder::from_env().with_skip_signature(access.anonymous);
    let has_key = builder.get_config_value(&AmazonS3ConfigKey::AccessKeyId).is_some();
    let profile = std::env::var("AWS_PROFILE").unwrap_or_else(|_| "default".to_owned());
    for (variable, name) in [("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"), ("AWS_CONFIG_FILE", ".aws/config")] {
        let path = std::env::var_os(variable).map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(name)));
        let (text, mut is_ours) = (path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default(), false);
        for line in text.lines().map(str::trim) {
            if let Some(section) = line.strip_prefix('[') {
                is_ours = section.trim_end_matches(']').trim_start_matches("profile ").trim() == profile;
            } else if let Some((key, value)) =
                line.split_once('=').filter(|(key, _)| is_ours && !(has_key && key.starts_with("aws_")))
                && let Ok(key) = key.trim().parse()
                && builder.get_config_value(&key).is_none()
            {
                builder = builder.with_config(key, value.trim());
            }
        }
    }
    let endpoints = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"].map(|name| std::env::var(name).ok());
    let is_plain = endpoints
        .into_iter()
        .chain([builder.get_config_value(&AmazonS3ConfigKey::Endpoint)])
        .flatten()
        .any(|url| url.starts_with("http://"));
    if is_plain { builder.with_allow_http(true) } else { builder }
}

fn stamp(object: &ObjectMeta) -> Stamp {
    let version = object.e_tag.as_ref().map(|tag| checksum(tag.trim_matches('"').as_bytes()));
    mix([object.size, version.unwrap_or(object.last_modified.timestamp() as u64)])
}

/// object_store reports this status as "not found", and shows it only in the message.
fn is_not_allowed(cause: &object_store::Error) -> bool {
    cause.to_string().contains("405 Method Not Allowed")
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
            other => other.map(Some).map_err(|cause| self.failed(action, key, &cause)),
        }
    }
}

impl Store for Remote {
    fn locate(&self, key: &str) -> String {
        format!(
            "{}/{}",
            self.base,
            if self.is_http { key.replace('%', "%25").replace('?', "%3F") } else { key.to_owned() }
        )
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
        let (_, len) = span.within(found.meta.size).map_err(|cause| cause.about(self.locate(key)))?;
        let bytes = wait(found.bytes()).map_err(|cause| self.failed("read", key, &cause))?;
        into.clear();
        into.extend(bytes.get(..len as usize).ok_or_else(|| self.failed("read", key, &"the answer was cut short"))?);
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
        let entry = |path: &Path, stamp: Option<Stamp>| Entry {
            name: path.filename().unwrap_or_default().to_owned(),
            is_folder: stamp.is_none(),
            stamp,
        };
        // Some tools store an empty object under a folder's own name.
        let files = listed
            .objects
            .iter()
            .filter(|object| object.location.as_ref() != key)
            .map(|object| entry(&object.location, Some(stamp(object))));
        listed.common_prefixes.iter().map(|path| entry(path, None)).chain(files).all(visit);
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
        Ok(Box::new(Uploading { remote: self.clone(), key: key.to_owned(), pending: Vec::new(), parts: None }))
    }

    fn remove(&self, key: &str) -> Result<()> {
        self.request("delete", key, async |path| self.client.delete(&path).await).map(drop)
    }
}

struct Uploading {
    remote: Remote,
    key: String,
    pending: Vec<u8>,
    parts: Option<Box<dyn MultipartUpload>>,
}

impl Uploading {
    fn send(&mut self, is_last: bool) -> Result<()> {
        let (bytes, client, parts) = (std::mem::take(&mut self.pending), &self.remote.client, &mut self.parts);
        let sent = self.remote.request("write", &self.key, async |path| {
            let upload = match parts {
                None if is_last => return client.put(&path, bytes.into()).await.map(drop),
                None => parts.insert(client.put_multipart(&path).await?),
                Some(upload) => upload,
            };
            upload.put_part(bytes.into()).await?;
            if is_last {
                upload.complete().await?;
                *parts = None;
            }
            Ok(())
        });
        sent.map(drop)
    }
}

impl Upload for Uploading {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        // Some stores demand that all parts but the last have one size.
        while self.pending.len() + bytes.len() > PART_BYTES {
            self.pending.extend(bytes.split_off(..PART_BYTES - self.pending.len()).unwrap_or_default());
            self.send(false)?;
        }
        self.pending.extend(bytes);
        Ok(())
    }

    fn commit(mut self: Box<Self>) -> Result<Option<PathBuf>> {
        self.send(true).map(|()| None)
    }
}

impl Drop for Uploading {
    fn drop(&mut self) {
        self.parts.iter_mut().for_each(|parts| drop(wait(parts.abort())));
    }
}
