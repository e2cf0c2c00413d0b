//! Keeping objects by their size.

use super::Setting;
use crate::{Label, Merge};
use clap::Args;
use derive_setters::Setters;
use segtools_base::{Result, ensure, error};
use segtools_grid::{Space, units};
use serde::{Deserialize, Serialize};

/// Sizes this close to a limit, relatively, count as equal to it.
const TOLERANCE: f64 = 1e-9;

#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
#[command(next_help_heading = "Size filter")]
#[setters(strip_option, into)]
#[setters(generate_delegates(ty = "Label", field = "size"), generate_delegates(ty = "Merge", field = "size"))]
#[setters(generate_delegates(ty = "crate::Filter", field = "size"))]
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
    pub(crate) fn range(&self, space: &Space) -> Result<SizeRange> {
        let parse = |flag, setting: &Option<Setting>| {
            let in_voxels =
                |Setting(text): &Setting| voxels(text, space).map_err(|cause| cause.about(format!("{flag} {text}")));
            setting.as_ref().map(in_voxels).transpose()
        };
        let (min, max) = (parse("--min-size", &self.min_size)?, parse("--max-size", &self.max_size)?);
        let is_ordered = min.zip(max).is_none_or(|(min, max)| min <= max * (1.0 + TOLERANCE));
        ensure!(is_ordered, Usage, "--min-size is more than --max-size, so no object would be left");
        // A whole number needs no tolerance, and above 10^9 would be moved by it.
        let widen = |limit: f64, by: f64| if limit.fract() == 0.0 { limit } else { limit * (1.0 + by) };
        Ok(SizeRange {
            min: min.map_or(0, |min| widen(min, -TOLERANCE).ceil() as u64),
            max: max.map_or(u64::MAX, |max| widen(max, TOLERANCE).floor() as u64),
        })
    }
}

/// Splits text such as `0.5um3` into the number and, if it has them, the unit of length and its power.
pub(crate) fn split_unit(text: &str) -> Option<(f64, Option<(&'static str, i32)>)> {
    let text = text.trim();
    let prefixes = (1..=text.len()).rev().filter(|&len| text.is_char_boundary(len));
    let (number, unit) =
        prefixes.filter_map(|len| Some((text[..len].parse::<f64>().ok()?, text[len..].trim()))).next()?;
    let (name, power) = match unit.trim_end_matches(['2', '²', '3', '³']) {
        "" if unit.is_empty() => return number.is_finite().then_some((number, None)),
        name => (name.trim_end_matches('^'), &unit[name.len()..]),
    };
    let power = [("", 1), ("2", 2), ("²", 2), ("3", 3), ("³", 3)].into_iter().find(|known| known.0 == power)?.1;
    number.is_finite().then_some((number, Some((units::length_name(name)?, power))))
}

fn voxels(text: &str, space: &Space) -> Result<f64> {
    let parsed = split_unit(text).filter(|(number, _)| *number >= 0.0);
    let (number, unit) =
        parsed.ok_or_else(|| error!(Usage, "this is not a size; write it as 100, 1e7nm3, 0.5um3 or 20um2"))?;
    let Some((unit, power)) = unit else { return Ok(number) };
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
    let edges = axes.iter().map(|axis| units::convert(axis.scale, axis.unit.as_deref()?, unit, 1));
    let voxel = edges.product::<Option<f64>>().ok_or_else(|| {
        error!(Usage, "the input's voxel size has no unit of length; pass --voxel-size and --unit, or a size in voxels")
    })?;
    Ok(number / voxel)
}
