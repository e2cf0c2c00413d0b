//! ImageJ's description: lines of `name=value`.

use super::{Length, MICROMETRES_IN_CENTIMETRE, Stack, VoxelSize};
use crate::image::ome::unit_name;
use crate::tiff::axis::{Dimension, StackAxis};
use crate::tiff::page::{PixelSize, PlaneShape};
use std::cmp::Reverse;

pub(super) fn parse(text: &str, pixel: PixelSize, plane: PlaneShape) -> Stack {
    let settings = Settings { text };
    Stack {
        axes: settings.axes(plane),
        voxel_size: settings.voxel_size(pixel),
        may_be_truncated: true,
        ..Stack::default()
    }
}

struct Settings<'a> {
    text: &'a str,
}

impl Settings<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))
    }

    fn count(&self, name: &str) -> u64 {
        self.get(name).and_then(|count| count.trim().parse().ok()).unwrap_or(1).max(1)
    }

    /// The unit that a setting such as `zunit` gives, or else the common one.
    fn unit(&self, name: &str) -> Option<String> {
        let spelling = self.get(name).or(self.get("unit"))?;
        if spelling.starts_with("pixel") {
            return None;
        }
        unit_name(&spelling.replace("\\u00B5", "µ"))
    }

    fn axes(&self, plane: PlaneShape) -> Vec<StackAxis> {
        let channels = if plane.samples > 1 { 1 } else { self.count("channels") };
        let mut axes = vec![
            StackAxis::new(Dimension::Time, self.count("frames")),
            StackAxis::new(Dimension::Z, self.count("slices")),
            StackAxis::new(Dimension::Channel, channels),
        ];
        if axes.iter().all(|axis| axis.len == 1) {
            return vec![StackAxis::new(Dimension::Z, self.count("images"))];
        }
        if let Some(fastest_first) = self.get("order") {
            axes.sort_by_key(|axis| Reverse(fastest_first.find(axis.dimension.letter())));
        }
        axes
    }

    fn voxel_size(&self, pixel: PixelSize) -> VoxelSize {
        // Micro-Manager gives the resolution in the tag's unit, and only the spacing in the description's.
        let is_micro_manager = pixel.is_in_centimetres && self.get("unit") == Some("um");
        let factor = if is_micro_manager { MICROMETRES_IN_CENTIMETRE } else { 1.0 };
        let z_unit = self.unit("zunit");
        let spacing = self.get("spacing").and_then(|spacing| spacing.trim().parse().ok()).map(f64::abs);
        // ImageJ leaves out a spacing of one unit.
        let spacing = spacing.or(z_unit.is_some().then_some(1.0));
        VoxelSize {
            z: spacing.map(|value| Length { value, unit: z_unit }),
            y: pixel.y.map(|size| Length { value: size * factor, unit: self.unit("yunit") }),
            x: pixel.x.map(|size| Length { value: size * factor, unit: self.unit("unit") }),
        }
    }
}
