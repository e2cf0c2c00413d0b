//! A volume as a source of runs.

use super::mask::{self, Mask, MaskBuffers, MaskSpec};
use super::{RunLimit, RunReader, RunSource, RunSpec};
use crate::input::Source;
use crate::options::Threshold;
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Needs, Resources};
use segtools_grid::{Grid, Index, Region, Runs, Space};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::scan::{Rule, append_runs};
use segtools_volume::{ReadBuffers, Volume};
use serde::{Deserialize, Serialize};

/// The most memory that shared chunks take, however much there is.
const MOST_SHARED_BYTES: u64 = 2 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScanSpec {
    pub source: Source,
    pub threshold: Threshold,
    /// Whether runs keep their values. Otherwise all foreground is 1.
    pub keep_values: bool,
    pub masks: Vec<MaskSpec>,
}

pub(crate) struct Scan<'a> {
    spec: ScanSpec,
    pub volume: Volume<'a>,
    foreground: Foreground,
    masks: Vec<Mask<'a>>,
    shared_bytes: u64,
}

/// Lets threads share the chunks that several blocks need. Returns the memory that this may take.
pub(crate) fn share_chunks(volume: &mut Volume, resources: Resources, part: u64) -> u64 {
    volume.share_chunks((resources.usable() / part).min(MOST_SHARED_BYTES))
}

impl<'a> Scan<'a> {
    pub fn new(spec: ScanSpec, mut volume: Volume<'a>, masks: Vec<Mask<'a>>, resources: Resources) -> Self {
        let shared_bytes = share_chunks(&mut volume, resources, 4);
        Self { foreground: spec.threshold.foreground(volume.dtype()), spec, volume, masks, shared_bytes }
    }

    /// A volume's non-zero values, as they are.
    pub fn labels(source: Source, volume: Volume<'a>, resources: Resources) -> Self {
        Self::new(
            ScanSpec { source, threshold: Threshold::default(), keep_values: true, masks: Vec::new() },
            volume,
            Vec::new(),
            resources,
        )
    }

    pub fn source(&self) -> &Source {
        &self.spec.source
    }

    fn read(&self, region: &Region, limit: RunLimit, buffers: &mut ReadBuffers, runs: &mut Runs) -> Result<()> {
        let dtype = self.volume.dtype();
        let rule = if self.spec.keep_values { Rule::Values } else { Rule::Binary(self.foreground) };
        runs.reset(region.dims());
        for layer in self.volume.layers(region) {
            if !append_runs(self.volume.read(&layer, buffers)?, rule, runs, limit.runs(), Instructions::Best) {
                let rows_read = runs.rows.len() as u64 - 1;
                return Err(limit.exceeded(region, runs.len() as u64 * runs.row_count() as u64 / rows_read));
            }
        }
        if self.spec.keep_values && (dtype.is_float() || !self.spec.threshold.is_unset()) {
            runs.map_values(
                |value| if self.foreground.contains(value) && dtype.float(value) != 0.0 { value } else { 0 },
            );
        }
        Ok(())
    }
}

impl RunSource for Scan<'_> {
    fn spec(&self) -> RunSpec {
        RunSpec::Scan(Box::new(self.spec.clone()))
    }

    fn space(&self) -> &Space {
        &self.volume.space
    }

    fn read_unit(&self) -> Index {
        self.volume.read_unit()
    }

    fn needs(&self, shape: Index) -> Needs {
        let shared = if self.volume.is_aligned(shape) { 0 } else { self.shared_bytes };
        let own = Needs { per_task: self.volume.layer_memory(shape), shared, is_slow: self.volume.is_slow() };
        self.masks.iter().fold(own, |needs, mask| needs + mask.second.needs(shape))
    }

    fn reader(&self, limit: RunLimit) -> RunReader<'_> {
        let mut buffers = ReadBuffers::default();
        if self.masks.is_empty() {
            return Box::new(move |region, runs| self.read(region, limit, &mut buffers, runs));
        }
        let (limit, mut masking) = (limit.with_more_per_run(mask::BYTES_PER_RUN), MaskBuffers::default());
        Box::new(move |region, runs| {
            masking.read(&self.masks, region, limit)?;
            // What the masks rule out is not read.
            runs.reset_empty(region.dims());
            if !masking.allowed.is_empty() {
                self.read(region, limit, &mut buffers, runs)?;
                masking.apply(runs);
            }
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.masks.iter().try_fold(self.volume.stamp(region)?, |stamp, mask| {
            Ok(mix([stamp, mask.second.aligned.stamp(region, None)?]))
        })
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        let fill = self.volume.layout.fill;
        let is_background = !self.foreground.contains(fill) || self.spec.keep_values && fill == 0;
        if is_background { self.volume.stored_cells(grid, most) } else { Ok(None) }
    }

    fn frames_in_chunk(&self) -> [u64; 2] {
        self.volume.frames_in_chunk()
    }
}
