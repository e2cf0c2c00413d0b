//! The colour of each pixel of a slice.

use super::slices::Slice;
use super::values::Contrast;
use crate::tools::picture::{BLACK, Colour, WHITE, blend};
use segtools_base::encoding::mix;
use segtools_kernels::foreground::Foreground;

/// How much of an image an object hides.
const OPACITY_OVER_IMAGE: f32 = 0.6;
/// How much of their colour the others keep beside a chosen object.
const STRENGTH_OF_OTHERS: f32 = 0.4;

/// What is drawn in colour.
#[derive(Clone, Copy)]
pub(super) enum Objects {
    None,
    Labels { chosen: Option<i128> },
    Foreground { foreground: Foreground, colour: Colour },
}

/// What is drawn in grey.
pub(super) struct Backdrop<'a> {
    pub slice: &'a Slice,
    pub contrast: Contrast,
}

pub(super) struct Painting<'a> {
    /// The input's.
    pub slice: &'a Slice,
    pub objects: Objects,
    pub backdrop: Option<Backdrop<'a>>,
    pub is_filled: bool,
    /// The width of an object's edge, in pixels. It lies inside the object, so that two that touch both show.
    pub edge_width: usize,
}

impl Painting<'_> {
    pub fn colour(&self, row: usize, column: usize) -> Colour {
        let grey = self.grey(row, column).unwrap_or(BLACK);
        let id = self.id(row, column);
        if id == 0 {
            return grey;
        }
        let is_edge = self.is_edge(row, column, id);
        let opacity = match (is_edge, self.is_filled, &self.backdrop) {
            (true, _, _) | (false, true, None) => 1.0,
            (false, true, Some(_)) => OPACITY_OVER_IMAGE,
            (false, false, _) => 0.0,
        };
        match self.objects {
            Objects::Foreground { colour, .. } => blend(grey, colour, opacity),
            Objects::Labels { chosen: Some(chosen) } if id == chosen && is_edge => WHITE,
            Objects::Labels { chosen: Some(chosen) } if id != chosen => {
                blend(grey, label_colour(id), opacity * STRENGTH_OF_OTHERS)
            }
            Objects::Labels { .. } | Objects::None => blend(grey, label_colour(id), opacity),
        }
    }

    fn grey(&self, row: usize, column: usize) -> Option<Colour> {
        let Backdrop { slice, contrast } = self.backdrop.as_ref()?;
        Some(contrast.grey(slice.dtype.float(slice.bits(row, column)?)))
    }

    /// 0 is the background, and a foreground is 1.
    fn id(&self, row: usize, column: usize) -> i128 {
        self.slice.bits(row, column).map_or(0, |bits| match self.objects {
            Objects::None => 0,
            Objects::Labels { .. } => self.slice.dtype.integer(bits),
            Objects::Foreground { foreground, .. } => foreground.contains(bits).into(),
        })
    }

    /// The slice's own border is no edge, since the object may go on beyond it.
    fn is_edge(&self, row: usize, column: usize, id: i128) -> bool {
        let near = |at: usize, len: usize| at.saturating_sub(self.edge_width)..len.min(at + self.edge_width + 1);
        near(row, self.slice.height()).any(|other| self.id(other, column) != id)
            || near(column, self.slice.width()).any(|other| self.id(row, other) != id)
    }
}

/// A bright colour that follows from the id alone.
pub(super) fn label_colour(id: i128) -> Colour {
    let [hue, saturation, brightness, ..] = mix([id as u64]).to_le_bytes().map(|byte| f64::from(byte) / 255.0);
    let saturation = 0.5 + 0.4 * saturation;
    let brightness = 195.0 + 60.0 * brightness;
    [5.0, 3.0, 1.0].map(|offset| {
        let sector = (offset + 6.0 * hue) % 6.0;
        (brightness * (1.0 - saturation * sector.min(4.0 - sector).clamp(0.0, 1.0))) as u8
    })
}
