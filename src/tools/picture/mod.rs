//! A picture in memory, and the PNG file that it goes to.

pub(super) mod chart;
pub(super) mod lettering;
pub(super) mod numbers;

use crate::job::Setup;
use crate::job::output::Output;
use segtools_base::{Result, ensure, error};
use std::path::Path;

/// Red, green and blue.
pub(super) type Colour = [u8; 3];

pub(super) const BLACK: Colour = [0; 3];
pub(super) const WHITE: Colour = [255; 3];
/// For what matters most of the text.
pub(super) const INK: Colour = [25; 3];
/// For axes and remarks.
pub(super) const PALE_INK: Colour = [95; 3];

/// One colour seen through another.
pub(super) fn blend(below: Colour, above: Colour, opacity: f32) -> Colour {
    let mixed = |channel: usize| f32::from(below[channel]) * (1.0 - opacity) + f32::from(above[channel]) * opacity;
    std::array::from_fn(|channel| (mixed(channel) + 0.5) as u8)
}

/// In pixels, from the top left corner.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: i32,
    pub y: i32,
}

/// In pixels.
#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub left: i32,
    pub top: i32,
    pub width: i32,
    pub height: i32,
}

impl Rectangle {
    /// The first column beyond it.
    pub fn right(&self) -> i32 {
        self.left + self.width
    }

    /// The first row below it.
    pub fn bottom(&self) -> i32 {
        self.top + self.height
    }

    /// The same with a margin all around.
    pub fn grown(self, margin: i32) -> Self {
        let Self { left, top, width, height } = self;
        Self { left: left - margin, top: top - margin, width: width + 2 * margin, height: height + 2 * margin }
    }

    /// What is left without some rows at the top.
    pub fn below(self, rows: i32) -> Self {
        Self { top: self.top + rows, height: self.height - rows, ..self }
    }
}

pub(super) struct Picture {
    pub height: usize,
    pub width: usize,
    /// Row by row.
    colours: Vec<Colour>,
}

impl Picture {
    pub fn white(height: usize, width: usize) -> Self {
        Self { height, width, colours: vec![WHITE; height * width] }
    }

    /// `None` outside the picture.
    pub fn pixel(&mut self, Point { x, y }: Point) -> Option<&mut Colour> {
        let is_inside = (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y);
        is_inside.then(|| &mut self.colours[y as usize * self.width + x as usize])
    }

    /// Gives each pixel of an area the colour for its row and column in that.
    pub fn paint(&mut self, area: Rectangle, colour_at: impl Fn(usize, usize) -> Colour) {
        for (row, y) in (area.top..area.bottom()).enumerate() {
            for (column, x) in (area.left..area.right()).enumerate() {
                if let Some(pixel) = self.pixel(Point { x, y }) {
                    *pixel = colour_at(row, column);
                }
            }
        }
    }

    pub fn fill(&mut self, area: Rectangle, colour: Colour) {
        self.paint(area, |_, _| colour);
    }

    /// Names the file, once the inputs are open. Fails if it may not be written.
    pub fn plan(path: &Path, overwrite: bool, setup: &mut Setup) -> Result<Output> {
        let is_png = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("png"));
        ensure!(is_png, Usage, "{} must end in .png", path.display());
        let output = Output::file(path, overwrite, &setup.settings.access())?;
        setup.add_output(&output);
        setup.check_outputs()?;
        output.check_free(false)?;
        Ok(output)
    }

    pub fn write(&self, output: &Output) -> Result<()> {
        let png = self.to_png().map_err(|cause| error!(Io, "cannot encode {}: {cause}", output.location()))?;
        output.node().map_or(Ok(()), |node| node.write(&png).map(drop))
    }

    fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        // Most rows are much like the one above, and trying every filter on each is slow.
        encoder.set_filter(png::Filter::Up);
        encoder.write_header()?.write_image_data(self.colours.as_flattened())?;
        Ok(png)
    }
}
