//! A stored volume, or one in memory, as a source of voxels.

use super::Locality;
use super::voxels::{BoxedReader, InputSpec, LayerVisitor, Reading, VoxelReader, VoxelSource, VoxelSpec};
use crate::input::{Arrays, Input, NO_ARRAYS, Place};
use segtools_base::{Result, error};
use segtools_blockwise::{Monitor, Needs, Resources};
use segtools_grid::{DataType, Grid, Region, Space, Voxels};
use segtools_volume::image::Image;
use segtools_volume::store::Access;
use segtools_volume::{Host, ReadBuffers, Selection, Volume};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

/// The most memory that shared chunks take, however much there is.
const MOST_SHARED_BYTES: u64 = 2 << 30;
/// Up to this much of the memory is not shared out between volumes.
const FOR_TASKS_FIRST: u64 = 48 << 20;
/// A stage's first volume may share one part in this many of the memory between threads.
const MEMORY_PART: u64 = 4;

/// Lets threads share the chunks that several blocks need, in one part in so many of the memory.
pub(crate) fn share_memory(volume: &mut Volume, resources: Resources, part: u64) {
    // Where memory is short, tasks need it more: what does not stay in memory can be rechunked.
    let spare = resources.usable() - (resources.usable() / 2).min(FOR_TASKS_FIRST);
    volume.share_memory((spare / part).min(MOST_SHARED_BYTES));
}

/// Lets a volume be rechunked in a folder where that spares decoding it again and again.
pub(crate) fn allow_rechunking(volume: &Volume, folder: &Path, monitor: &Monitor) {
    let host =
        VolumeHost { name: volume.name(), folder: folder.to_owned(), monitor: monitor.clone(), noted: Once::new() };
    volume.allow_rechunking(host);
}

struct VolumeHost {
    name: String,
    folder: PathBuf,
    monitor: Monitor,
    noted: Once,
}

impl Host for VolumeHost {
    fn scratch_folder(&self) -> &Path {
        &self.folder
    }

    fn rechunking(&self) {
        let name = &self.name;
        let note = format!(
            "rechunking {name} through a temporary file, since the chunks that blocks share do not fit in memory"
        );
        self.noted.call_once(|| self.monitor.note(&note));
    }

    fn keep_for_stage(&self, shared: Arc<dyn Send + Sync>) {
        self.monitor.keep_for_stage(shared);
    }
}

/// An opened input, and what another process needs to open the same.
pub(crate) struct InputVolume<'a> {
    pub volume: Volume<'a>,
    pub spec: InputSpec,
}

impl<'a> InputVolume<'a> {
    /// Opens a part of what a path stands for.
    pub fn open(path: &Path, arrays: &'a Arrays, selection: &Selection, access: &Access) -> Result<Self> {
        let mut location = None;
        let volume = match arrays.find(path) {
            Some(Input(Place::Memory { bytes, dtype, geometry })) => {
                Volume::in_memory(bytes, *dtype, (**geometry).clone(), selection)?
            }
            Some(Input(Place::LentArray { array, geometry })) => Volume::lent(array, (**geometry).clone(), selection)?,
            _ => {
                let node = arrays.node(path, access)?;
                location = (!node.is_lent()).then(|| node.to_string());
                Volume::new(Image::open_selected(&node, selection)?, selection)?
            }
        };
        let spec = InputSpec { path: location, selection: volume.selection().clone(), access: access.clone() };
        Ok(Self { volume, spec })
    }

    pub fn reopen(spec: &InputSpec) -> Result<Self> {
        let in_memory = || error!(Usage, "workers cannot read an array in memory; save it as Zarr");
        Self::open(spec.path.as_ref().ok_or_else(in_memory)?.as_ref(), &NO_ARRAYS, &spec.selection, &spec.access)
    }

    pub fn into_source(self, resources: Resources) -> VolumeSource<'a> {
        VolumeSource::new(self.volume, VoxelSpec::Input(self.spec), resources)
    }
}

pub(crate) struct VolumeSource<'a> {
    pub volume: Volume<'a>,
    spec: VoxelSpec,
}

impl<'a> VolumeSource<'a> {
    pub(super) fn new(mut volume: Volume<'a>, spec: VoxelSpec, resources: Resources) -> Self {
        share_memory(&mut volume, resources, MEMORY_PART);
        Self { volume, spec }
    }
}

impl VoxelSource for VolumeSource<'_> {
    fn spec(&self) -> VoxelSpec {
        self.spec.clone()
    }

    fn space(&self) -> &Space {
        &self.volume.space
    }

    fn dtype(&self) -> DataType {
        self.volume.dtype()
    }

    fn locality(&self) -> Locality {
        Locality {
            frames: self.volume.frames_in_chunk(),
            shared_units: self.volume.shared_chunks(),
            ..Locality::of_units(self.volume.read_unit())
        }
    }

    fn needs(&self, reading: Reading) -> Needs {
        let has_halo = reading.halo != [0; 3];
        let per_task = match reading.in_layers && !has_halo {
            true => self.volume.layer_memory(reading.cell),
            false => self.volume.decode_memory() + reading.bytes(self.space(), self.dtype()),
        };
        let shared = match !has_halo && self.volume.is_aligned(reading.cell) {
            true => self.volume.shared_memory_if_aligned(reading.cell),
            false => self.volume.shared_memory(),
        };
        Needs { per_task, shared, is_slow: self.volume.is_slow() }
    }

    fn reader(&self, reading: Reading) -> BoxedReader<'_> {
        Box::new(VolumeReader { volume: &self.volume, reading, buffers: ReadBuffers::default() })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.volume.stamp(region)
    }

    fn fill(&self) -> u64 {
        self.volume.layout.fill
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        self.volume.stored_cells(grid, most)
    }

    fn is_known_blank(&self, region: &Region) -> bool {
        self.volume.is_known_blank(region)
    }
}

struct VolumeReader<'a> {
    volume: &'a Volume<'a>,
    reading: Reading,
    buffers: ReadBuffers,
}

impl VoxelReader for VolumeReader<'_> {
    fn read(&mut self, region: &Region) -> Result<Voxels<'_>> {
        self.volume.read_padded(region, self.reading.cell, self.reading.halo, &mut self.buffers)
    }

    fn read_layers(&mut self, region: &Region, visit: &mut LayerVisitor) -> Result<()> {
        self.volume.layers(region).try_for_each(|layer| visit(&layer, self.read(&layer)?))
    }
}
