//! Antialiased text, in a font that is built in so that a picture is the same on every machine.

use super::{Colour, INK, Picture, Point, blend};
use ab_glyph::{Font, FontRef, Glyph, ScaleFont, point};
use std::sync::LazyLock;

static FONT: LazyLock<FontRef> =
    LazyLock::new(|| FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid"));

/// The height of a line in a picture of the usual size, in pixels.
pub(in crate::tools) const USUAL_LINE: i32 = 16;

/// Which part of a text is at the point that it is written at.
#[derive(Clone, Copy)]
pub(in crate::tools) enum Anchor {
    Start,
    Middle,
    End,
}

/// How text is written.
#[derive(Clone, Copy)]
pub(in crate::tools) struct Lettering {
    /// The height of a line, in pixels. Margins are measured in it too, so that they grow with the text.
    pub line: i32,
    colour: Colour,
    anchor: Anchor,
    runs_upward: bool,
}

impl Lettering {
    pub fn new(line: i32) -> Self {
        Self { line, colour: INK, anchor: Anchor::Start, runs_upward: false }
    }

    pub fn coloured(self, colour: Colour) -> Self {
        Self { colour, ..self }
    }

    pub fn anchored(self, anchor: Anchor) -> Self {
        Self { anchor, ..self }
    }

    pub fn upward(self) -> Self {
        Self { runs_upward: true, ..self }
    }

    /// For the numbers on an axis.
    pub fn smaller(self) -> Self {
        Self { line: self.line * 7 / 8, ..self }
    }

    /// The width of a thin line that goes with this text.
    pub fn stroke(&self) -> i32 {
        ((self.line + USUAL_LINE / 2) / USUAL_LINE).max(1)
    }

    pub fn width(&self, text: &str) -> i32 {
        let font = FONT.as_scaled(self.line as f32);
        let end = |last: &Glyph| last.position.x + font.h_advance(last.id);
        self.glyphs(text).last().map_or(0.0, end).ceil() as i32
    }

    /// Writes one line, so that `at` is halfway up its digits.
    pub fn write(&self, picture: &mut Picture, text: &str, at: Point) {
        let start = match self.anchor {
            Anchor::Start => 0,
            Anchor::Middle => -self.width(text) / 2,
            Anchor::End => -self.width(text),
        };
        let baseline = self.line * 5 / 16;
        for outline in self.glyphs(text).into_iter().filter_map(|glyph| FONT.outline_glyph(glyph)) {
            let corner = outline.px_bounds().min;
            outline.draw(|column, row, coverage| {
                let along = start + corner.x as i32 + column as i32;
                let down = baseline + corner.y as i32 + row as i32;
                let pixel = match self.runs_upward {
                    true => Point { x: at.x + down, y: at.y - along },
                    false => Point { x: at.x + along, y: at.y + down },
                };
                if let Some(pixel) = picture.pixel(pixel) {
                    *pixel = blend(*pixel, self.colour, coverage.min(1.0));
                }
            });
        }
    }

    /// One after another, along a baseline at 0.
    fn glyphs(&self, text: &str) -> Vec<Glyph> {
        let font = FONT.as_scaled(self.line as f32);
        let mut glyphs: Vec<Glyph> = Vec::new();
        for character in text.chars() {
            let mut glyph = font.scaled_glyph(character);
            if let Some(last) = glyphs.last() {
                glyph.position = point(last.position.x + font.h_advance(last.id) + font.kern(last.id, glyph.id), 0.0);
            }
            glyphs.push(glyph);
        }
        glyphs
    }
}
