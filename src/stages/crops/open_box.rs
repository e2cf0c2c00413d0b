//! An object's box while its tiles come. Many are held at once, so each takes as little as it can.

use crate::sources::aligned::ChannelBoxes;
use fixedbitset::FixedBitSet;
use segtools_grid::{Region, Runs};

/// What has been read of one tile.
pub(super) struct Tile {
    pub region: Region,
    pub runs: Runs,
    pub image: ChannelBoxes,
}

pub(super) struct OpenBox {
    region: Region,
    /// The object's voxels, in C order.
    mask: FixedBitSet,
    /// The bytes of each channel, as far as the last plane that has been read.
    channels: Vec<Vec<u8>>,
    /// The bytes of one voxel in one channel.
    sample_bytes: usize,
}

/// A box with all of its tiles.
pub(super) struct WholeBox {
    pub mask: Vec<bool>,
    /// One channel after another.
    pub intensity: Vec<u8>,
}

impl OpenBox {
    pub fn new(region: Region, channels: usize, sample_bytes: usize) -> Self {
        let mask = FixedBitSet::with_capacity(region.voxels() as usize);
        Self { region, mask, channels: vec![Vec::new(); channels], sample_bytes }
    }

    /// Copies what a tile has of the box, for the object whose id has these bits. Tiles come in C order.
    pub fn paint(&mut self, id: u64, tile: &Tile) {
        let part = self.region.intersect(&tile.region);
        let [_, height, width] = self.region.dims();
        let [depth, rows, columns] = part.dims();
        let from = part.offset_in(&tile.region);
        let to = part.offset_in(&self.region);
        for z in 0..depth {
            for y in 0..rows {
                let row = ((to[0] + z) * height + to[1] + y) * width + to[2];
                let runs = tile.runs.clipped(from[0] + z, from[1] + y, from[2] as u32..(from[2] + columns) as u32);
                for (start, end, _) in runs.filter(|&(.., value)| value == id) {
                    self.mask.insert_range(row + start as usize..row + end as usize);
                }
            }
        }
        let reached = (to[0] + depth) * height * width * self.sample_bytes;
        let covered = tile.image.part_of(&self.region);
        for (channel, bytes) in self.channels.iter_mut().enumerate() {
            bytes.reserve_exact(reached - bytes.len());
            bytes.resize(reached, 0);
            if let Some(covered) = &covered {
                let voxels = tile.image.channel(channel).crop(covered.offset, covered.region.dims());
                voxels.copy_into(bytes, self.region.dims(), covered.region.offset_in(&self.region));
            }
        }
    }

    pub fn close(self) -> WholeBox {
        let mut mask = vec![false; self.mask.len()];
        self.mask.into_ones().for_each(|voxel| mask[voxel] = true);
        let append = |mut all: Vec<u8>, channel: Vec<u8>| {
            all.reserve_exact(channel.len());
            all.extend(channel);
            all
        };
        WholeBox { mask, intensity: self.channels.into_iter().reduce(append).unwrap_or_default() }
    }
}
