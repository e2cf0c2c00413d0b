//! What Fiji's N5 exporter keeps of an ImageJ hyperstack.

use crate::geometry::{Geometry, Spacing};
use crate::json;
use serde_json::Value;

/// One of a hyperstack's axes, and the attributes that describe it.
struct Keys {
    name: &'static str,
    count: &'static str,
    step: &'static str,
    origin: &'static str,
}

/// In the array's order.
const STACKED: [Keys; 3] = [
    Keys { name: "t", count: "numFrames", step: "", origin: "" },
    Keys { name: "z", count: "numSlices", step: "pixelDepth", origin: "zOrigin" },
    Keys { name: "c", count: "numChannels", step: "", origin: "" },
];
const PLANE: [Keys; 2] = [
    Keys { name: "y", count: "", step: "pixelHeight", origin: "yOrigin" },
    Keys { name: "x", count: "", step: "pixelWidth", origin: "xOrigin" },
];

pub(super) fn read(attributes: &Value, geometry: &mut Geometry) {
    if STACKED.iter().any(|keys| !attributes[keys.count].is_null()) {
        name_axes(attributes, geometry);
    }
    if geometry.convention.is_some() || attributes["pixelWidth"].is_null() {
        return;
    }
    let unit = json::text(&attributes["pixelUnit"]).filter(|unit| !unit.starts_with("pixel"));
    let spacing = |keys: &Keys| {
        let step = json::stated_number(&attributes[keys.step]);
        // ImageJ's origin is the pixel at which the coordinate is 0.
        let origin = json::stated_number(&attributes[keys.origin]).map(|pixel| 0.0 - pixel * step.unwrap_or(1.0));
        Spacing { step, origin, unit: unit.clone() }
    };
    geometry.set_z(spacing(&STACKED[1]));
    for (axis, keys) in geometry.axes.iter_mut().rev().zip(PLANE.iter().rev()) {
        axis.spacing = spacing(keys);
    }
    geometry.faults.coordinates = Some("its pixel size or origin is not a number".to_owned());
    geometry.convention = Some("ImageJ's calibration".to_owned());
}

fn name_axes(attributes: &Value, geometry: &mut Geometry) {
    let count = |keys: &Keys| attributes[keys.count].as_u64().unwrap_or(1);
    let shape = geometry.shape();
    // Axes of length 1 are usually left out.
    let has_all = shape.len() == STACKED.len() + PLANE.len();
    let stacked = Vec::from_iter(STACKED.iter().filter(|keys| has_all || count(keys) > 1));
    let is_as_stated = stacked.iter().zip(&shape).all(|(keys, &len)| count(keys) == len);
    let names = stacked.into_iter().chain(&PLANE).map(|keys| Some(keys.name.to_owned()));
    if !(is_as_stated && geometry.set_names(names.collect())) {
        geometry.faults.axes = Some("its numFrames, numSlices and numChannels do not suit its shape".to_owned());
    }
}
