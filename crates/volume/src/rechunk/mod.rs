//! Rechunking on the way, for chunks that lie across the boxes that are read and do not fit in memory.
//!
//! Such a chunk would be decoded for every box: a plane, for each of the cubes in a layer. So it is cut into *tiles*
//! that suit the boxes, which go to a scratch file. That file has no name, and so outlives no process. Only the latest
//! chunks are kept, since blocks that share a chunk are done close together.

mod recent;
mod tiling;

use recent::Recent;
use segtools_base::encoding::damaged;
use segtools_base::{IoContext, Result};
use segtools_system::positioned;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub(crate) use tiling::Tiling;

/// What remembering one more chunk takes, at worst.
pub(crate) const BYTES_PER_REMEMBERED: u64 = 200;
/// Tiles that do not shrink by this factor are not worth the time to compress.
const LEAST_COMPRESSION: usize = 3;
/// After such a tile, this many are stored as they are.
const TILES_LEFT_PLAIN: usize = 15;

/// The run that a volume is read for.
pub trait Host: Send + Sync {
    /// Where scratch files go.
    fn scratch_folder(&self) -> &Path;

    /// Is told whenever a scratch file is made.
    fn rechunking(&self);

    /// Is to keep what the readers share until their stage ends. Otherwise it goes with the last of their buffers.
    fn keep_for_stage(&self, shared: Arc<dyn Send + Sync>);
}

struct ScratchFile {
    file: File,
    folder: PathBuf,
    len: AtomicU64,
}

impl ScratchFile {
    fn create(host: &dyn Host) -> Result<Self> {
        host.rechunking();
        let folder = host.scratch_folder();
        let file = tempfile::tempfile_in(folder).cannot("write a temporary file in", folder)?;
        Ok(Self { file, folder: folder.to_owned(), len: AtomicU64::new(0) })
    }

    /// Returns where the bytes start.
    fn append(&self, bytes: &[u8]) -> Result<u64> {
        let start = self.len.fetch_add(bytes.len() as u64, Relaxed);
        positioned::write(&self.file, start, bytes).cannot("write a temporary file in", &self.folder)?;
        Ok(start)
    }

    fn read(&self, start: u64, into: &mut [u8]) -> Result<()> {
        positioned::read(&self.file, start, into).cannot("read a temporary file in", &self.folder)
    }
}

/// A chunk in a scratch file: the bounds of its tiles as `u64`s, and then the tiles, each plain or in LZ4.
#[derive(Clone)]
pub(crate) struct TiledChunk {
    file: Arc<ScratchFile>,
    start: u64,
}

impl TiledChunk {
    /// Replaces `tile` by the one that has a number. `stored` is a buffer.
    pub fn read(&self, tiling: &Tiling, number: u64, stored: &mut Vec<u8>, tile: &mut Vec<u8>) -> Result<()> {
        let mut bounds = [0_u64; 2];
        self.file.read(self.start + 8 * number, bytemuck::cast_slice_mut(&mut bounds))?;
        let [start, end] = bounds;
        tile.resize(tiling.tile_bytes(), 0);
        match end.wrapping_sub(start) as usize {
            len if len == tile.len() => self.file.read(self.start + start, tile),
            len if len < tile.len() => {
                stored.resize(len, 0);
                self.file.read(self.start + start, stored)?;
                lz4_flex::block::decompress_into(stored, tile).map(drop).map_err(|_| damaged())
            }
            _ => Err(damaged()),
        }
    }
}

/// Replaces `stored` by what a [`TiledChunk`] is in its file.
fn encode(tiling: &Tiling, chunk: &[u8], stored: &mut Vec<u8>) {
    let bounds_len = 8 * (tiling.count() as usize + 1);
    stored.clear();
    stored.reserve_exact(bounds_len + chunk.len());
    stored.resize(bounds_len, 0);
    let mut bounds = vec![bounds_len as u64];
    let mut tile = Vec::new();
    let mut compressed = vec![0; lz4_flex::block::get_maximum_output_size(tiling.tile_bytes())];
    let mut left_plain = 0;
    for number in 0..tiling.count() {
        tiling.cut(chunk, number, &mut tile);
        let mut bytes = &tile[..];
        if left_plain > 0 {
            left_plain -= 1;
        } else {
            match lz4_flex::block::compress_into(&tile, &mut compressed) {
                Ok(len) if len * LEAST_COMPRESSION <= tile.len() => bytes = &compressed[..len],
                _ => left_plain = TILES_LEFT_PLAIN,
            }
        }
        stored.extend_from_slice(bytes);
        bounds.push(stored.len() as u64);
    }
    stored[..bounds_len].copy_from_slice(bytemuck::cast_slice(&bounds));
}

/// Counts how often chunks are decoded, and keeps those that have been cut into tiles. Chunks go by their numbers.
pub(crate) struct Rechunker {
    /// Set with the first chunk that is cut.
    pub tiling: OnceLock<Tiling>,
    /// The most chunks that there is memory to remember.
    most_remembered: usize,
    decodes: Mutex<Recent<u8>>,
    tiled: Mutex<Tiled>,
}

#[derive(Default)]
struct Tiled {
    chunks: Recent<TiledChunk>,
    /// Where the next chunk goes. Each file is closed with the last of its chunks.
    file: Option<Arc<ScratchFile>>,
}

impl Rechunker {
    pub fn new(most_remembered: usize) -> Self {
        Self { tiling: OnceLock::new(), most_remembered, decodes: Mutex::default(), tiled: Mutex::default() }
    }

    fn tiled(&self) -> MutexGuard<'_, Tiled> {
        self.tiled.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, chunk: u64) -> Option<TiledChunk> {
        self.tiling.get()?;
        self.tiled().chunks.get(chunk).cloned()
    }

    /// Notes that a chunk has been decoded, and returns how often it has been of late.
    pub fn count_decode(&self, chunk: u64) -> u8 {
        let mut decodes = self.decodes.lock().unwrap_or_else(PoisonError::into_inner);
        let count = decodes.get(chunk).map_or(1, |earlier| earlier.saturating_add(1));
        decodes.insert(chunk, count, self.most_remembered);
        count
    }

    /// Cuts a decoded chunk into tiles, and keeps those. `stored` is a buffer.
    pub fn keep(&self, chunk: u64, voxels: &[u8], host: &dyn Host, stored: &mut Vec<u8>) -> Result<TiledChunk> {
        let tiling = self.tiling.get().ok_or_else(damaged)?;
        encode(tiling, voxels, stored);
        let file = self.current_file(host)?;
        let kept = TiledChunk { start: file.append(stored)?, file };
        let mut tiled = self.tiled();
        if tiled.chunks.insert(chunk, kept.clone(), tiling.chunks_in_use.min(self.most_remembered)) {
            tiled.file = None;
        }
        Ok(kept)
    }

    fn current_file(&self, host: &dyn Host) -> Result<Arc<ScratchFile>> {
        let mut tiled = self.tiled();
        if let Some(file) = &tiled.file {
            return Ok(file.clone());
        }
        Ok(tiled.file.insert(Arc::new(ScratchFile::create(host)?)).clone())
    }
}
