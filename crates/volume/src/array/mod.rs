//! Chunked arrays of any rank, without axes or coordinates.

mod keyed;
mod keys;
mod n5;
mod zarr;

use crate::codec::DecodeBuffers;
use crate::json;
use crate::store::{Node, Stamp};
use segtools_base::{Result, ensure, text};
use segtools_grid::{DataType, Space};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ops::Range;
use std::sync::Arc;

pub use keys::ChunkKeys;

/// The most axes that an array may have.
pub const MAX_RANK: usize = 32;
/// The largest chunk, once decoded.
pub const MAX_CHUNK_BYTES: u64 = 256 << 30;
/// The most chunks in one shard.
pub const MAX_CHUNKS_IN_SHARD: u64 = 1 << 24;

/// How an array is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Format {
    Zarr2,
    Zarr3,
    N5,
    Tiff,
    Memory,
}

/// What an array holds, and how it is cut up. Lists have one value for each axis.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Layout {
    /// How it is stored.
    pub format: Format,
    /// The number of voxels.
    pub shape: Vec<u64>,
    /// The unit of decoding.
    pub chunks: Vec<u64>,
    /// The unit of storage, where that holds several chunks.
    pub shards: Option<Vec<u64>>,
    /// The voxels' type.
    pub dtype: DataType,
    /// The bits of the value that absent chunks hold.
    pub fill: u64,
    /// The codecs' names, in the order of encoding.
    pub codecs: Vec<String>,
    /// The axes of a decoded chunk, from the slowest to the fastest.
    pub order: Vec<usize>,
}

impl Layout {
    /// Refuses shapes that are malformed or beyond the limits, so that no later arithmetic overflows.
    pub(crate) fn check(&self) -> Result<()> {
        let (rank, files) = (self.shape.len(), self.files());
        let product = |list: &[u64]| list.iter().fold(1_u64, |product, &len| product.saturating_mul(len.max(1)));
        ensure!(rank <= MAX_RANK, Input, "it has {rank} axes, and the limit is {MAX_RANK}");
        ensure!(
            [&self.chunks[..], files].iter().all(|shape| shape.len() == rank && !shape.contains(&0)),
            Input,
            "the chunk shape {:?} does not suit the shape {:?}; repair the metadata",
            self.chunks,
            self.shape
        );
        let voxels = product(&self.shape);
        ensure!(
            voxels <= Space::MAX_VOXELS,
            Input,
            "the shape {:?} is too large: the limit is 2^62 voxels",
            self.shape
        );
        ensure!(
            product(&self.chunks).saturating_mul(self.dtype.size() as u64) <= MAX_CHUNK_BYTES,
            Input,
            "a chunk of shape {:?} is too large: the limit is {} of memory for one; store the array in smaller chunks",
            self.chunks,
            text::size(MAX_CHUNK_BYTES)
        );
        ensure!(
            files.iter().zip(&self.chunks).all(|(file, chunk)| file % chunk == 0),
            Input,
            "the shards {files:?} are not a multiple of the chunks {:?}; repair the metadata",
            self.chunks
        );
        let in_shard = product(&self.chunks_in_file());
        ensure!(in_shard <= MAX_CHUNKS_IN_SHARD, Input, "a shard has {in_shard} chunks, and the limit is 2^24");
        Ok(())
    }

    /// The unit of storage: a shard, or else a chunk.
    pub fn files(&self) -> &[u64] {
        self.shards.as_deref().unwrap_or(&self.chunks)
    }

    /// The number of files along each axis.
    pub fn file_counts(&self) -> Vec<u64> {
        self.shape.iter().zip(self.files()).map(|(len, file)| len.div_ceil(*file)).collect()
    }

    /// The number of chunks in a file along each axis.
    pub fn chunks_in_file(&self) -> Vec<u64> {
        self.files().iter().zip(&self.chunks).map(|(file, chunk)| file / chunk).collect()
    }

    /// The size of a decoded chunk.
    pub fn chunk_bytes(&self) -> u64 {
        self.chunks.iter().product::<u64>() * self.dtype.size() as u64
    }

    /// The bytes from one voxel of a decoded chunk to the next, along each axis.
    pub fn strides(&self) -> Vec<usize> {
        let (mut strides, mut stride) = (vec![0; self.order.len()], self.dtype.size());
        for &axis in self.order.iter().rev() {
            strides[axis] = stride;
            stride *= self.chunks[axis] as usize;
        }
        strides
    }
}

/// The number of a position in a grid, in C order.
pub fn ravel(position: &[u64], counts: &[u64]) -> u64 {
    position.iter().zip(counts).fold(0, |number, (index, count)| number * count + index)
}

/// The position that has a number in a grid.
pub fn unravel(mut number: u64, counts: &[u64]) -> Vec<u64> {
    let mut position = vec![0; counts.len()];
    for (index, count) in position.iter_mut().zip(counts).rev() {
        (*index, number) = (number % count, number / count);
    }
    position
}

/// One thread's buffers for reading chunks of one array.
#[derive(Default)]
pub struct ChunkBuffers {
    pub(crate) encoded: Vec<u8>,
    pub(crate) codecs: DecodeBuffers,
    /// The shard last read from, and its index: empty if the shard is absent.
    pub(crate) shard: Option<(Vec<u64>, Vec<u8>)>,
}

/// Is told the position of a stored file, and its stamp if known. It may be called from several threads.
pub type FileVisitor<'a> = dyn Fn(&[u64], Option<Stamp>) + Sync + 'a;

/// An array's chunks. Positions count chunks, or files, along each axis.
pub trait Array: Send + Sync {
    /// What the array holds.
    fn layout(&self) -> &Layout;

    /// Decodes a chunk to little-endian voxels in [`Layout::order`], at full size. Returns false if it is absent.
    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool>;

    /// The most memory that [`Self::decode`] takes, with its result.
    fn decode_memory(&self) -> u64;

    /// A file's stamp, if it is stored.
    fn stamp(&self, file: &[u64]) -> Result<Option<Stamp>>;

    /// Whether reading spends most of its time waiting.
    fn is_slow(&self) -> bool;

    /// Visits the stored files within `bounds`. Returns false if listing is impossible, or would not pay.
    fn list(&self, _bounds: &[Range<u64>], _visit: &FileVisitor) -> Result<bool> {
        Ok(false)
    }

    /// Whether chunks are stored as plain voxels, so that [`Self::read_plain`] works.
    fn is_plain(&self) -> bool {
        false
    }

    /// Reads some bytes of a chunk, as [`Self::decode`] would give them. Returns false if it is absent.
    fn read_plain(
        &self,
        chunk: &[u64],
        bytes: Range<u64>,
        buffers: &mut ChunkBuffers,
        into: &mut Vec<u8>,
    ) -> Result<bool> {
        let present = self.decode(chunk, buffers, into)?;
        if present {
            into.truncate(bytes.end as usize);
            into.drain(..bytes.start as usize);
        }
        Ok(present)
    }
}

/// The metadata of an array or a group.
#[derive(Clone, Debug)]
pub struct Document {
    /// How it is stored.
    pub format: Format,
    /// The array's own description; `None` for a group.
    pub array: Option<Value>,
    /// The user attributes.
    pub attributes: Value,
}

impl Document {
    /// The files that make a folder an array or a group.
    pub const FILES: [&str; 5] = ["zarr.json", ".zarray", ".zgroup", ".zattrs", "attributes.json"];

    /// Reads the metadata at a node, if there is any.
    ///
    /// # Errors
    /// If a metadata file cannot be read or parsed.
    pub fn read(node: &Node) -> Result<Option<Self>> {
        // A server that hides what it has answers "forbidden" for the version that is not there.
        let version_3 = json::read(&node.child("zarr.json"));
        let is_hidden = version_3.as_ref().is_err_and(|cause| cause.kind() == segtools_base::ErrorKind::Io)
            && node.local_path().is_none();
        if let Some(mut document) = if is_hidden && node.child(".zattrs").stamp().is_ok_and(|stamp| stamp.is_some()) {
            None
        } else {
            version_3?
        } {
            let attributes = document.get_mut("attributes").map(Value::take).unwrap_or_default();
            let is_group = document["node_type"] == "group";
            return Ok(Some(Self { format: Format::Zarr3, array: (!is_group).then_some(document), attributes }));
        }
        let is_hidden_group = is_hidden && node.child(".zgroup").stamp().is_ok_and(|stamp| stamp.is_some());
        let array = if is_hidden_group { None } else { json::read(&node.child(".zarray"))? };
        let attributes = json::read(&node.child(".zattrs"))?;
        if array.is_some() || attributes.is_some() || json::read(&node.child(".zgroup"))?.is_some() {
            return Ok(Some(Self { format: Format::Zarr2, array, attributes: attributes.unwrap_or_default() }));
        }
        let n5 = json::read(&node.child("attributes.json"))?;
        Ok(n5.map(|attributes| Self {
            format: Format::N5,
            array: attributes.get("dimensions").map(|_| attributes.clone()),
            attributes,
        }))
    }

    /// The attributes of OME-Zarr, which 0.5 keeps under a key of their own.
    pub fn ome(&self) -> &Value {
        self.attributes.get("ome").filter(|ome| ome.is_object()).unwrap_or(&self.attributes)
    }

    /// The array's chunk keys, which can be known even where its codecs or type are not supported.
    ///
    /// # Errors
    /// If this is a group, or the metadata is malformed.
    pub fn chunk_keys(&self, node: &Node) -> Result<ChunkKeys> {
        let description = self.description(node)?;
        let keys = if self.format == Format::N5 {
            n5::chunk_keys(description)
        } else {
            zarr::chunk_keys(description, self.format, node)
        };
        keys.map_err(|cause| cause.about(node))
    }

    /// Opens the array that this document describes.
    ///
    /// # Errors
    /// If this is a group, or the metadata is malformed or unsupported.
    pub fn open(&self, node: &Node) -> Result<Arc<dyn Array>> {
        if self.format == Format::N5 {
            return Ok(Arc::new(n5::open(self.description(node)?, node).map_err(|cause| cause.about(node))?));
        }
        let array = zarr::open(self.description(node)?, self.format, node);
        Ok(Arc::new(array.map_err(|cause| cause.about(node))?))
    }

    fn description(&self, node: &Node) -> Result<&Value> {
        self.array.as_ref().ok_or_else(|| segtools_base::error!(Input, "{node} is a group, where an array is expected"))
    }
}
