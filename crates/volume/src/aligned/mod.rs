//! A second volume seen at the voxels of a first, whatever its resolution and chunks.

mod sample;

use crate::{Selection, Volume};
use segtools_base::{Error, Result, error, text};
use segtools_grid::{Axis, Frame, Index, Region, Space, Voxels, units};
use serde::{Deserialize, Serialize};
use std::array::from_fn;

pub use sample::SampleBuffers;

/// Positions this close to halfway between two voxels count as halfway, whatever rounding did to them.
const TIE_TOLERANCE: f64 = 1e-7;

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

/// Where the first volume's voxel `i` lies in the second: at `(i + offset) * scale + shift`.
#[derive(Clone, Copy, Debug)]
pub struct AxisMap {
    offset: u64,
    scale: f64,
    shift: f64,
}

impl AxisMap {
    /// By physical coordinates. `None` if the units cannot be converted.
    fn by_coordinates(first: &Axis, second: &Axis, offset: u64) -> Option<Self> {
        let in_second_unit = |length: f64| match (&first.unit, &second.unit) {
            (Some(from), Some(to)) => units::convert(length, from, to, 1),
            _ => Some(length),
        };
        let scale = in_second_unit(first.scale)? / second.scale;
        let shift = (in_second_unit(first.origin)? - second.origin) / second.scale;
        Some(Self { offset, scale, shift })
    }

    /// So that the outer edges of the two axes meet.
    fn stretched(first: &Axis, second: &Axis, offset: u64) -> Self {
        let scale = second.len as f64 / first.len as f64;
        Self { offset, scale, shift: (scale - 1.0) / 2.0 }
    }

    /// The position of a voxel's centre, in the second volume's voxels.
    fn position(&self, index: u64) -> f64 {
        (index + self.offset) as f64 * self.scale + self.shift
    }

    /// The same, but exactly a voxel's centre where only rounding sets it apart from one.
    pub fn snapped_position(&self, index: u64) -> f64 {
        let position = self.position(index);
        if (position - position.round()).abs() < TIE_TOLERANCE { position.round() } else { position }
    }

    /// The nearest voxel, ties upward. It may lie outside.
    pub fn nearest(&self, index: u64) -> i64 {
        (self.position(index) + (0.5 + TIE_TOLERANCE)).floor() as i64
    }

    /// The first of `len` voxels whose nearest is at least `target`.
    fn first_reaching(&self, target: u64, len: u64) -> u64 {
        let mut range = 0..len;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            if self.nearest(middle) >= target as i64 { range.end = middle } else { range.start = middle + 1 }
        }
        range.start
    }
}

/// A volume laid over another, whose regions it is read by.
pub struct Aligned<'a> {
    /// The second volume. Its spatial axes are in the first's order.
    pub volume: Volume<'a>,
    /// For z, y and x.
    pub maps: [AxisMap; 3],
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
        let maps = map_axes(&second, first, align)?;
        let reaching = |targets: Index| from_fn(|axis| maps[axis].first_reaching(targets[axis], first.shape[axis]));
        let covered = Region { frame: [0, 0], start: reaching([0; 3]), end: reaching(second.space.shape()) };
        if covered.voxels() == 0 && !first.shape.contains(&0) {
            let remedy = if first.shape == first.whole.shape() { "or pass --align extent" } else { "and --roi" };
            let cause = format!("they do not overlap; check their voxel sizes and origins, {remedy}");
            return Err(cannot_align(&second, &cause));
        }
        let first_frame = [first.offset[0], first.offset[1]];
        Ok(Self { volume: second, maps, covered, first_shape: first.shape, first_frame })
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
        let start = from_fn(|axis| self.maps[axis].nearest(region.start[axis]) as u64);
        let end = from_fn(|axis| self.maps[axis].nearest(region.end[axis] - 1) as u64 + 1);
        Region { frame: self.frame(region.frame, channel), start, end }
    }

    fn is_voxel_for_voxel(&self) -> bool {
        (0..3).all(|axis| self.maps[axis].scale == 1.0 || self.first_shape[axis] == 1)
    }

    /// Whether reading blocks of this shape decodes no chunk twice, so that none need be kept.
    pub fn reads_whole_chunks(&self, block: Index) -> bool {
        let is_same_grid = self.is_voxel_for_voxel() && self.maps.iter().all(|map| map.nearest(0) == 0);
        is_same_grid && self.volume.space.shape() == self.first_shape && self.volume.is_aligned(block)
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

fn map_axes(second: &Volume, first: &Placement, align: Align) -> Result<[AxisMap; 3]> {
    let has_coordinates = first.whole.has_coordinates() && second.space.has_coordinates();
    let [_, _, offsets @ ..] = first.offset;
    // Along an axis that one of them lacks, every voxel maps to the second volume's only one.
    let mut maps = offsets.map(|offset| AxisMap { offset, scale: 0.0, shift: 0.0 });
    for (axis, second_axis) in second.space.spatial() {
        let Some(first_axis) = first.whole.slot(axis + 2) else {
            if second_axis.len != 1 {
                return Err(cannot_align(second, "it is 3D, and the input is 2D"));
            }
            continue;
        };
        maps[axis] = match align {
            Align::Physical if has_coordinates => AxisMap::by_coordinates(first_axis, second_axis, offsets[axis])
                .ok_or_else(|| units_differ(second, first_axis, second_axis))?,
            Align::Physical if first_axis.len != second_axis.len => return Err(shapes_differ(second, &first.whole)),
            Align::Physical | Align::Extent => AxisMap::stretched(first_axis, second_axis, offsets[axis]),
        };
    }
    Ok(maps)
}

fn units_differ(second: &Volume, first_axis: &Axis, second_axis: &Axis) -> Error {
    let from = first_axis.unit.as_deref().unwrap_or_default();
    let to = second_axis.unit.as_deref().unwrap_or_default();
    cannot_align(second, &format!("{from} cannot be converted to {to}; pass --unit, or --align extent"))
}

fn shapes_differ(second: &Volume, first: &Space) -> Error {
    let cause = format!(
        "their shapes differ ({} and {}), and they do not both have coordinates; if they show the same region, pass \
         --align extent to stretch one over the other",
        text::join(second.space.lens(), " x "),
        text::join(first.lens(), " x ")
    );
    cannot_align(second, &cause)
}

/// Where a selected part lies in its whole volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    whole: Space,
    /// Where the part starts in time, channel, z, y and x.
    offset: [u64; 5],
    shape: Index,
    /// The axes as they are stored, and what was asked of them.
    selected_from: (Vec<Axis>, Selection),
}

impl Placement {
    /// Those of `--axes`, `--voxel-size` and `--unit` that hold for a second volume too, because its metadata says the
    /// same as that which they correct.
    pub fn corrections_for(&self, second: &Volume) -> Selection {
        let (stored_axes, asked) = &self.selected_from;
        let Ok(first) = Space::try_from(stored_axes.clone()) else { return Selection::default() };
        let saved = second.space_as_saved();
        let second = if axis_names(&saved) == axis_names(&first) { &saved } else { &second.space };
        let mut corrections = Selection::default();
        if spatial_grid(&first) != spatial_grid(second) {
            return corrections;
        }
        // Of another shape, it may be the transposed array that the names are given to match.
        let may_be_transposed = first.lens() != second.lens() && self.whole.ndim() == second.ndim();
        if axis_names(&first) == axis_names(second) && !may_be_transposed {
            corrections.axes = asked.axes.as_ref().map(|letters| reorder(letters, &first, &saved));
        }
        if second.has_coordinates() && corrections.axes.is_some() == asked.axes.is_some() {
            corrections.voxel_size = asked.voxel_size.clone();
            corrections.unit = asked.unit.clone();
        }
        corrections
    }
}

/// The spatial axes, without their lengths.
fn spatial_grid(space: &Space) -> Vec<Axis> {
    space.spatial().map(|(_, axis)| Axis { len: 0, ..axis.clone() }).collect()
}

fn axis_names(space: &Space) -> Vec<&str> {
    space.axes().iter().map(|axis| axis.name.as_str()).collect()
}

/// The letters that `--axes` gives for the axes of `from`, in the order that `to` has those in.
fn reorder(letters: &str, from: &Space, to: &Space) -> String {
    let names = axis_names(from);
    let letter_of = |name| letters.replace(',', "").chars().nth(names.iter().position(|&other| other == name)?);
    if names == axis_names(to) {
        letters.to_owned()
    } else {
        axis_names(to).into_iter().filter_map(letter_of).collect()
    }
}

impl Volume<'_> {
    /// The axes in the order that `--axes` names them in, which for a TIFF may be another.
    fn space_as_saved(&self) -> Space {
        let order = self.image().map(|image| image.array.saved_order()).unwrap_or_default();
        let axes = Vec::from_iter(order.into_iter().map(|axis| self.space.axes()[axis].clone()));
        Space::try_from(axes).unwrap_or_else(|_| self.space.clone())
    }

    /// What aligning another volume with this one needs to know.
    pub fn placement(&self) -> Placement {
        Placement {
            whole: self.uncropped.clone(),
            offset: self.offset,
            shape: self.space.shape(),
            selected_from: self.selected_from.clone(),
        }
    }
}
