//! A second volume seen at the voxels of a first, whatever its resolution and chunks.

mod axis_map;
mod basis;
mod corrections;
mod lattice;
mod placement;
mod sample;

use crate::Volume;
use crate::geometry::Guess;
use segtools_base::{Error, Result, error};
use segtools_grid::{Frame, Index, Region, Voxels};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

pub use axis_map::AxisMap;
pub use corrections::Corrections;
pub use lattice::Lattice;
pub use placement::Placement;
pub use sample::SampleBuffers;

const EXTENT: &str = "if they show the same region, pass --align extent";

/// How one volume is laid over another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Align {
    /// By physical coordinates; by index if either has none and the shapes are equal.
    #[default]
    Physical,
    /// Stretched so that their extents match.
    Extent,
}

/// A volume laid over another, whose regions it is read by.
pub struct Aligned<'a> {
    /// The second volume. Its spatial axes are in the first's order.
    pub volume: Arc<Volume<'a>>,
    /// For z, y and x.
    pub maps: [AxisMap; 3],
    /// What laying one over the other had to guess.
    pub guess: Option<Guess>,
    /// The part of the first volume that the second covers.
    covered: Region,
    first_shape: Index,
    first_frame: Frame,
}

impl<'a> Aligned<'a> {
    /// Lays `second` over a first volume.
    /// With `match_channels`, each channel goes with the same one of the first; otherwise the caller picks them.
    ///
    /// # Errors
    /// If they cannot be aligned, or do not overlap.
    pub fn new(mut second: Volume<'a>, first: &Placement, align: Align, match_channels: bool) -> Result<Self> {
        let Some(matched) = second.space.with_slots_of(&first.whole) else {
            return Err(cannot_align(&second, "their spatial axes have different names; pass --axes"));
        };
        second.use_slots(matched);
        let [times, channels] = second.space.frames();
        let [first_times, first_channels] = first.whole.frames();
        check_count(&second, "time points", times, first_times)?;
        if match_channels {
            check_count(&second, "channels", channels, first_channels)?;
        }
        let basis::Maps { maps, guess } = basis::map_axes(&second, first, align)?;
        let covered = covered_part(&maps, first.shape, second.space.shape());
        if covered.voxels() == 0 && !first.shape.contains(&0) {
            let remedy = if first.shape == first.whole.shape() { "or pass --align extent" } else { "and --roi" };
            let cause = format!("they do not overlap; check their voxel sizes and origins, {remedy}");
            return Err(cannot_align(&second, &cause));
        }
        let first_frame = [first.offset[0], first.offset[1]];
        Ok(Self { volume: Arc::new(second), maps, guess, covered, first_shape: first.shape, first_frame })
    }

    /// Whether it covers all of the first volume.
    pub fn covers_all(&self) -> bool {
        self.covered.shape() == self.first_shape
    }

    /// The part of a region that it covers, which may be empty.
    pub fn covered(&self, region: &Region) -> Region {
        region.intersect(&self.covered)
    }

    /// Its frame for one of the first volume's, or for that time point and one of its own channels.
    pub fn frame(&self, frame: Frame, channel: Option<u64>) -> Frame {
        let counts = self.volume.space.frames();
        let [time, same_channel] =
            from_fn(|slot| if counts[slot] == 1 { 0 } else { frame[slot] + self.first_frame[slot] });
        [time, channel.unwrap_or(same_channel)]
    }

    /// Its voxels that are nearest to a covered region's.
    fn footprint(&self, region: &Region, channel: Option<u64>) -> Region {
        let ranges = from_fn(|axis| self.maps[axis].footprint(region.start[axis]..region.end[axis]));
        region_of(self.frame(region.frame, channel), ranges)
    }

    fn is_voxel_for_voxel(&self) -> bool {
        (0..3).all(|axis| self.maps[axis].is_in_step() || self.first_shape[axis] == 1)
    }

    /// Whether each of its voxels lies on the first's of the same index.
    pub fn is_same_grid(&self) -> bool {
        let starts_alike = self.maps.iter().all(|map| map.nearest(0) == 0);
        self.is_voxel_for_voxel() && starts_alike && self.volume.space.shape() == self.first_shape
    }

    /// Whether reading blocks of this shape decodes no chunk twice, so that none need be kept.
    pub fn reads_whole_chunks(&self, block: Index) -> bool {
        self.is_same_grid() && self.volume.is_aligned(block)
    }

    /// A number that changes when the data behind a region does.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub fn stamp(&self, region: &Region, channel: Option<u64>) -> Result<u64> {
        let covered = self.covered(region);
        if covered.voxels() == 0 { Ok(0) } else { self.volume.stamp(&self.footprint(&covered, channel)) }
    }

    /// The nearest voxels to those of a region that is covered and not empty.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn read<'b>(
        &'b self,
        region: &Region,
        channel: Option<u64>,
        buffers: &'b mut SampleBuffers,
    ) -> Result<Voxels<'b>> {
        let footprint = self.footprint(region, channel);
        if self.is_voxel_for_voxel() && footprint.shape() == region.shape() {
            return self.volume.read(&footprint, &mut buffers.read);
        }
        let indices = from_fn(|axis| {
            (region.start[axis]..region.end[axis]).map(|index| self.maps[axis].nearest(index) as u64).collect()
        });
        self.volume.sample(footprint.frame, &indices, buffers)
    }
}

/// The part of a first volume whose nearest voxels are in a second.
fn covered_part(maps: &[AxisMap; 3], first: Index, second: Index) -> Region {
    region_of([0, 0], from_fn(|axis| maps[axis].covered(first[axis], second[axis])))
}

fn region_of(frame: Frame, ranges: [Range<u64>; 3]) -> Region {
    Region { frame, start: from_fn(|axis| ranges[axis].start), end: from_fn(|axis| ranges[axis].end) }
}

fn cannot_align(second: &Volume, cause: &str) -> Error {
    error!(Input, "cannot align {} with the input: {cause}", second.name())
}

/// Checks the second volume's number of time points or channels.
fn check_count(second: &Volume, what: &str, count: u64, first_count: u64) -> Result<()> {
    if count == 1 || count == first_count {
        return Ok(());
    }
    Err(cannot_align(second, &format!("it has {count} {what}, and the input {first_count}; it needs as many, or one")))
}
