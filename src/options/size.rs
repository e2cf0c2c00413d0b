//! Keeping objects by their size.

use super::Setting;
use segtools_base::{Result, ensure, error};
use segtools_grid::{LengthUnit, Quantity, Space, units};
use segtools_macros::options;
use serde::{Deserialize, Serialize};

#[options]
#[command(next_help_heading = "Size filter")]
pub(crate) struct SizeOptions {
    /// Drop smaller objects. In voxels (`100`) or physical (`1e7nm3`, `0.5um3`, `20um2`).
    #[arg(long, value_name = "SIZE")]
    pub min_size: Option<Setting>,
    /// Drop larger objects.
    #[arg(long, value_name = "SIZE")]
    pub max_size: Option<Setting>,
}

/// The numbers of voxels that pass, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SizeRange {
    pub min: u64,
    pub max: u64,
}

impl SizeRange {
    pub const ALL: Self = Self { min: 0, max: u64::MAX };

    #[inline]
    pub fn contains(&self, voxels: u64) -> bool {
        (self.min <= voxels) & (voxels <= self.max)
    }
}

impl SizeOptions {
    pub fn range(&self, space: &Space) -> Result<SizeRange> {
        let parse = |flag, setting: &Option<Setting>| {
            let in_voxels =
                |Setting(text): &Setting| voxels(text, space).map_err(|cause| cause.about(format!("{flag} {text}")));
            setting.as_ref().map(in_voxels).transpose()
        };
        let min = parse("--min-size", &self.min_size)?;
        let max = parse("--max-size", &self.max_size)?;
        let is_ordered = min.zip(max).is_none_or(|(min, max)| min <= max * (1.0 + units::TOLERANCE));
        ensure!(is_ordered, Usage, "--min-size is more than --max-size, so no object would be left");
        // A whole number needs no tolerance, and above 10^9 would be moved by it.
        let widen = |limit: f64, by: f64| if limit.fract() == 0.0 { limit } else { limit * (1.0 + by) };
        Ok(SizeRange {
            min: min.map_or(0, |min| widen(min, -units::TOLERANCE).ceil() as u64),
            max: max.map_or(u64::MAX, |max| widen(max, units::TOLERANCE).floor() as u64),
        })
    }
}

fn voxels(text: &str, space: &Space) -> Result<f64> {
    let parsed = Quantity::parse(text).filter(|size| size.number >= 0.0);
    let Quantity { number, unit } =
        parsed.ok_or_else(|| error!(Usage, "this is not a size; write it as 100, 1e7nm3, 0.5um3 or 20um2"))?;
    let Some(LengthUnit { name: unit, power }) = unit else { return Ok(number) };
    // A single plane of a 3D image can be given an area too.
    let mut axes: Vec<_> = space.spatial().map(|(_, axis)| axis).collect();
    if let Some(flat) = axes.iter().position(|axis| axis.len == 1).filter(|_| power == 2 && axes.len() == 3) {
        axes.remove(flat);
    }
    let rank = space.ndim();
    ensure!(
        axes.len() == power as usize,
        Usage,
        "the input is {rank}D, so a size's unit is such as um{rank} or nm{rank}"
    );
    let edges = axes.iter().map(|axis| units::convert(axis.scale.abs(), axis.unit.as_deref()?, unit, 1));
    let voxel = edges.product::<Option<f64>>().ok_or_else(|| {
        error!(Usage, "the input's voxel size has no unit of length; pass --voxel-size and --unit, or a size in voxels")
    })?;
    Ok(number / voxel)
}
