//! Lengths: physical, such as `30nm`, or as a bare number a count of voxels along every axis.

use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, Quantity, Space, units};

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

fn in_voxels(text: &str, axis: &Axis) -> Result<f64> {
    let length = Quantity::parse(text).filter(|length| length.unit.as_ref().is_none_or(|unit| unit.power == 1));
    let length = length.ok_or_else(|| error!(Usage, "this is not a length; write it as 16nm, or as 2 for voxels"))?;
    ensure!(length.number >= 0.0, Usage, "a length cannot be negative; give 0 or more");
    let Some(unit) = length.unit else { return Ok(length.number) };
    let converted = axis.unit.as_deref().and_then(|own| units::convert(length.number, unit.name, own, 1));
    let converted = converted.ok_or_else(|| {
        error!(
            Usage,
            "the input's voxel size has no unit of length; pass --voxel-size and --unit, or a number of voxels"
        )
    })?;
    Ok(converted / axis.scale.abs())
}
