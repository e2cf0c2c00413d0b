//! What a measurement is shown of an object.

use segtools_grid::Runs;
use std::ops::Range;

/// Neighbouring voxels of one object, along the last spatial axis. A run ends at the border of its block.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Run<'a> {
    /// The first voxel's index along each spatial axis.
    pub start: &'a [u64],
    /// The number of voxels.
    pub len: u64,
    /// The intensity image's value at each voxel, in its first chosen channel: NaN outside it, and empty without one.
    pub intensity: &'a [f64],
    /// Each voxel's distance to the nearest one of another value, as `distance` gives it with `multilabel`.
    pub(crate) distance: &'a [f64],
    /// The values of one channel after another.
    pub(crate) values: &'a [f64],
    /// The first voxel that the image covers, and one past the last.
    pub(crate) covered: [usize; 2],
    pub(crate) place: Place<'a>,
}

/// Where a run lies among those of its block, and of any halo around that.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place<'a> {
    pub runs: &'a Runs,
    pub row: [usize; 2],
    pub x: u32,
    pub id: u64,
}

impl<'a> Run<'a> {
    /// For each chosen channel of the intensity image, its values at the voxels that it covers.
    #[inline]
    pub fn channels(&self) -> impl ExactSizeIterator<Item = &'a [f64]> + Clone + use<'a> {
        let [first, end] = self.covered;
        self.values.chunks_exact(self.len as usize).map(move |values| &values[first..end])
    }

    /// The object's stretches in the row that lies `planes` and `rows` away, each from -1 to 1, across blocks too.
    /// They count from this run's first voxel, and are cut one voxel beyond its ends.
    #[inline]
    pub(crate) fn neighbours(&self, planes: isize, rows: isize) -> impl Iterator<Item = Range<i64>> + use<'a> {
        let Place { runs, row: [z, y], x, id } = self.place;
        let len = self.len as i64;
        let [z, y] = [z.wrapping_add_signed(planes), y.wrapping_add_signed(rows)];
        let mut row = if z < runs.dims[0] && y < runs.dims[1] { runs.row(z, y) } else { 0..0 };
        row.start += runs.ends[row.clone()].partition_point(|&end| end < x);
        let counted = move |index: u32| i64::from(index) - i64::from(x);
        let near = runs.slice(row).take_while(move |&(start, ..)| counted(start) <= len);
        let own = near.filter(move |&(.., value)| value == id);
        own.map(move |(start, end, _)| counted(start).max(-1)..counted(end).min(len + 1))
    }

    /// The first voxel's z, y and x. In 2D, z is 0.
    #[inline]
    pub(super) fn first_voxel(&self) -> [i64; 3] {
        let mut voxel = [0; 3];
        voxel.iter_mut().rev().zip(self.start.iter().rev()).for_each(|(index, &start)| *index = start as i64);
        voxel
    }
}
