//! Second volumes, such as masks and intensity images, laid over a first.

use super::Locality;
use super::rebuild::Rebuilder;
use super::shapes::voxels;
use super::volume::{InputVolume, share_memory};
use super::voxels::InputSpec;
use segtools_base::encoding::mix;
use segtools_base::{Result, error};
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{DataType, Index, Region, Voxels};
use segtools_volume::{Align, Aligned, Lattice, Placement, SampleBuffers, Volume};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// How a second volume lies over the first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Alignment {
    pub first: Placement,
    pub align: Align,
    /// Whether each channel goes with the same one of the first. Otherwise the reader picks them.
    pub match_channels: bool,
    /// It may share one part in this many of the memory between threads.
    pub memory_part: u64,
}

impl Alignment {
    /// For the only second volume of a stage, whose channels match the first's. `align` is the option.
    pub fn new(first: &Placement, align: Option<&str>) -> Result<Self> {
        let name = align.unwrap_or("physical");
        let align = serde_json::from_value(name.into());
        let align = align.map_err(|_| error!(Usage, "--align is physical or extent, not {name}"))?;
        Ok(Self { first: first.clone(), align, match_channels: true, memory_part: 4 })
    }

    /// The same for one of `count` second volumes.
    pub fn one_of(self, count: usize) -> Self {
        Self { memory_part: self.memory_part * count as u64, ..self }
    }

    /// The same for a volume with channels of its own.
    pub fn with_own_channels(self) -> Self {
        Self { match_channels: false, ..self }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OverlaySpec {
    pub source: InputSpec,
    #[serde(flatten)]
    pub alignment: Alignment,
    /// The grid that it is read by, if that is not the first's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    lattice: Option<Lattice>,
}

/// A second volume that is read by the first's boxes.
pub(crate) struct Overlay<'a> {
    pub spec: OverlaySpec,
    pub aligned: Aligned<'a>,
}

impl<'a> Overlay<'a> {
    pub fn new(input: InputVolume<'a>, alignment: Alignment, resources: Resources) -> Result<Self> {
        let InputVolume { mut volume, spec: source } = input;
        share_memory(&mut volume, resources, alignment.memory_part);
        let aligned = Aligned::new(volume, &alignment.first, alignment.align, alignment.match_channels)?;
        Ok(Self { spec: OverlaySpec { source, alignment, lattice: None }, aligned })
    }

    pub fn rebuild(spec: &OverlaySpec, rebuilder: &Rebuilder) -> Result<Arc<Self>> {
        let input = InputVolume::reopen(&spec.source)?;
        let overlay = Self::new(input, spec.alignment.clone(), rebuilder.assignment.resources)?;
        rebuilder.allow_rechunking(overlay.volume());
        Ok(match &spec.lattice {
            Some(lattice) => overlay.on(lattice),
            None => Arc::new(overlay),
        })
    }

    /// The same volume, read by the boxes of a lattice over the first.
    pub fn on(&self, lattice: &Lattice) -> Arc<Self> {
        let spec = OverlaySpec { lattice: Some(lattice.clone()), ..self.spec.clone() };
        Arc::new(Self { spec, aligned: self.aligned.on(lattice) })
    }

    pub fn volume(&self) -> &Volume<'a> {
        &self.aligned.volume
    }

    /// What reading it over blocks of this shape takes.
    pub fn needs(&self, block: Index) -> Needs {
        let volume = self.volume();
        let per_task = volume.decode_memory() + block.iter().product::<u64>() * volume.dtype().size() as u64;
        let shared = match self.aligned.reads_whole_chunks(block) {
            true => volume.shared_memory_if_aligned(block),
            false => volume.shared_memory(),
        };
        Needs { per_task, shared, is_slow: volume.is_slow() }
    }

    /// How its data lies together under the boxes that it is read by.
    pub fn locality(&self) -> Locality {
        let unit = self.volume().read_unit();
        let [times, channels] = self.volume().frames_in_chunk();
        let frames = [times, if self.spec.alignment.match_channels { channels } else { 1 }];
        Locality { frames, ..Locality::of_units(unit) }.sharing(unit, &self.aligned.maps)
    }
}

/// An intensity image, and the channels of it that are measured.
#[derive(Clone)]
pub(crate) struct Intensity<'a> {
    pub overlay: Arc<Overlay<'a>>,
    pub channels: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct IntensitySpec {
    pub image: OverlaySpec,
    pub channels: Vec<u64>,
}

impl Intensity<'_> {
    pub fn spec(&self) -> IntensitySpec {
        IntensitySpec { image: self.overlay.spec.clone(), channels: self.channels.clone() }
    }

    pub fn rebuild(spec: &IntensitySpec, rebuilder: &Rebuilder) -> Result<Self> {
        Ok(Self { overlay: Overlay::rebuild(&spec.image, rebuilder)?, channels: spec.channels.clone() })
    }

    /// The bytes of a voxel in all the channels.
    pub fn bytes_per_voxel(&self) -> u64 {
        (self.channels.len() * self.overlay.volume().dtype().size()) as u64
    }

    /// What [`Self::read_all`] takes for blocks of this shape.
    pub fn needs_of_all(&self, block: Index) -> Needs {
        self.overlay.needs(block) + Needs { per_task: voxels(block) * self.bytes_per_voxel(), ..Needs::default() }
    }

    /// Replaces `boxes` by every channel over the part of a block that the image covers.
    pub fn read_all(&self, block: &Region, samples: &mut SampleBuffers, boxes: &mut ChannelBoxes) -> Result<()> {
        let region = self.overlay.aligned.covered(block);
        let dtype = self.overlay.volume().dtype();
        boxes.covered = Some(CoveredBox { region, dtype }).filter(|_| region.voxels() > 0);
        boxes.channels.resize(self.channels.len(), Vec::new());
        for (bytes, &channel) in boxes.channels.iter_mut().zip(&self.channels).filter(|_| region.voxels() > 0) {
            bytes.resize(region.voxels() as usize * dtype.size(), 0);
            self.overlay.aligned.read(&region, Some(channel), samples)?.copy_into(bytes, region.dims(), [0; 3]);
        }
        Ok(())
    }

    /// Adds to a stamp what changes when the channels' data behind a box does.
    pub fn stamp(&self, region: &Region, stamp: u64) -> Result<u64> {
        let add = |stamp, &channel| Ok(mix([stamp, self.overlay.aligned.stamp(region, Some(channel))?]));
        self.channels.iter().try_fold(stamp, add)
    }
}

/// An intensity image's channels over one block.
#[derive(Default)]
pub(crate) struct ChannelBoxes {
    covered: Option<CoveredBox>,
    channels: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
struct CoveredBox {
    region: Region,
    dtype: DataType,
}

/// The part of a box that an image covers.
pub(crate) struct CoveredPart {
    pub region: Region,
    /// Where that starts in each channel's voxels.
    pub offset: [usize; 3],
}

impl ChannelBoxes {
    pub fn count(&self) -> usize {
        self.channels.len()
    }

    #[inline]
    pub fn part_of(&self, region: &Region) -> Option<CoveredPart> {
        let covered = self.covered?.region;
        let region = region.intersect(&covered);
        (region.voxels() > 0).then(|| CoveredPart { region, offset: region.offset_in(&covered) })
    }

    /// The voxels of the channel at a place among the chosen ones.
    #[inline]
    pub fn channel(&self, place: usize) -> Voxels<'_> {
        let Some(CoveredBox { region, dtype }) = self.covered else {
            return Voxels::packed(&[], DataType::Uint8, [0; 3]);
        };
        Voxels::packed(&self.channels[place], dtype, region.dims())
    }
}
