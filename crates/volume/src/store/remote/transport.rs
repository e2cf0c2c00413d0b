//! The layer between object_store and the network. It waits out throttling, times out stalls, and passes on what
//! object_store would drop of an answer.

use async_trait::async_trait;
use futures_util::stream;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, RETRY_AFTER};
use http::{HeaderMap, Method, StatusCode};
use http_body_util::{BodyExt, Limited, StreamBody};
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
    ReqwestConnector,
};
use std::error::Error;
use std::fmt;
use std::time::{Duration, Instant};

/// How long a throttled request is repeated. Its signature and its credentials last five minutes at least.
pub(super) const THROTTLING_PATIENCE: Duration = Duration::from_secs(180);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// How long a server may stay silent.
const STALL: Duration = Duration::from_secs(30);
/// An upload's progress cannot be seen, so it gets the time that it takes at this many bytes a second.
const SLOWEST_UPLOAD: u64 = 8 << 10;
/// The most that is taken in without knowing its length.
pub(super) const MOST_UNMEASURED_BYTES: u64 = 1 << 30;

/// Marks a request for a part of a value, which fails with [`RangeNotServed`] if it gets anything else.
#[derive(Clone)]
pub(super) struct NeedsRange;

/// Marks a request for a page of a listing.
#[derive(Clone)]
pub(super) struct NeedsListing;

/// Marks a page that says that more follow.
#[derive(Clone)]
pub(super) struct Truncated;

/// Marks an answer whose value is compressed in storage or on the way, so that ranges count other bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coding {
    Gzip,
    /// Google has inflated it, which it does only for the whole value.
    Inflated,
    Unsupported(&'static str),
}

impl Coding {
    fn of(headers: &HeaderMap) -> Option<Self> {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_lowercase());
        let stated = header(CONTENT_ENCODING.as_str()).unwrap_or_default();
        let is_stated = |name: &&str| stated.split(',').any(|coding| coding.trim() == *name);
        if ["gzip", "x-gzip"].iter().any(is_stated) {
            return Some(Self::Gzip);
        }
        if header("x-goog-stored-content-encoding").is_some_and(|stored| stored == "gzip") {
            return Some(Self::Inflated);
        }
        // Uploaders also put names here that change no byte, such as `aws-chunked` and `utf-8`.
        ["br", "zstd", "deflate", "compress"].into_iter().find(is_stated).map(Self::Unsupported)
    }
}

#[derive(Debug)]
pub(super) struct RangeNotServed;

impl fmt::Display for RangeNotServed {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the server did not send the range of bytes")
    }
}

impl Error for RangeNotServed {}

#[derive(Debug)]
pub(super) struct OtherRegion(pub String);

impl fmt::Display for OtherRegion {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the bucket is in the region {}", self.0)
    }
}

impl Error for OtherRegion {}

/// The error of this layer that led to a failure.
pub(super) fn cause_of<E: Error + 'static>(failure: &object_store::Error) -> Option<&E> {
    std::iter::successors(failure.source(), |&cause| cause.source()).find_map(|cause| cause.downcast_ref())
}

/// object_store shows most statuses only in its message.
pub(super) fn has_status(failure: &object_store::Error, status: StatusCode) -> bool {
    failure.to_string().contains(&format!("status code: {status}"))
}

#[derive(Debug, Default)]
pub(super) struct Connector {
    /// The S3 region that requests are signed for.
    pub region: Option<String>,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let network = ReqwestConnector::default().connect(&options.clone().with_timeout_disabled())?;
        Ok(HttpClient::new(Transport { network, region: self.region.clone() }))
    }
}

#[derive(Debug)]
struct Transport {
    network: HttpClient,
    region: Option<String>,
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let mut response = self.outlast_throttling(&request).await?;
        let status = response.status();
        if matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::BAD_REQUEST) {
            self.check_region(&mut response).await?;
        }
        let coding = Coding::of(response.headers());
        let is_other_range = match status {
            StatusCode::OK | StatusCode::RANGE_NOT_SATISFIABLE => true,
            StatusCode::PARTIAL_CONTENT => coding.is_some(),
            _ => false,
        };
        if is_other_range && request.extensions().get::<NeedsRange>().is_some() {
            return Err(HttpError::new(HttpErrorKind::Decode, RangeNotServed));
        }
        let needs_listing = status.is_success() && request.extensions().get::<NeedsListing>().is_some();
        if !needs_listing && (status != StatusCode::OK || request.method() != Method::GET) {
            return Ok(response);
        }
        if needs_listing {
            mark_listing(&mut response).await?;
        } else if !response.headers().contains_key(CONTENT_LENGTH) {
            let len = take_in(&mut response, <[u8]>::len).await?;
            response.headers_mut().insert(CONTENT_LENGTH, len.into());
        }
        if let Some(coding) = coding {
            response.extensions_mut().insert(coding);
        }
        Ok(response)
    }
}

impl Transport {
    async fn outlast_throttling(&self, request: &HttpRequest) -> Result<HttpResponse, HttpError> {
        let started = Instant::now();
        let mut pause = FIRST_PAUSE;
        loop {
            let response = self.send_once(request.clone()).await?;
            let is_throttled =
                matches!(response.status(), StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS);
            let time_left = THROTTLING_PATIENCE.saturating_sub(started.elapsed());
            if !is_throttled || time_left.is_zero() {
                return Ok(response);
            }
            // Chance keeps the many requests that were throttled together from coming back together.
            let own_pause = pause.mul_f64(0.5 + fastrand::f64() / 2.0);
            let asked_pause = retry_after(response.headers()).unwrap_or_default();
            drop(response);
            tokio::time::sleep(own_pause.max(asked_pause).min(time_left)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn send_once(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sending = Duration::from_secs(request.body().content_length() as u64 / SLOWEST_UPLOAD);
        let answered = tokio::time::timeout(STALL + sending, self.network.execute(request)).await;
        Ok(answered.map_err(|_| stalled())??.map(failing_on_stalls))
    }

    /// Fails if a refusal names another region than ours.
    async fn check_region(&self, response: &mut HttpResponse) -> Result<(), HttpError> {
        let Some(ours) = &self.region else { return Ok(()) };
        let in_header = response.headers().get("x-amz-bucket-region").and_then(|region| region.to_str().ok());
        let named = match in_header {
            Some(region) => Some(region.to_owned()),
            None => take_in(response, |body| element(body, "Region")).await?,
        };
        // The name becomes a part of the host's.
        let is_name = |region: &String| region.bytes().all(|letter| letter.is_ascii_alphanumeric() || letter == b'-');
        match named.filter(is_name) {
            Some(region) if region != *ours && !region.is_empty() => {
                Err(HttpError::new(HttpErrorKind::Decode, OtherRegion(region)))
            }
            _ => Ok(()),
        }
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

fn stalled() -> HttpError {
    HttpError::new_boxed(HttpErrorKind::Timeout, format!("the server was silent for {} s", STALL.as_secs()).into())
}

/// The same body, which may take any time as long as it keeps coming.
fn failing_on_stalls(body: HttpResponseBody) -> HttpResponseBody {
    let frames = stream::try_unfold(body, async |mut body| {
        let frame = tokio::time::timeout(STALL, body.frame()).await.map_err(|_| stalled())?;
        Ok(frame.transpose()?.map(|frame| (frame, body)))
    });
    HttpResponseBody::new(StreamBody::new(frames))
}

/// Waits for the whole body and looks at it. The answer keeps it.
async fn take_in<T>(response: &mut HttpResponse, look: impl FnOnce(&[u8]) -> T) -> Result<T, HttpError> {
    let body = std::mem::replace(response.body_mut(), Vec::new().into());
    let collected = Limited::new(body, MOST_UNMEASURED_BYTES as usize).collect().await;
    let bytes = collected.map_err(|cause| match cause.downcast::<HttpError>() {
        Ok(broken_off) => HttpError::new_boxed(HttpErrorKind::Interrupted, broken_off),
        Err(too_long) => HttpError::new_boxed(HttpErrorKind::Decode, too_long),
    });
    let bytes = bytes?.to_bytes();
    let seen = look(&bytes);
    *response.body_mut() = bytes.into();
    Ok(seen)
}

/// The text of the first XML element of a name.
fn element(body: &[u8], name: &str) -> Option<String> {
    let text = String::from_utf8_lossy(body);
    let (_, after_tag) = text.split_once(&format!("<{name}>"))?;
    Some(after_tag.split_once('<')?.0.trim().to_owned())
}

/// object_store would take any other document, such as a proxy's page, for the listing of an empty folder.
async fn mark_listing(response: &mut HttpResponse) -> Result<(), HttpError> {
    if !take_in(response, |body| String::from_utf8_lossy(body).contains("ListBucketResult")).await? {
        return Err(HttpError::new_boxed(HttpErrorKind::Decode, "the answer is not a bucket's listing".into()));
    }
    if take_in(response, |body| element(body, "IsTruncated")).await?.is_some_and(|is| is.eq_ignore_ascii_case("true")) {
        response.extensions_mut().insert(Truncated);
    }
    Ok(())
}
