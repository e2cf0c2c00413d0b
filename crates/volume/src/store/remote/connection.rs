//! The client for a bucket or host, which all its nodes share.

use super::transport::{Connector, OtherRegion, THROTTLING_PATIENCE, cause_of};
use super::{aws, google};
use crate::store::Access;
use object_store::aws::AmazonS3Builder;
use object_store::http::HttpBuilder;
use object_store::list::PaginatedListStore;
use object_store::{BackoffConfig, ClientOptions, ObjectStore, RetryConfig};
use segtools_base::{Error, Result, bail, error};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, Weak};
use std::time::Duration;
use tokio::runtime::{self, Runtime};

/// For every failure but throttling, which the transport waits out by itself. A refused connection ends in seconds.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig { init_backoff: Duration::from_millis(100), max_backoff: Duration::from_secs(4), base: 2.0 },
    max_retries: 6,
    retry_timeout: THROTTLING_PATIENCE,
};

/// Runs a request to its end, on a runtime that all threads share.
pub(super) fn wait<T>(future: impl Future<Output = object_store::Result<T>>) -> object_store::Result<T> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    match RUNTIME.get_or_init(|| runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()) {
        Ok(runtime) => runtime.block_on(future),
        Err(cause) => Err(failure(cause.to_string())),
    }
}

/// An error of our own, where object_store expects one of its.
pub(super) fn failure(message: String) -> object_store::Error {
    object_store::Error::Generic { store: "segtools", source: message.into() }
}

/// An error's message with those of its causes, where the vendors' libraries put what matters.
pub(super) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let messages = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    Vec::from_iter(messages).join(": ")
}

#[derive(Clone)]
pub(super) struct Client {
    pub objects: Arc<dyn ObjectStore>,
    /// HTTP has no listings.
    pub listings: Option<Arc<dyn PaginatedListStore>>,
}

impl Client {
    fn of_bucket(bucket: impl ObjectStore + PaginatedListStore) -> Self {
        let bucket = Arc::new(bucket);
        Self { objects: bucket.clone(), listings: Some(bucket) }
    }

    fn of_s3(settings: &AmazonS3Builder, region: &str) -> object_store::Result<Self> {
        let connector = Connector { region: Some(region.to_owned()) };
        settings.clone().with_region(region).with_http_connector(connector).build().map(Self::of_bucket)
    }
}

pub(super) struct Connection {
    /// The scheme and the bucket or host.
    pub base: String,
    access: Access,
    client: RwLock<Client>,
    /// What a client for another region is made from.
    s3_settings: Option<AmazonS3Builder>,
}

impl Connection {
    /// Shares a connection that is in use, since credentials can take a request or a program to get. It does not
    /// outlive its nodes, so that a later job sees the environment as it is then.
    pub fn to(scheme: &str, host: &str, access: &Access) -> Result<Arc<Self>> {
        static IN_USE: Mutex<Vec<Weak<Connection>>> = Mutex::new(Vec::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|connection| connection.strong_count() > 0);
        let base = format!("{scheme}://{host}");
        let is_same = |other: &Arc<Self>| other.base == base && other.access == *access;
        if let Some(shared) = in_use.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(shared);
        }
        let connection = Arc::new(Self::open(scheme, host, access)?);
        in_use.push(Arc::downgrade(&connection));
        Ok(connection)
    }

    fn open(scheme: &str, host: &str, access: &Access) -> Result<Self> {
        #[allow(deprecated)] // The other provider takes minutes to build.
        let _ = rustls::crypto::ring::default_provider().install_default();
        let base = format!("{scheme}://{host}");
        let failed = |cause| cannot_open(&base, cause);
        let mut s3_settings = None;
        let client = match scheme {
            "s3" => {
                let aws::Settings { builder, region } = wait(aws::settings(access)).map_err(failed)?;
                let settings = s3_settings.insert(builder.with_bucket_name(host).with_retry(RETRIES));
                Client::of_s3(settings, &region)
            }
            "gs" | "gcs" => {
                let builder = wait(google::settings(access)).map_err(failed)?;
                let builder = builder.with_bucket_name(host).with_retry(RETRIES);
                builder.with_http_connector(Connector::default()).build().map(Client::of_bucket)
            }
            "http" | "https" => {
                let options = ClientOptions::new().with_allow_http(true);
                let builder = HttpBuilder::new().with_url(&base).with_retry(RETRIES).with_client_options(options);
                let server = builder.with_http_connector(Connector::default()).build();
                server.map(|server| Client { objects: Arc::new(server), listings: None })
            }
            _ => bail!(Usage, "{base} is not supported; use a path, or an s3://, gs:// or http(s):// URL"),
        };
        let client = RwLock::new(client.map_err(failed)?);
        Ok(Self { base, access: access.clone(), client, s3_settings })
    }

    pub fn is_http(&self) -> bool {
        self.base.starts_with("http")
    }

    /// Makes a request. If S3 answers that the bucket is in another region, this one and all later ones go there.
    pub fn send<T>(&self, request: impl AsyncFn(&Client) -> object_store::Result<T>) -> object_store::Result<T> {
        let client = self.client.read().unwrap_or_else(PoisonError::into_inner).clone();
        let answer = wait(request(&client));
        if let Err(cause) = &answer
            && let Some(OtherRegion(region)) = cause_of(cause)
            && let Some(settings) = &self.s3_settings
        {
            let client = Client::of_s3(settings, region)?;
            *self.client.write().unwrap_or_else(PoisonError::into_inner) = client.clone();
            return wait(request(&client));
        }
        answer
    }
}

fn cannot_open(base: &str, cause: object_store::Error) -> Error {
    match cause {
        object_store::Error::Generic { source, .. } => error!(Input, "cannot open {base}: {source}"),
        other => error!(Input, "cannot open {base}: {other}"),
    }
}
