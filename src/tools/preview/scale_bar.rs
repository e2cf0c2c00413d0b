//! The scale bar's length, and the unit that the picture gives lengths in.

use super::view::View;
use crate::tools::picture::numbers::{round_down, spell};
use segtools_grid::{Space, units};

/// The bar takes at most this share of the view's longest side.
const LONGEST_SHARE: f64 = 0.25;
/// From the longest.
const METRIC_UNITS: [&str; 7] = ["km", "m", "mm", "µm", "nm", "pm", "fm"];

pub(super) struct ScaleBar {
    pub pixels: i32,
    /// Such as `500 nm`.
    pub text: String,
}

impl ScaleBar {
    pub fn of(view: &View, space: &Space) -> Self {
        let unit = ShownUnit::of(view, space);
        let length = round_down(longest_bar(view) / unit.length);
        let pixels = (length * unit.length / view.pixel_size).round() as i32;
        Self { pixels, text: format!("{} {}", spell(length, length), unit.name) }
    }
}

/// In the input's unit.
fn longest_bar(view: &View) -> f64 {
    LONGEST_SHARE * view.most_pixels_along_an_axis() as f64 * view.pixel_size
}

/// The unit that suits the size of the view.
pub(super) struct ShownUnit {
    pub name: String,
    /// In the input's unit.
    pub length: f64,
}

impl ShownUnit {
    pub fn of(view: &View, space: &Space) -> Self {
        let Some(own) = space.unit() else { return Self::voxel(view, space) };
        // Those who measure in ångströms expect to see them.
        if units::length_name(own) == Some("angstrom") && (1.0..1000.0).contains(&longest_bar(view)) {
            return Self { name: "Å".to_owned(), length: 1.0 };
        }
        let metric = METRIC_UNITS.into_iter().filter_map(|name| {
            let length = units::convert(1.0, name, own, 1)?;
            Some(Self { name: name.to_owned(), length })
        });
        let mut short_enough = metric.filter(|unit| unit.length <= longest_bar(view) * (1.0 + units::TOLERANCE));
        short_enough.next().unwrap_or_else(|| Self { name: own.to_owned(), length: 1.0 })
    }

    fn voxel(view: &View, space: &Space) -> Self {
        let last_axis = view.drawn_axes().last().unwrap_or_default();
        let length = space.voxel_size()[last_axis];
        let is_isotropic = view.drawn_axes().all(|axis| space.voxel_size()[axis] == length);
        let noun = if round_down(longest_bar(view) / length) == 1.0 { "voxel" } else { "voxels" };
        let name = match space.slot(last_axis + 2) {
            Some(axis) if !is_isotropic => format!("{noun} along {}", axis.name),
            _ => noun.to_owned(),
        };
        Self { name, length }
    }
}
