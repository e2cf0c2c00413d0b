//! A second volume as runs, at the first's voxels. It is 0 where it does not reach.

use super::Locality;
use super::aligned::{Overlay, OverlaySpec};
use super::cast::{Cast, IDS_OF_FLOATS};
use super::rebuild::{Named, Part, Rebuilder};
use super::runs::{RunLimit, RunReader, RunSource, SharedRuns};
use segtools_base::Result;
use segtools_blockwise::Needs;
use segtools_grid::{DataType, Grid, Index, Region, Runs, Space, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::scan::{Rule, append_runs};
use segtools_volume::{Aligned, SampleBuffers};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const NAME: &str = "second_labels";

/// One thread's buffers for reading one second volume.
#[derive(Default)]
pub(crate) struct OverlayScanner {
    samples: SampleBuffers,
    found: Runs,
}

impl OverlayScanner {
    /// Replaces `runs` by where the volume is not 0.
    pub fn read_nonzero(&mut self, overlay: &Overlay, region: &Region, limit: RunLimit, runs: &mut Runs) -> Result<()> {
        self.read(&overlay.aligned, Rule::Binary(Foreground::nonzero(overlay.volume().dtype())), region, limit, runs)
    }

    /// Replaces `runs` by the volume's, with the bits of their values. Fails if those are floats that are no ids.
    pub fn read_ids(&mut self, overlay: &Overlay, region: &Region, limit: RunLimit, runs: &mut Runs) -> Result<()> {
        self.read(&overlay.aligned, Rule::Values, region, limit, runs)
    }

    fn read(&mut self, second: &Aligned, rule: Rule, region: &Region, limit: RunLimit, runs: &mut Runs) -> Result<()> {
        let covered = second.covered(region);
        if covered.voxels() == 0 {
            runs.reset_empty(region.dims());
            return Ok(());
        }
        let voxels = second.read(&covered, None, &mut self.samples)?;
        if let Rule::Values = rule {
            check_ids(second, voxels, &covered)?;
        }
        runs.reset(covered.dims());
        if !append_runs(voxels, rule, runs, limit.runs(), Instructions::Best) {
            return Err(limit.exceeded(region, 2 * limit.runs() as u64));
        }
        if covered != *region {
            std::mem::swap(runs, &mut self.found);
            place(&self.found, &covered, region, runs);
        }
        Ok(())
    }
}

/// Fails if a second volume's voxels over a box are floats that are no ids.
fn check_ids(second: &Aligned, voxels: Voxels, covered: &Region) -> Result<()> {
    let Some(cast) = Cast::to_ids(&second.volume) else { return Ok(()) };
    let index = |axis: usize, within: usize| second.maps[axis].nearest(covered.start[axis] + within as u64) as u64;
    cast.apply(voxels, (&second.volume.space, second.frame(covered.frame, None)), index, &mut |_| {})
}

/// Replaces `placed` by the runs of a region, from those `found` in its `covered` part.
fn place(found: &Runs, covered: &Region, region: &Region, placed: &mut Runs) {
    placed.reset(region.dims());
    for [z, y, _] in region.with(2, 0, 1).positions() {
        let covers = |axis: usize, index: u64| (covered.start[axis]..covered.end[axis]).contains(&index);
        if covers(0, z) && covers(1, y) {
            let row = found.row((z - covered.start[0]) as usize, (y - covered.start[1]) as usize);
            let x = covered.offset_in(region)[2] as u32;
            found.slice(row).for_each(|(start, end, value)| placed.push(x + start, x + end, value));
        }
        placed.end_row();
    }
}

#[derive(Serialize, Deserialize)]
struct SecondLabelsSpec {
    second: OverlaySpec,
    space: Space,
}

/// A second volume's ids.
pub(crate) struct SecondLabels<'a> {
    pub overlay: Arc<Overlay<'a>>,
    /// The first volume's.
    pub space: Space,
}

impl SecondLabels<'_> {
    pub fn part() -> Part {
        Part::runs(NAME, rebuild)
    }

    /// The type of the runs' values.
    pub fn dtype(&self) -> DataType {
        Some(self.overlay.volume().dtype()).filter(|dtype| !dtype.is_float()).unwrap_or(IDS_OF_FLOATS)
    }
}

fn rebuild(spec: SecondLabelsSpec, rebuilder: &Rebuilder) -> Result<SharedRuns<'static>> {
    Ok(Arc::new(SecondLabels { overlay: Overlay::rebuild(&spec.second, rebuilder)?, space: spec.space }))
}

impl RunSource for SecondLabels<'_> {
    fn spec(&self) -> Named {
        Named::new(NAME, &SecondLabelsSpec { second: self.overlay.spec.clone(), space: self.space.clone() })
    }

    fn space(&self) -> &Space {
        &self.space
    }

    fn locality(&self) -> Locality {
        self.overlay.locality()
    }

    fn needs(&self, cell: Index) -> Needs {
        self.overlay.needs(cell)
    }

    fn reader(&self, _: Index, limit: RunLimit) -> RunReader<'_> {
        let limit = limit.with_more_per_run(Runs::BYTES_PER_RUN);
        let stored = self.overlay.volume().dtype();
        let mut scanner = OverlayScanner::default();
        Box::new(move |region, runs| {
            scanner.read_ids(&self.overlay, region, limit, runs)?;
            if stored.is_float() {
                runs.map_values(|bits| IDS_OF_FLOATS.float_bits(stored.float(bits)));
            }
            Ok(())
        })
    }

    fn stamp(&self, region: &Region) -> Result<u64> {
        self.overlay.aligned.stamp(region, None)
    }

    fn occupied(&self, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
        occupied(&self.overlay, grid, most)
    }
}

/// The cells of a grid over the first volume where a second one may not be 0, as [`RunSource::occupied`] gives them.
pub(super) fn occupied(overlay: &Overlay, grid: &Grid, most: usize) -> Result<Option<Vec<u64>>> {
    let volume = overlay.volume();
    let has_same_voxels = overlay.aligned.is_same_grid() && volume.space.frames() == grid.frames;
    if has_same_voxels && volume.layout.fill == 0 { volume.stored_cells(grid, most) } else { Ok(None) }
}
