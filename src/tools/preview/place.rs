//! `--at`: the voxel that the slices go through.

use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, Index, Quantity, units};
use segtools_volume::Volume;

/// Reads a place in the whole array, and returns its voxel in the selected part.
pub(super) fn parse(text: &str, volume: &Volume) -> Result<Index> {
    let parts = Vec::from_iter(text.split(',').map(str::trim));
    let parts = volume.space.spatial_list("--at", &parts, "")?;
    let mut place = [0; 3];
    for (axis, described) in volume.uncropped.spatial() {
        let part = parts[axis];
        let index = nearest_index(part, described)?;
        let first = volume.offset[axis + 2];
        let last = first + volume.space.shape()[axis] - 1;
        let what = if first == 0 && last + 1 == described.len { "the volume" } else { "--roi" };
        ensure!(
            (first as f64..=last as f64).contains(&index),
            Usage,
            "--at: {} = {part} is outside {what}; pass an index from {first} to {last}",
            described.name
        );
        place[axis] = (index as u64).clamp(first, last) - first;
    }
    Ok(place)
}

fn nearest_index(text: &str, axis: &Axis) -> Result<f64> {
    let position = Quantity::parse(text).filter(|position| position.unit.as_ref().is_none_or(|unit| unit.power == 1));
    let position = position.ok_or_else(|| {
        error!(Usage, "--at: '{text}' is not a position; write an index such as 120, or a coordinate such as 1.5um")
    })?;
    let Some(unit) = position.unit else { return Ok(position.number.round()) };
    let coordinate = axis.unit.as_deref().and_then(|own| units::convert(position.number, unit.name, own, 1));
    let coordinate = coordinate.ok_or_else(|| {
        error!(Usage, "--at {text}: the input has no unit of length; pass an index, or --voxel-size and --unit")
    })?;
    Ok(((coordinate - axis.origin) / axis.scale).round())
}
