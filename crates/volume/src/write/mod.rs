//! Writing Zarr arrays and OME-Zarr images.

mod encoder;
pub mod metadata;

use crate::array::{ChunkKeys, Document, Format};
use crate::codec::{serial, zarrs_byte_codec};
use crate::image::Image;
use crate::store::{Node, Upload};
use crate::{Selection, Volume};
use segtools_base::{Error, Result, error};
use segtools_grid::{DataType, Grid, Index, Region, Space};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::path::PathBuf;
use std::str::FromStr;

pub use encoder::Encoder;

/// How an output's chunks are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Codec {
    /// Zstandard, the fastest to write.
    #[default]
    Zstd,
    /// Blosc with LZ4 and byte shuffling.
    Blosc,
    /// Gzip.
    Gzip,
    /// No compression.
    None,
}

impl FromStr for Codec {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        serde_json::from_value(name.into()).map_err(|_| error!(Usage, "the codecs are zstd, blosc, gzip and none"))
    }
}

/// Everything that decides an array's stored bytes. Each chunk holds one time point and one channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ArraySpec {
    /// The axes.
    pub space: Space,
    /// The voxels' type.
    pub dtype: DataType,
    /// The bits of the value that absent chunks hold.
    pub fill: u64,
    /// 2 or 3.
    pub zarr_format: u8,
    /// The shape of a chunk.
    pub chunks: Index,
    /// The shape of a shard: a multiple of `chunks`.
    pub shards: Option<Index>,
    /// The compression.
    pub codec: Codec,
}

impl ArraySpec {
    /// A plain Zarr v3 array, for a work folder.
    pub fn temporary(space: &Space, dtype: DataType, chunks: Index) -> Self {
        Self { space: space.clone(), dtype, fill: 0, zarr_format: 3, chunks, shards: None, codec: Codec::Zstd }
    }

    /// The grid of files: shards, or else chunks.
    pub fn files(&self) -> Grid {
        self.space.grid(self.shards.unwrap_or(self.chunks))
    }

    fn document(&self) -> Document {
        let format = if self.zarr_format == 2 { Format::Zarr2 } else { Format::Zarr3 };
        Document { format, array: Some(metadata::array(self)), attributes: serde_json::Value::Null }
    }

    /// Checks the description against the limits on arrays.
    ///
    /// # Errors
    /// If it is beyond them.
    pub fn check(&self) -> Result<()> {
        let in_shard =
            (0..3).fold(1_u64, |count, axis| count.saturating_mul(self.files().cell[axis] / self.chunks[axis].max(1)));
        segtools_base::ensure!(
            in_shard <= crate::array::MAX_CHUNKS_IN_SHARD,
            Usage,
            "a shard would hold {in_shard} chunks, and the limit is 2^24; use larger --chunks or smaller --shards"
        );
        Ok(())
    }

    /// Reads what has been written at `node`, whose metadata need not be there yet.
    ///
    /// # Errors
    /// If the description is beyond the limits on arrays.
    pub fn open(&self, node: &Node) -> Result<Volume<'static>> {
        let (array, axes) = (self.document().open(node)?, self.space.axes().to_vec());
        let image =
            Image { array, node: node.clone(), axes, multiscale: None, channels: Vec::new(), warnings: Vec::new() };
        Volume::new(image, &Selection::default())
    }
}

/// Stores an array's encoded chunks.
pub struct ArrayWriter {
    /// What is written.
    pub spec: ArraySpec,
    /// Whether files are written under their own names, which spares renaming each. It needs a sole writer, whose
    /// files count only once they are recorded.
    pub in_place: bool,
    node: Node,
    keys: ChunkKeys,
}

impl ArrayWriter {
    /// A writer to `node`. It writes no metadata.
    ///
    /// # Errors
    /// If the description is beyond the limits on arrays.
    pub fn new(spec: ArraySpec, node: Node) -> Result<Self> {
        spec.document().open(&node)?;
        Ok(Self { keys: spec.document().chunk_keys(&node)?, spec, in_place: false, node })
    }

    /// The memory that writing a file takes, beside its chunks.
    pub fn memory(&self) -> u64 {
        let uploading = if self.node.local_path().is_none() { crate::store::PART_BYTES as u64 } else { 0 };
        uploading + 32 * (0..3).map(|axis| self.spec.files().cell[axis] / self.spec.chunks[axis]).product::<u64>()
    }

    /// Whether writing spends most of its time waiting.
    pub fn is_slow(&self) -> bool {
        self.node.is_slow()
    }

    /// The file that holds the first voxel of a region.
    pub fn file(&self, region: &Region) -> Node {
        let position = region.cells(self.spec.files().cell).start;
        self.node.child(&self.keys.key(&self.spec.space.to_axes(region.frame, position)))
    }

    /// Starts the file, a shard or a chunk, that holds the first voxel of a region. It must have no other writer's chunks.
    pub fn begin(&self, region: &Region) -> FileWriter<'_> {
        let in_shard =
            self.spec.shards.map_or(0, |shard| (0..3).map(|axis| shard[axis] / self.spec.chunks[axis]).product());
        FileWriter {
            spec: &self.spec,
            in_place: self.in_place,
            file: self.file(region),
            upload: None,
            len: 0,
            index: vec![[u64::MAX; 2]; in_shard as usize],
        }
    }
}

/// One file being written. A shard's chunks go out as they come, so that it is never in memory.
pub struct FileWriter<'a> {
    spec: &'a ArraySpec,
    in_place: bool,
    file: Node,
    upload: Option<Box<dyn Upload>>,
    len: u64,
    index: Vec<[u64; 2]>,
}

impl FileWriter<'_> {
    /// Adds the chunk whose first voxel is `start`.
    ///
    /// # Errors
    /// If storage fails.
    pub fn add(&mut self, start: Index, encoded: &[u8]) -> Result<()> {
        if let Some(shard) = self.spec.shards {
            let counts: Index = from_fn(|axis| shard[axis] / self.spec.chunks[axis]);
            let inner: Index = from_fn(|axis| start[axis] % shard[axis] / self.spec.chunks[axis]);
            self.index[crate::array::ravel(&inner, &counts) as usize] = [self.len, encoded.len() as u64];
        }
        self.len += encoded.len() as u64;
        match &mut self.upload {
            Some(upload) => upload.write(encoded),
            none => none
                .insert(if self.in_place { self.file.create_in_place() } else { self.file.create() }?)
                .write(encoded),
        }
    }

    /// Whether any chunk has been added.
    pub fn has_chunks(&self) -> bool {
        self.upload.is_some()
    }

    /// Stores the file, or deletes an earlier one if no chunk was added. Returns a path that still has to be synced.
    ///
    /// # Errors
    /// If storage fails.
    pub fn finish(self) -> Result<Option<PathBuf>> {
        let Some(mut upload) = self.upload else { return self.file.remove().map(|()| None) };
        if self.spec.shards.is_some() {
            let checksum = zarrs_byte_codec(serde_json::json!({"name": "crc32c"}))?;
            let index = checksum.encode(bytemuck::cast_slice::<_, u8>(&self.index).into(), &serial());
            upload.write(&index.map_err(|cause| error!(Io, "cannot encode the index of {}: {cause}", self.file))?)?;
        }
        upload.commit()
    }
}
