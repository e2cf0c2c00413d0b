//! How a volume's chunks are cut into tiles. Shapes and positions are along time, channel, z, y and x.

use crate::Volume;
use segtools_grid::{Index, Region, copy_strided};
use std::array::from_fn;

/// A box that ends within a tile reads all of it, so tiles are no larger than this.
const MOST_TILE_BYTES: u64 = 64 << 10;
/// Smaller tiles are not worth a read each.
const LEAST_TILE_BYTES: u64 = 4 << 10;
/// Tiles grow along these slots first, since the next boxes to be read lie that way: channel, time, x, y and z.
const GROWING_ORDER: [usize; 5] = [1, 0, 4, 3, 2];
/// The tiles of so many boxes fit in memory.
const BOXES_IN_MEMORY: u64 = 4;
/// The planes of a block that has a halo may be read a few at a time, so at least this many count as one box.
const LEAST_DEPTH: u64 = 64;

/// Every tile has the same shape and is in C order. Those at a chunk's ends are padded.
pub(crate) struct Tiling {
    shape: [u64; 5],
    /// Whether a tile serves many boxes, and so is worth keeping in memory.
    pub is_shared: bool,
    /// How many chunks the boxes may still come back to.
    pub chunks_in_use: usize,
    chunk: [u64; 5],
    chunk_strides: [usize; 5],
    voxel_bytes: usize,
}

/// The part of a box that lies in one tile.
pub(crate) struct TilePart {
    pub region: Region,
    pub tile: u64,
    /// Where its first voxel lies in the tile.
    pub first_byte: usize,
}

impl Tiling {
    /// For reading boxes of a shape, with `memory` for tiles.
    pub fn new(volume: &Volume, boxes: Index, memory: u64) -> Self {
        let voxel_bytes = volume.dtype().size();
        let bytes = |shape: &[u64]| shape.iter().product::<u64>() * voxel_bytes as u64;
        let mut shape: [u64; 5] = from_fn(|slot| if slot < 2 { 1 } else { volume.chunk[slot].min(boxes[slot - 2]) });
        while bytes(&shape) > MOST_TILE_BYTES
            && let Some(longest) = shape.iter_mut().rev().max()
        {
            *longest = longest.div_ceil(2);
        }

        let [times, channels] = volume.frames_in_chunk();
        let [depth, height, width] = volume.chunk_shape();
        let most = [times, channels, depth, height, width];
        let mut growth = 1;
        while bytes(&shape) < LEAST_TILE_BYTES
            && 2 * growth * bytes(&boxes) * BOXES_IN_MEMORY <= memory
            && let Some(slot) = GROWING_ORDER.into_iter().find(|&slot| shape[slot] < most[slot])
        {
            shape[slot] = most[slot].min(2 * shape[slot]);
            growth *= 2;
        }
        // Tiles of equal length leave the least padding.
        let shape = from_fn(|slot| volume.chunk[slot].div_ceil(volume.chunk[slot].div_ceil(shape[slot])));
        Self {
            shape,
            is_shared: growth > 1,
            chunks_in_use: chunks_in_use(volume, boxes),
            chunk: volume.chunk,
            chunk_strides: volume.strides,
            voxel_bytes,
        }
    }

    fn counts(&self) -> [u64; 5] {
        from_fn(|slot| self.chunk[slot].div_ceil(self.shape[slot]))
    }

    /// The number of tiles in a chunk.
    pub fn count(&self) -> u64 {
        self.counts().iter().product()
    }

    pub fn tile_bytes(&self) -> usize {
        self.shape.iter().product::<u64>() as usize * self.voxel_bytes
    }

    fn strides(&self) -> [usize; 5] {
        from_fn(|slot| self.shape[slot + 1..].iter().product::<u64>() as usize * self.voxel_bytes)
    }

    /// The bytes from one voxel of a tile to the next, along z, y and x.
    pub fn spatial_strides(&self) -> [usize; 3] {
        spatial(self.strides())
    }

    /// Replaces `tile` by the one that has a number in a decoded chunk.
    pub fn cut(&self, chunk: &[u8], number: u64, tile: &mut Vec<u8>) {
        let position = crate::array::unravel(number, &self.counts());
        let corner: [u64; 5] = from_fn(|slot| position[slot] * self.shape[slot]);
        let dims: [usize; 5] = from_fn(|slot| self.shape[slot].min(self.chunk[slot] - corner[slot]) as usize);
        let first_byte = byte_of(corner, self.chunk_strides);
        let tile_dims = spatial(self.shape).map(|len| len as usize);
        let tile_strides = self.strides();
        tile.resize(self.tile_bytes(), 0);
        for time in 0..dims[0] as u64 {
            for channel in 0..dims[1] as u64 {
                let frame = [time, channel, 0, 0, 0];
                let source = &chunk[first_byte + byte_of(frame, self.chunk_strides)..];
                let target = &mut tile[byte_of(frame, tile_strides)..];
                let strides = spatial(self.chunk_strides);
                copy_strided(source, strides, spatial(dims), self.voxel_bytes, target, tile_dims, [0; 3]);
            }
        }
    }

    /// Cuts a box that lies in one chunk at the borders of the tiles.
    pub fn parts(&self, region: Region) -> impl Iterator<Item = TilePart> {
        let chunk_start: Index = from_fn(|axis| region.start[axis] - region.start[axis] % self.chunk[axis + 2]);
        let in_chunk = Region {
            frame: from_fn(|slot| region.frame[slot] % self.chunk[slot]),
            start: from_fn(|axis| region.start[axis] - chunk_start[axis]),
            end: from_fn(|axis| region.end[axis] - chunk_start[axis]),
        };
        in_chunk.tiles(spatial(self.shape)).map(move |Region { frame: [t, c], start, end }| {
            let corner = [t, c, start[0], start[1], start[2]];
            let position: [u64; 5] = from_fn(|slot| corner[slot] / self.shape[slot]);
            TilePart {
                region: Region {
                    frame: region.frame,
                    start: from_fn(|axis| chunk_start[axis] + start[axis]),
                    end: from_fn(|axis| chunk_start[axis] + end[axis]),
                },
                tile: crate::array::ravel(&position, &self.counts()),
                first_byte: byte_of(from_fn(|slot| corner[slot] % self.shape[slot]), self.strides()),
            }
        })
    }
}

/// The chunks in two layers of boxes. Where frames share chunks, or there are several that may, it is all of a frame's.
fn chunks_in_use(volume: &Volume, boxes: Index) -> usize {
    let chunk = volume.chunk_shape();
    let shape = volume.space.shape();
    let counts: Index = from_fn(|axis| shape[axis].div_ceil(chunk[axis]) + 1);
    let layers = match volume.frames_in_chunk() {
        [1, 1] => 2 * boxes[0].max(LEAST_DEPTH).div_ceil(chunk[0]) + 1,
        _ => counts[0],
    };
    let across: Index =
        from_fn(|axis| if shape[axis] + volume.offset[axis + 2] <= chunk[axis] { 1 } else { counts[axis] });
    let channels = volume.space.frames()[1].div_ceil(volume.chunk[1]);
    [channels, layers, across[1], across[2]].into_iter().fold(1, u64::saturating_mul) as usize
}

fn spatial<T>([_, _, z, y, x]: [T; 5]) -> [T; 3] {
    [z, y, x]
}

fn byte_of(position: [u64; 5], strides: [usize; 5]) -> usize {
    (0..5).map(|slot| position[slot] as usize * strides[slot]).sum()
}
