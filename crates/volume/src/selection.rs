//! The part of an image that a command works on, and the user's corrections to its metadata.

use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, Space};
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
    // The specs that name stages in work folders hold this struct, so a later field must not show unless it is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Vec<f64>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coordinates: Option<String>,
    /// Whether what cannot be read of the geometry has its default, for a use that does not depend on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignores_faults: bool,
}

impl Selection {
    /// A whole level, whatever its geometry.
    pub fn any_level(level: usize) -> Self {
        Self { level, ignores_faults: true, ..Self::default() }
    }

    /// The range that a channel and `--roi` leave of time, channel, z, y and x.
    pub(crate) fn ranges(&self, space: &Space, channel: Option<u64>) -> Result<[Range<u64>; 5]> {
        let mut ranges: [Range<u64>; 5] = from_fn(|slot| 0..space.slot(slot).map_or(1, |axis| axis.len));
        if let Some(index) = channel {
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
