//! A second volume seen at the voxels of a first, whatever its resolution and chunks.

use crate::{ReadBuffers, Selection, Volume};
use segtools_base::{Result, bail, ensure, error, text};
use segtools_grid::{Axis, Frame, Index, Region, Space, Voxels, units, with_size};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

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

/// One thread's buffers for sampling one volume.
#[derive(Default)]
pub struct SampleBuffers {
    read: ReadBuffers,
    sampled: Vec<u8>,
}

impl<'a> Aligned<'a> {
    /// Lays `second` over a first volume.
    /// With `match_channels`, each channel goes with the same one of the first; otherwise the caller picks them.
    ///
    /// # Errors
    /// If they cannot be aligned, or do not overlap.
    pub fn new(mut second: Volume<'a>, first: &Placement, align: Align, match_channels: bool) -> Result<Self> {
        let (name, whole) = (second.name(), &first.whole);
        let cannot = |cause: String| error!(Input, "cannot align {name} with the input: {cause}");
        let matched = second.space.with_slots_of(whole);
        second.use_slots(
            matched.ok_or_else(|| cannot("their spatial axes have different names; pass --axes".to_owned()))?,
        );
        for (slot, what) in [(0, "time points"), (1, "channels")].into_iter().take(1 + usize::from(match_channels)) {
            let (ours, theirs) = (second.space.frames()[slot], whole.frames()[slot]);
            if ours != 1 && ours != theirs {
                return Err(cannot(format!("it has {ours} {what}, and the input {theirs}; it needs as many, or one")));
            }
        }
        let is_physical = align == Align::Physical && whole.has_coordinates() && second.space.has_coordinates();
        let mut maps: [AxisMap; 3] = from_fn(|axis| AxisMap { offset: first.offset[axis + 2], scale: 0.0, shift: 0.0 });
        for (axis, theirs) in second.space.spatial() {
            let Some(ours) = whole.slot(axis + 2) else {
                ensure!(theirs.len == 1, Input, "cannot align {name} with the input: it is 3D, and the input is 2D");
                continue;
            };
            let convert = |value: f64| match ours.unit.as_deref().zip(theirs.unit.as_deref()) {
                None => Ok(value),
                Some((from, to)) => units::convert(value, from, to, 1).ok_or_else(|| {
                    cannot(format!("{from} cannot be converted to {to}; pass --unit, or --align extent"))
                }),
            };
            let stretch = theirs.len as f64 / ours.len as f64;
            (maps[axis].scale, maps[axis].shift) = match align {
                _ if is_physical => {
                    (convert(ours.scale)? / theirs.scale, (convert(ours.origin)? - theirs.origin) / theirs.scale)
                }
                Align::Physical if ours.len != theirs.len => bail!(
                    Input,
                    "cannot align {name} with the input: their shapes differ ({} and {}), and they do not both have \
                     coordinates; if they show the same region, pass --align extent to stretch one over the other",
                    text::join(second.space.lens(), " x "),
                    text::join(whole.lens(), " x ")
                ),
                _ => (stretch, (stretch - 1.0) / 2.0),
            };
        }
        let reaching = |targets: Index| from_fn(|axis| maps[axis].first_reaching(targets[axis], first.shape[axis]));
        let covered = Region { frame: [0, 0], start: reaching([0; 3]), end: reaching(second.space.shape()) };
        if covered.voxels() == 0 && !first.shape.contains(&0) {
            let remedy = if first.shape == whole.shape() { "or pass --align extent" } else { "and --roi" };
            return Err(cannot(format!("they do not overlap; check their voxel sizes and origins, {remedy}")));
        }
        Ok(Self {
            volume: second,
            maps,
            covered,
            first_shape: first.shape,
            first_frame: [first.offset[0], first.offset[1]],
        })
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
        let [t, c] =
            from_fn(
                |slot| if self.volume.space.frames()[slot] == 1 { 0 } else { frame[slot] + self.first_frame[slot] },
            );
        [t, channel.unwrap_or(c)]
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

/// Where a selected part lies in its whole volume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    whole: Space,
    offset: [u64; 5],
    shape: Index,
    selected_from: (Vec<Axis>, Selection),
}

impl Placement {
    /// Those of `--axes`, `--voxel-size` and `--unit` that hold for a second volume too, because its metadata says the
    /// same as that which they correct.
    pub fn corrections_for(&self, second: &Volume) -> Selection {
        let ((stored, given), theirs) = (&self.selected_from, &second.space);
        let Ok(ours) = Space::try_from(stored.clone()) else { return Selection::default() };
        let grid = |space: &Space| Vec::from_iter(space.spatial().map(|(_, axis)| Axis { len: 0, ..axis.clone() }));
        let names = |space: &Space| Vec::from_iter(space.axes().iter().map(|axis| axis.name.clone()));
        let is_same_grid = grid(&ours) == grid(theirs);
        // Of another shape, it may be the transposed array that the names are given to match.
        let has_same_axes =
            names(&ours) == names(theirs) && (ours.lens() == theirs.lens() || self.whole.ndim() != theirs.ndim());
        let axes = given.axes.clone().filter(|_| is_same_grid && has_same_axes);
        match is_same_grid && theirs.has_coordinates() && axes == given.axes {
            true => Selection {
                axes,
                voxel_size: given.voxel_size.clone(),
                unit: given.unit.clone(),
                ..Selection::default()
            },
            false => Selection { axes, ..Selection::default() },
        }
    }
}

impl Volume<'_> {
    /// What aligning another volume with this one needs to know.
    pub fn placement(&self) -> Placement {
        Placement {
            whole: self.uncropped.clone(),
            offset: self.offset,
            shape: self.space.shape(),
            selected_from: self.selected_from.clone(),
        }
    }

    /// The voxels at all combinations of ascending indices along z, y and x. It reads a chunk at a time, and keeps
    /// chunks for other threads, so that a coarse volume is decoded once.
    ///
    /// # Errors
    /// If a chunk cannot be read or decoded.
    pub fn sample<'b>(
        &self,
        frame: Frame,
        indices: &[Vec<u64>; 3],
        buffers: &'b mut SampleBuffers,
    ) -> Result<Voxels<'b>> {
        let (dims, size): ([usize; 3], _) = (from_fn(|axis| indices[axis].len()), self.dtype().size());
        buffers.sampled.resize(dims.iter().product::<usize>() * size, 0);
        let tile = if self.is_read_in_pieces() { [4, 256, 1024] } else { self.chunk_shape() };
        let groups: [Vec<Range<usize>>; 3] = from_fn(|axis| {
            let tile_of = |index: &u64| (index + self.offset[axis + 2]) / tile[axis];
            let lens = indices[axis].chunk_by(|a, b| tile_of(a) == tile_of(b)).map(<[_]>::len);
            lens.scan(0, |end, len| Some(std::mem::replace(end, *end + len)..*end)).collect()
        });
        for group in Region::whole(frame, from_fn(|axis| groups[axis].len() as u64)).positions() {
            let [planes, rows, columns] = from_fn(|axis| groups[axis][group[axis] as usize].clone());
            let start = [indices[0][planes.start], indices[1][rows.start], indices[2][columns.start]];
            let end = [indices[0][planes.end - 1] + 1, indices[1][rows.end - 1] + 1, indices[2][columns.end - 1] + 1];
            let voxels = self.read_shared(&Region { frame, start, end }, &mut buffers.read)?;
            with_size!(size, N => for (z, y) in planes.flat_map(|z| rows.clone().map(move |y| (z, y))) {
                let (sampled, at) = (buffers.sampled.as_chunks_mut::<N>().0, (z * dims[1] + y) * dims[2]);
                if y > rows.start && indices[1][y] == indices[1][y - 1] {
                    sampled.copy_within(at - dims[2] + columns.start..at - dims[2] + columns.end, at + columns.start);
                    continue;
                }
                let row = voxels.row((indices[0][z] - start[0]) as usize, (indices[1][y] - start[1]) as usize).as_chunks().0;
                for (voxel, x) in sampled[at..][columns.clone()].iter_mut().zip(&indices[2][columns.clone()]) {
                    *voxel = row[(x - start[2]) as usize];
                }
            });
        }
        Ok(Voxels::packed(&buffers.sampled, self.dtype(), dims))
    }
}
