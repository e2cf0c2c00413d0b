//! The part of an image that a command works on, and the user's corrections to its metadata.

use crate::image::name_axes;
use segtools_base::{Result, bail, ensure, error};
use segtools_grid::{Axis, AxisKind, Space, units};
use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::Range;

/// Where channels and z are among time, channel, z, y and x.
const CHANNEL_SLOT: usize = 1;
const Z_SLOT: usize = 2;

/// The options of the same names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Selection {
    pub level: usize,
    pub channel: Option<String>,
    pub roi: Option<String>,
    pub axes: Option<String>,
    pub voxel_size: Option<Vec<f64>>,
    pub unit: Option<String>,
}

impl Selection {
    /// Applies `--axes`, `--voxel-size` and `--unit`.
    ///
    /// # Errors
    /// If one of them does not suit the axes.
    pub fn correct(&self, axes: &mut [Axis]) -> Result<()> {
        if let Some(letters) = &self.axes {
            rename(axes, letters)?;
        }
        let mut spatial: Vec<_> = axes.iter_mut().filter(|axis| axis.kind == AxisKind::Space).collect();
        if let Some(spelling) = &self.unit {
            self.set_unit(&mut spatial, spelling)?;
        }
        if let Some(sizes) = &self.voxel_size {
            set_voxel_size(&mut spatial, sizes)?;
        }
        Ok(())
    }

    fn set_unit(&self, spatial: &mut [&mut Axis], spelling: &str) -> Result<()> {
        let unit = units::length_name(spelling)
            .ok_or_else(|| error!(Usage, "--unit {spelling} is not a unit of length; use nm, um, mm or m"))?;
        for axis in spatial {
            // With a new voxel size the unit describes that, and the origin stays where it was.
            if self.voxel_size.is_some()
                && let Some(old_unit) = &axis.unit
            {
                axis.origin = units::convert(axis.origin, old_unit, unit, 1).unwrap_or(axis.origin);
            }
            axis.unit = Some(unit.to_owned());
        }
        Ok(())
    }

    /// The range that `--channel` and `--roi` leave of time, channel, z, y and x.
    pub(crate) fn ranges(&self, space: &Space, channel_names: &[String]) -> Result<[Range<u64>; 5]> {
        let mut ranges: [Range<u64>; 5] = from_fn(|slot| 0..space.slot(slot).map_or(1, |axis| axis.len));
        if let Some(channel) = &self.channel {
            let index = find_channel(channel, ranges[CHANNEL_SLOT].end, channel_names)?;
            ranges[CHANNEL_SLOT] = index..index + 1;
        }
        if let Some(roi) = &self.roi {
            let parts: Vec<&str> = roi.split(',').collect();
            let parts = space.spatial_list("--roi", &parts, ":")?;
            for (axis, described) in space.spatial() {
                ranges[Z_SLOT + axis] = parse_range(parts[axis], described)?;
            }
        }
        Ok(ranges)
    }
}

/// Gives each axis the next of some letters. One whose kind changes loses its coordinates.
fn rename(axes: &mut [Axis], letters: &str) -> Result<()> {
    let names: Vec<char> = letters.to_lowercase().chars().filter(|&letter| letter != ',').collect();
    let is_valid = |axis: usize| "tczyx".contains(names[axis]) && !names[..axis].contains(&names[axis]);
    ensure!(
        names.len() == axes.len() && (0..names.len()).all(is_valid),
        Usage,
        "--axes {letters} must name each of the {} axes with its own letter of t, c, z, y and x",
        axes.len()
    );
    let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
    let renamed = name_axes(&shape, |axis| (Some(names[axis].to_string()), None));
    for (axis, renamed) in axes.iter_mut().zip(renamed) {
        if renamed.kind == axis.kind {
            axis.name = renamed.name;
        } else {
            *axis = renamed;
        }
    }
    Ok(())
}

fn set_voxel_size(spatial: &mut [&mut Axis], sizes: &[f64]) -> Result<()> {
    let count = spatial.len();
    ensure!(
        sizes.len() == count && sizes.iter().all(|size| size.is_finite() && *size > 0.0),
        Usage,
        "--voxel-size needs one positive number for each of the {count} spatial axes"
    );
    for (axis, &size) in spatial.iter_mut().zip(sizes) {
        axis.scale = size;
    }
    Ok(())
}

/// The channel that has an index, or else a name.
pub(crate) fn find_channel(wanted: &str, count: u64, names: &[String]) -> Result<u64> {
    if let Ok(index) = wanted.parse()
        && (0..count).contains(&index)
    {
        return Ok(index);
    }
    let named: Vec<u64> = (0..count).zip(names).filter(|(_, name)| *name == wanted).map(|(index, _)| index).collect();
    match named[..] {
        [index] => Ok(index),
        [] => {
            let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
            bail!(Usage, "there is no channel '{wanted}'; the channels are 0 to {}{names}", count.saturating_sub(1))
        }
        _ => bail!(Usage, "several channels are named '{wanted}'; give one of the indices {named:?}"),
    }
}

fn parse_range(text: &str, axis: &Axis) -> Result<Range<u64>> {
    let bound = |text: &str, default| match text.trim() {
        "" => Some(default),
        number => number.parse().ok(),
    };
    let range = text.split_once(':').and_then(|(start, end)| Some(bound(start, 0)?..bound(end, axis.len)?));
    let range = range.ok_or_else(|| error!(Usage, "--roi: '{text}' is not a range; write it as 0:100, 50: or :"))?;
    ensure!(
        range.start < range.end && range.end <= axis.len,
        Usage,
        "--roi: {text} is empty or out of range; axis {} has the range 0:{}",
        axis.name,
        axis.len
    );
    Ok(range)
}
