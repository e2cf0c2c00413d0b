//! ImageJ's description: lines of `name=value`.

use super::letters::{self, LetteredAxis, UNNAMED};
use super::{Length, Stack, Subject, VoxelSize};
use crate::geometry::{Doubt, unit_name};
use crate::tiff::axis::{self, Dimension};
use segtools_base::Result;
use std::cmp::Reverse;

/// The values of `cf`, the function that calibrates the pixels' values.
const STRAIGHT_LINE: f64 = 0.0;
const NO_FUNCTION: f64 = 20.0;
/// What ImageJ adds to a signed 16-bit value to store it.
const SIGNED_OFFSET: f64 = 32768.0;
/// ImageJ itself states a spacing for true channels too, so only more than these raise a doubt.
const MOST_USUAL_CHANNELS: u64 = 4;

/// The stack, if this is such a description.
pub(super) fn parse(text: &str, subject: &Subject) -> Result<Option<Stack>> {
    if !text.starts_with("ImageJ=") && !text.starts_with("SCIFIO=") {
        return Ok(None);
    }
    let settings = Settings { text };
    let samples = subject.first_page()?.plane_shape()?.samples;
    let axes = settings.axes(samples, subject.page_count());
    let mut stack = letters::stack(&axes, (samples > 1).then_some(Dimension::Channel), subject)?;
    stack.voxel_size = settings.voxel_size(subject)?;
    stack.may_be_truncated = true;
    // Unless it is told otherwise, tifffile saves the planes of a stack as ImageJ's channels.
    let channels = axis::len_along(&stack.axes, Dimension::Channel).unwrap_or(1);
    let are_all_channels = channels > MOST_USUAL_CHANNELS && channels == axis::count(&stack.axes);
    if are_all_channels && stack.voxel_size.z.is_some() {
        stack.doubts.push(Doubt::PlanesAreChannels);
    }
    stack.warnings.extend(settings.calibration().map(|calibration| format!("{} {calibration}", subject.file.node)));
    Ok(Some(stack))
}

struct Settings<'a> {
    text: &'a str,
}

impl Settings<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        let value = self.text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='))?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.parse().ok()
    }

    fn count(&self, name: &str) -> u64 {
        self.get(name).and_then(|count| count.parse().ok()).unwrap_or(1).max(1)
    }

    /// The unit that a setting such as `zunit` gives, or else the common one.
    fn unit(&self, name: &str) -> Option<String> {
        let spelling = self.get(name).or(self.get("unit")).filter(|spelling| !spelling.starts_with("pixel"))?;
        // tifffile escapes once more what its user has escaped already.
        unit_name(&unescape(&unescape(spelling)))
    }

    fn axes(&self, samples: u64, page_count: u64) -> Vec<LetteredAxis> {
        let [frames, slices, channels] = ["frames", "slices", "channels"].map(|name| self.count(name));
        if [frames, slices, channels] == [1; 3] {
            return vec![LetteredAxis { letter: UNNAMED, len: self.count("images") }];
        }
        // Bio-Formats counts a pixel's samples as channels, though they share a page.
        let has_a_page_for_each = page_count == frames.saturating_mul(slices).saturating_mul(channels);
        let paged_channels = if channels == samples && !has_a_page_for_each { 1 } else { channels };
        let mut axes = vec![
            LetteredAxis { letter: 'T', len: frames },
            LetteredAxis { letter: 'Z', len: slices },
            LetteredAxis { letter: 'C', len: paged_channels },
        ];
        if let Some(fastest_first) = self.get("order").map(str::to_uppercase).filter(|order| order != "DEFAULT") {
            axes.sort_by_key(|axis| Reverse(fastest_first.find(axis.letter)));
        }
        axes
    }

    fn voxel_size(&self, subject: &Subject) -> Result<VoxelSize> {
        let spacing = self.number("spacing").map(f64::abs);
        // ImageJ leaves out a spacing of 1. That says something only where z has a unit of its own.
        let spacing = spacing.or(self.get("zunit").map(|_| 1.0));
        let z = spacing.and_then(|spacing| Length::stated(spacing, self.unit("zunit")));

        // Bio-Formats names no unit here, and Micro-Manager only that of the spacing. Both use the tag's,
        // and so ImageJ reads them.
        let pixel = subject.first_page()?.pixel_size()?;
        if pixel.micrometres_in_unit.is_some() && matches!(self.get("unit"), None | Some("um")) {
            return Ok(VoxelSize { z, ..subject.tagged_size()? });
        }
        // A resolution of 1 without a unit is what writers put where there is none.
        let is_default = self.unit("unit").is_none() && pixel.y == Some(1.0) && pixel.x == Some(1.0);
        let length = |size: Option<f64>, unit| Length::stated(size.filter(|_| !is_default)?, self.unit(unit));
        Ok(VoxelSize { z, y: length(pixel.y, "yunit"), x: length(pixel.x, "unit") })
    }

    /// How the values that ImageJ shows differ from those stored, if they do, as the rest of a sentence.
    fn calibration(&self) -> Option<String> {
        let function = self.number("cf").filter(|&function| function != NO_FUNCTION)?;
        let line = self.number("c0").zip(self.number("c1")).filter(|_| function == STRAIGHT_LINE);
        let difference = match line {
            Some((0.0, 1.0)) => return None,
            Some((offset, 1.0)) if offset == -SIGNED_OFFSET => {
                format!("is ImageJ's signed 16-bit, which stores each value plus {SIGNED_OFFSET}")
            }
            Some((offset, slope)) => format!("is calibrated, so that ImageJ shows {offset} + {slope} * value"),
            None => format!("is calibrated by ImageJ's function number {function}"),
        };
        Some(format!("{difference}; the stored values are used, for thresholds, ids and intensities alike"))
    }
}

/// Undoes Java's escapes such as `\u00B5`, and Python's such as `\xb5`.
fn unescape(text: &str) -> String {
    let mut parts = text.split('\\');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let escaped = |mark: char, digits: usize| {
            let (code, rest) = part.strip_prefix(mark)?.split_at_checked(digits)?;
            Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))
        };
        let (letter, rest) = escaped('u', 4).or(escaped('x', 2)).unwrap_or(('\\', part));
        plain.push(letter);
        plain.push_str(rest);
    }
    plain
}
