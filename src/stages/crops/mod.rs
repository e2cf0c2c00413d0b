//! Hands over each object's box, as soon as the last tile that it touches has been read.

mod open_box;
mod sweep;

use super::reduce::{Scratch, Sorter};
use crate::object::{Object, StoredIntensity};
use crate::sources::aligned::{ChannelBoxes, Intensity};
use crate::sources::halo::pad;
use crate::sources::runs::{RunLimit, RunSource};
use crate::sources::sorted_rows::RowWriter;
use ndarray::{ArrayD, IxDyn};
use open_box::{OpenBox, Tile, WholeBox};
use rustc_hash::FxHashMap;
use segtools_base::encoding::damaged;
use segtools_base::{Error, Result, text};
use segtools_blockwise::{Engine, Needs, Resources};
use segtools_grid::{DataType, Grid, Index, Region, Runs};
use segtools_kernels::foreground::bits_of;
use segtools_system::heap;
use segtools_table::objects::ObjectKey;
use segtools_volume::SampleBuffers;
use sweep::{Sweep, Visit};

/// What an object takes beside its voxels.
const BYTES_PER_OBJECT: u64 = 512;
/// The open boxes have one part in this many of the memory that reading leaves. The rest is for those that the caller
/// has been given, and for its copies.
const OPEN_PART: u64 = 3;
/// More tiles at once than this are read no sooner than the caller takes their objects.
const MOST_TILES_AT_ONCE: usize = 16;

/// What boxes are cut from.
pub(crate) struct Cropper<'a> {
    pub labels: &'a dyn RunSource,
    /// The type of the ids.
    pub dtype: DataType,
    pub intensity: Option<&'a Intensity<'a>>,
    /// The voxels around each object.
    pub margin: Index,
    /// The tiles that are read.
    pub grid: Grid,
}

/// The objects that are to be handed over.
pub(crate) struct Crops<'a> {
    cropper: Cropper<'a>,
    scratch: Scratch,
    boxes: Sorter<8>,
    tiles_at_once: usize,
    /// What reading leaves of the memory.
    spare: u64,
}

/// A tile that has been read, and the boxes that touch it.
struct VisitedTile {
    tile: Tile,
    visits: Vec<Visit>,
}

impl<'a> Cropper<'a> {
    pub fn begin(self, engine: &Engine) -> Result<Crops<'a>> {
        let resources = engine.resources;
        let cell = self.grid.cell;
        let of_runs = Needs { per_task: self.grid.planned_runs() * Runs::BYTES_PER_RUN, ..Needs::default() };
        let of_image = self.intensity.map(|image| image.needs_of_all(cell)).unwrap_or_default();
        let needs = self.labels.needs(cell) + of_runs + of_image;
        let (fitting, _) = resources.share("objects", needs, MOST_TILES_AT_ONCE)?;
        let tiles_at_once = (resources.usable() / 4 / needs.per_task).clamp(1, fitting as u64);
        let spare = resources.usable().saturating_sub(needs.shared + tiles_at_once * needs.per_task);
        let scratch = Scratch::of(engine);
        Ok(Crops {
            cropper: self,
            boxes: Sorter::new(scratch.clone()),
            scratch,
            tiles_at_once: tiles_at_once as usize,
            spare,
        })
    }

    fn bytes_of(&self, region: &Region) -> u64 {
        let of_image = self.intensity.map_or(0, Intensity::bytes_per_voxel);
        region.voxels().saturating_mul(1 + of_image).saturating_add(BYTES_PER_OBJECT)
    }

    fn label(&self, key: u64) -> i128 {
        self.dtype.integer(bits_of(self.dtype, key))
    }

    fn read(&self, visits: Vec<Visit>, limit: RunLimit) -> Result<VisitedTile> {
        let region = self.grid.region(visits[0].tile);
        let mut tile = Tile { region, runs: Runs::default(), image: ChannelBoxes::default() };
        self.labels.reader(self.grid.cell, limit)(&region, &mut tile.runs)?;
        if let Some(image) = self.intensity {
            image.read_all(&region, &mut SampleBuffers::default(), &mut tile.image)?;
        }
        Ok(VisitedTile { tile, visits })
    }

    fn open(&self, region: Region) -> OpenBox {
        match self.intensity {
            Some(image) => OpenBox::new(region, image.channels.len(), image.overlay.volume().dtype().size()),
            None => OpenBox::new(region, 0, 0),
        }
    }

    fn object(&self, key: u64, region: &Region, whole: WholeBox) -> Result<Object> {
        let space = self.labels.space();
        let axes = 3 - space.ndim()..3;
        let [origin, steps] = [space.origin(), space.steps()];
        let stored = |image: &Intensity| StoredIntensity {
            bytes: whole.intensity,
            dtype: image.overlay.volume().dtype(),
            channels: image.channels.len(),
        };
        Ok(Object {
            label: self.label(key),
            t: region.frame[0],
            c: region.frame[1],
            slice: axes.clone().map(|axis| region.start[axis]..region.end[axis]).collect(),
            image: ArrayD::from_shape_vec(IxDyn(&region.dims()[axes.clone()]), whole.mask).map_err(|_| damaged())?,
            voxel_size: space.spatial_voxel_size(),
            origin: axes.map(|axis| origin[axis] + region.start[axis] as f64 * steps[axis]).collect(),
            unit: space.unit().map(str::to_owned),
            stored_intensity: self.intensity.map(stored),
        })
    }
}

impl Crops<'_> {
    /// Adds an object by its box. Fails if that does not fit in memory.
    pub fn add(&mut self, key: u64, tight: &Region) -> Result<()> {
        let Cropper { grid, margin, .. } = self.cropper;
        let region = pad(tight, margin, grid.shape);
        if self.cropper.bytes_of(&region) > self.spare / OPEN_PART {
            return Err(self.too_large(key, &region));
        }
        let tile = grid.number(region.frame, region.cells(grid.cell).start);
        self.boxes.push(Visit { tile, key, start: region.start, end: region.end }.row())
    }

    fn too_large(&self, key: u64, region: &Region) -> Error {
        let resources = self.scratch.resources;
        let label = self.cropper.label(key);
        let shape = text::join(&region.shape()[3 - self.cropper.labels.space().ndim()..], " x ");
        // What reading takes is a part of the memory, and so grows with it.
        let growth = (resources.usable() as f64 / self.spare as f64).min(4.0);
        let bytes = (OPEN_PART as f64 * self.cropper.bytes_of(region) as f64 * growth) as u64;
        let remedy = format!("leave such objects out, as with --where 'label != {label}'");
        resources.too_little(
            &format!("object {label}, with a box of {shape} voxels,"),
            bytes.max(resources.usable()),
            &remedy,
        )
    }

    /// Returns the number of objects.
    pub fn for_each(self, visit: &mut dyn FnMut(ObjectKey, Object) -> Result<()>) -> Result<u64> {
        let Self { cropper, scratch, boxes, tiles_at_once, spare } = self;
        let grid = cropper.grid;
        let mut boxes = boxes.into_rows()?;
        let count = boxes.len();
        let progress = scratch.monitor.stage("objects", Some(count));
        // The measuring has had room for every tile's runs.
        let limit = RunLimit::new(u64::MAX, 0, Runs::BYTES_PER_RUN);
        let mut open = FxHashMap::default();
        let mut use_tile = |VisitedTile { tile, visits }| {
            for at_tile in &visits {
                let Visit { key, .. } = *at_tile;
                let region = at_tile.region(&grid);
                let mut open_box = open.remove(&key).unwrap_or_else(|| cropper.open(region));
                open_box.paint(bits_of(cropper.dtype, key), &tile);
                if at_tile.next(&grid).is_some() {
                    open.insert(key, open_box);
                } else {
                    visit(ObjectKey { frame: region.frame, key }, cropper.object(key, &region, open_box.close())?)?;
                    progress.advance(1)?;
                }
            }
            progress.advance(0)
        };
        // One of the tiles is with the caller, and needs no reader.
        let readers = Resources::or_detected(Some((tiles_at_once - 1).max(1)), Some(scratch.resources.memory));
        let bytes_of = |region: &Region| cropper.bytes_of(region);
        // What the measuring has freed would otherwise stay with the caller's process.
        heap::release_unused();
        while boxes.len() > 0 {
            let waiting = RowWriter::new(scratch.file()?);
            let mut sweep = Sweep::new(grid, boxes.finder(1), boxes.len(), &bytes_of, spare / OPEN_PART, waiting);
            readers.map_in_order(&mut sweep, tiles_at_once, |visits| cropper.read(visits?, limit), &mut use_tile)?;
            boxes = sweep.waiting.finish()?;
        }
        Ok(count)
    }
}
