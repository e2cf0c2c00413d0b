//! The part of an image that a command works on, and the user's corrections to its metadata.

use crate::image::name_axes;
use segtools_base::{Result, bail, ensure, error};
use segtools_grid::{Axis, AxisKind, Space, units};
use serde::{Deserialize, Serialize};
use std::ops::Range;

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
        if let Some(text) = &self.axes {
            let names: Vec<String> =
                text.to_lowercase().chars().filter(|letter| *letter != ',').map(String::from).collect();
            let is_valid = |(place, name): (usize, &String)| "tczyx".contains(name) && !names[..place].contains(name);
            ensure!(
                names.len() == axes.len() && names.iter().enumerate().all(is_valid),
                Usage,
                "--axes {text} must name each of the {} axes with its own letter of t, c, z, y and x",
                axes.len()
            );
            let shape: Vec<u64> = axes.iter().map(|axis| axis.len).collect();
            for (axis, named) in axes.iter_mut().zip(name_axes(&shape, |axis| (Some(names[axis].clone()), None))) {
                *axis = if named.kind == axis.kind { Axis { name: named.name, ..axis.clone() } } else { named };
            }
        }
        let mut spatial: Vec<_> = axes.iter_mut().filter(|axis| axis.kind == AxisKind::Space).collect();
        if let Some(spelling) = &self.unit {
            let unit = units::length_name(spelling)
                .ok_or_else(|| error!(Usage, "--unit {spelling} is not a unit of length; use nm, um, mm or m"))?;
            for axis in &mut spatial {
                // With a new voxel size the unit describes that, and the origin stays where it was.
                if let (Some(old), Some(_)) = (&axis.unit, &self.voxel_size) {
                    axis.origin = units::convert(axis.origin, old, unit, 1).unwrap_or(axis.origin);
                }
                axis.unit = Some(unit.to_owned());
            }
        }
        if let Some(sizes) = &self.voxel_size {
            let count = spatial.len();
            ensure!(
                sizes.len() == count && sizes.iter().all(|size| size.is_finite() && *size > 0.0),
                Usage,
                "--voxel-size needs one positive number for each of the {count} spatial axes"
            );
            spatial.iter_mut().zip(sizes).for_each(|(axis, size)| axis.scale = *size);
        }
        Ok(())
    }

    /// The range that `--channel` and `--roi` leave of time, channel, z, y and x.
    pub(crate) fn ranges(&self, space: &Space, channel_names: &[String]) -> Result<[Range<u64>; 5]> {
        let mut ranges = [0, 1, 2, 3, 4].map(|slot| 0..space.slot(slot).map_or(1, |axis| axis.len));
        if let Some(channel) = &self.channel {
            let index = find_channel(channel, ranges[1].end, channel_names)?;
            ranges[1] = index..index + 1;
        }
        if let Some(roi) = &self.roi {
            let parts: Vec<&str> = roi.split(',').collect();
            let parts = space.spatial_list("--roi", &parts, ":")?;
            for (axis, described) in space.spatial() {
                ranges[axis + 2] = parse_range(parts[axis], described)?;
            }
        }
        Ok(ranges)
    }
}

/// The channel that has an index, or else a name.
pub(crate) fn find_channel(wanted: &str, count: u64, names: &[String]) -> Result<u64> {
    let named: Vec<u64> = (0..count).zip(names).filter(|(_, name)| *name == wanted).map(|(index, _)| index).collect();
    match (wanted.parse::<u64>().ok().filter(|&index| index < count), &named[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        (None, []) => {
            let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
            bail!(Usage, "there is no channel '{wanted}'; the channels are 0 to {}{names}", count.saturating_sub(1))
        }
        _ => bail!(Usage, "several channels are named '{wanted}'; give one of the indices {named:?}"),
    }
}

fn parse_range(text: &str, axis: &Axis) -> Result<Range<u64>> {
    let bound = |text: &str, missing| if text.trim().is_empty() { Some(missing) } else { text.trim().parse().ok() };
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
