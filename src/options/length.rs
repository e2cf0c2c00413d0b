//! Lengths: physical, such as `30nm`, or as a bare number a count of voxels along every axis.

use super::Setting;
use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, Index, Quantity, Space, units};
use segtools_macros::options;
use std::array::from_fn;

#[options]
pub(crate) struct RadiusOptions {
    /// The ball's radius: physical (`30nm`) or in voxels (`2`), for all axes or for each (`0,2,2`).
    #[arg(long, value_name = "LENGTH", required = true, allow_hyphen_values = true)]
    pub radius: Option<Setting>,
}

/// Reads one length, or one for each spatial axis, as voxels along z, y and x. It is 0 along the z of a 2D image.
pub(crate) fn voxels_along_axes(flag: &str, text: &str, space: &Space) -> Result<[f64; 3]> {
    let mut lengths: Vec<&str> = text.split(',').collect();
    if lengths.len() == 1 {
        lengths = vec![text; space.ndim()];
    }
    let lengths = space.spatial_list(flag, &lengths, "")?;
    let mut voxels = [0.0; 3];
    for (place, axis) in space.spatial() {
        voxels[place] = in_voxels(lengths[place], axis).map_err(|cause| cause.about(format!("{flag} {text}")))?;
    }
    Ok(voxels)
}

/// The same as the most whole voxels that lie within the length.
pub(crate) fn whole_voxels_within(flag: &str, text: &str, space: &Space) -> Result<Index> {
    let voxels = voxels_along_axes(flag, text, space)?;
    Ok(from_fn(|axis| ((voxels[axis] * (1.0 + units::TOLERANCE)) as u64).min(space.shape()[axis])))
}

/// Reads one length in the space's unit. A bare number counts the finest voxels.
pub(crate) fn length_in_unit(flag: &str, text: &str, space: &Space) -> Result<f64> {
    let finest = space.spatial().map(|(place, _)| space.voxel_size()[place]).fold(f64::INFINITY, f64::min);
    let length = parse(text).and_then(|length| match length.unit {
        Some(unit) => convert(length.number, unit.name, space.unit()),
        None => Ok(length.number * finest),
    });
    length.map_err(|cause| cause.about(format!("{flag} {text}")))
}

fn in_voxels(text: &str, axis: &Axis) -> Result<f64> {
    let length = parse(text)?;
    let Some(unit) = length.unit else { return Ok(length.number) };
    Ok(convert(length.number, unit.name, axis.unit.as_deref())? / axis.scale.abs())
}

fn parse(text: &str) -> Result<Quantity> {
    let length = Quantity::parse(text).filter(|length| length.unit.as_ref().is_none_or(|unit| unit.power == 1));
    let length = length.ok_or_else(|| error!(Usage, "this is not a length; write it as 16nm, or as 2 for voxels"))?;
    ensure!(length.number >= 0.0, Usage, "a length cannot be negative; give 0 or more");
    Ok(length)
}

fn convert(number: f64, from: &str, to: Option<&str>) -> Result<f64> {
    to.and_then(|to| units::convert(number, from, to, 1)).ok_or_else(|| {
        error!(
            Usage,
            "the input's voxel size has no unit of length; pass --voxel-size and --unit, or a number of voxels"
        )
    })
}
