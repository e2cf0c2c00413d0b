//! A volume with the coarser levels of its pyramid.

use crate::input::Arrays;
use crate::job::Setup;
use crate::sources::aligned::{Alignment, Overlay};
use crate::sources::volume::InputVolume;
use segtools_base::Result;
use segtools_grid::{Frame, Index, Region};
use segtools_volume::{Selection, Volume};
use std::array::from_fn;
use std::path::Path;

/// How many of the finest voxels one of a level's spans, along z, y and x.
pub(super) type Factors = [f64; 3];

pub(super) struct Levels<'a> {
    finest: &'a Volume<'a>,
    /// The one frame that is read, in the selected part of the finest.
    frame: Frame,
    /// These are whole, whatever is selected of the finest.
    coarser: Vec<Overlay<'a>>,
}

impl<'a> Levels<'a> {
    pub fn new(finest: &'a Volume<'a>, frame: Frame) -> Self {
        Self { finest, frame, coarser: Vec::new() }
    }

    /// Opens the next levels of the image at a path, for as long as they are of use.
    pub fn open_coarser(
        &mut self,
        path: &Path,
        arrays: &'a Arrays,
        setup: &Setup,
        is_of_use: impl Fn(Factors) -> bool,
    ) {
        // Most pictures need none, and so are spared the requests.
        if !is_of_use([2.0; 3]) {
            return;
        }
        // Not every format tells how many levels it has. One that cannot be opened only makes the picture slower.
        while let Ok(next) = self.open_next(path, arrays, setup) {
            let space = &next.volume().space;
            let voxels = |shape: Index| shape.iter().product::<u64>();
            let is_smaller = (1..voxels(self.coarsest().volume.uncropped.shape())).contains(&voxels(space.shape()));
            let is_level = is_smaller && space.frames() == self.finest.uncropped.frames();
            if !is_level || !is_of_use(factors(self.finest, next.volume())) {
                return;
            }
            self.coarser.push(next);
        }
    }

    fn open_next(&self, path: &Path, arrays: &'a Arrays, setup: &Setup) -> Result<Overlay<'a>> {
        let axes = self.finest.selection().axes.clone();
        let selection = Selection { axes, ..Selection::any_level(self.coarsest().number + 1) };
        let level = InputVolume::open(path, arrays, &selection, &setup.settings.access())?;
        let alignment = Alignment::new(&self.finest.placement(), Some("extent"))?.with_own_channels();
        Overlay::new(level, alignment, setup.engine.task_resources())
    }

    pub fn finest(&self) -> Level<'_> {
        Level {
            volume: self.finest,
            number: self.finest.selection().level,
            frame: self.frame,
            factors: [1.0; 3],
            crop_start: [0; 3],
            crop_shape: self.finest.space.shape(),
        }
    }

    pub fn coarsest(&self) -> Level<'_> {
        self.coarsest_where(|_| true)
    }

    /// The finest, unless a coarser one passes a test.
    pub fn coarsest_where(&self, passes: impl Fn(Factors) -> bool) -> Level<'_> {
        self.coarsest_first().find(|level| passes(level.factors)).unwrap_or_else(|| self.finest())
    }

    pub fn coarsest_first(&self) -> impl Iterator<Item = Level<'_>> {
        let [time, channel, crop_start @ ..] = self.finest.offset;
        let coarser = self.coarser.iter().rev().map(Overlay::volume).map(move |volume| Level {
            volume,
            number: volume.selection().level,
            frame: [time + self.frame[0], channel + self.frame[1]],
            factors: factors(self.finest, volume),
            crop_start,
            crop_shape: self.finest.space.shape(),
        });
        coarser.chain([self.finest()])
    }
}

/// The shapes tell these. Coordinates would not, since many pyramids leave out their levels' shift.
fn factors(finest: &Volume, level: &Volume) -> Factors {
    from_fn(|axis| {
        let fine_len = finest.uncropped.shape()[axis] as f64;
        let len = level.space.shape()[axis] as f64;
        let whole_factor = (fine_len / len).round();
        // A level's last voxel may be cut short, or left out.
        if (fine_len / whole_factor - len).abs() < 1.0 { whole_factor } else { fine_len / len }
    })
}

/// One level, and how its voxels lie on the selected part of the finest.
#[derive(Clone, Copy)]
pub(super) struct Level<'a> {
    pub volume: &'a Volume<'a>,
    /// As `--level` counts.
    pub number: usize,
    pub frame: Frame,
    factors: Factors,
    /// Where that part starts in this level's volume, in the finest voxels.
    crop_start: Index,
    crop_shape: Index,
}

impl Level<'_> {
    /// Its voxel that holds one of the finest.
    pub fn index_of(&self, axis: usize, fine_index: u64) -> u64 {
        let centre = (fine_index + self.crop_start[axis]) as f64 + 0.5;
        ((centre / self.factors[axis]) as u64).min(self.volume.space.shape()[axis] - 1)
    }

    /// Its voxels that hold a box of the finest, which is not empty.
    pub fn region_of(&self, fine: &Region) -> Region {
        Region {
            frame: self.frame,
            start: from_fn(|axis| self.index_of(axis, fine.start[axis])),
            end: from_fn(|axis| self.index_of(axis, fine.end[axis] - 1) + 1),
        }
    }

    /// Its voxels that hold all of the selected part.
    pub fn selected(&self) -> Region {
        self.region_of(&Region::whole(self.frame, self.crop_shape))
    }

    /// The finest voxels in a box of its own. There is at least one.
    pub fn finest_in(&self, own: &Region) -> Region {
        let edge = |axis: usize, index: u64| {
            ((index as f64 * self.factors[axis]).round() as u64).saturating_sub(self.crop_start[axis])
        };
        let start: Index = from_fn(|axis| edge(axis, own.start[axis]).min(self.crop_shape[axis] - 1));
        let end = from_fn(|axis| edge(axis, own.end[axis]).clamp(start[axis] + 1, self.crop_shape[axis]));
        Region { frame: [0, 0], start, end }
    }
}
