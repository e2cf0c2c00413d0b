//! Writing a value: in one request, or in parts if it is large.

use super::Remote;
use super::connection::wait;
use crate::store::Upload;
use object_store::{MultipartUpload, ObjectStoreExt};
use segtools_base::Result;
use std::path::PathBuf;

const LEAST_PART_BYTES: u64 = 8 << 20;
/// The limit of S3 and GCS.
const MOST_PART_BYTES: u64 = 5 << 30;
/// S3 and GCS take 10,000 parts. Up to this many have one size, which some other stores demand.
const EQUAL_PARTS: u64 = 8000;
/// After those, the size doubles at this interval.
const PARTS_BETWEEN_DOUBLINGS: u64 = 200;

/// The size of the parts in which a value of about `expected` bytes is uploaded.
pub(crate) fn part_bytes(expected: u64) -> u64 {
    expected.div_ceil(EQUAL_PARTS).clamp(LEAST_PART_BYTES, MOST_PART_BYTES)
}

/// The size of the part that follows `sent` others.
fn next_part_bytes(first_part_bytes: u64, sent: u64) -> u64 {
    let doublings = sent.checked_sub(EQUAL_PARTS).map_or(0, |later| 1 + later / PARTS_BETWEEN_DOUBLINGS);
    first_part_bytes.saturating_mul(2_u64.saturating_pow(doublings as u32)).min(MOST_PART_BYTES)
}

pub(super) struct RemoteUpload {
    remote: Remote,
    key: String,
    first_part_bytes: u64,
    parts_sent: u64,
    /// What has been written, but not yet sent.
    pending: Vec<u8>,
    /// There from the first part that is sent until the last.
    multipart: Option<Box<dyn MultipartUpload>>,
}

impl RemoteUpload {
    pub fn new(remote: Remote, key: &str) -> Self {
        let key = key.to_owned();
        Self { remote, key, first_part_bytes: LEAST_PART_BYTES, parts_sent: 0, pending: Vec::new(), multipart: None }
    }

    fn send_part(&mut self) -> object_store::Result<&mut Box<dyn MultipartUpload>> {
        let upload = match self.multipart.take() {
            Some(upload) => upload,
            None => self.remote.send(&self.key, async |client, path| client.objects.put_multipart(path).await)?,
        };
        let upload = self.multipart.insert(upload);
        let part = std::mem::take(&mut self.pending);
        wait(async { upload.put_part(part.into()).await })?;
        self.parts_sent += 1;
        Ok(upload)
    }
}

impl Upload for RemoteUpload {
    fn expect(&mut self, bytes: u64) {
        self.first_part_bytes = part_bytes(bytes);
    }

    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        loop {
            let room = next_part_bytes(self.first_part_bytes, self.parts_sent) as usize - self.pending.len();
            let (fitting, later) = bytes.split_at(room.min(bytes.len()));
            self.pending.extend(fitting);
            if later.is_empty() {
                return Ok(());
            }
            bytes = later;
            self.send_part().map(drop).map_err(|cause| self.remote.failed("write", &self.key, &cause))?;
        }
    }

    fn commit(mut self: Box<Self>) -> Result<Option<PathBuf>> {
        self.remote.ask_permit()?;
        let stored = if self.multipart.is_some() {
            self.send_part().and_then(|upload| wait(upload.complete())).map(drop)
        } else {
            self.remote.put(&self.key, &std::mem::take(&mut self.pending).into())
        };
        stored.map_err(|cause| self.remote.failed("write", &self.key, &cause))?;
        self.multipart = None;
        Ok(None)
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

#[cfg(test)]
mod tests {
    use super::*;

    const TIB: u64 = 1 << 40;

    fn sizes_of_10_000_parts(expected: u64) -> Vec<u64> {
        (0..10_000).map(|sent| next_part_bytes(part_bytes(expected), sent)).collect()
    }

    #[test]
    fn a_value_of_unknown_size_may_take_terabytes() {
        let sizes = sizes_of_10_000_parts(0);
        assert!(sizes.iter().sum::<u64>() > 2 * TIB);
        assert!(sizes.iter().all(|size| (5 << 20..=5 << 30).contains(size)));
    }

    #[test]
    fn a_value_of_known_size_has_equal_parts() {
        for expected in [1, 78 << 30, 79 << 30, TIB, 5 * TIB] {
            let sizes = sizes_of_10_000_parts(expected);
            let needed = expected.div_ceil(sizes[0]) as usize;
            assert!(sizes[..needed].iter().all(|&size| size == sizes[0]));
        }
    }
}
