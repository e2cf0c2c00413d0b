//! `info --plot`: the channels' histograms as a picture, one below the other.

use super::histogram::ChannelHistogram;
use crate::tools::picture::Picture;
use embedded_graphics::mono_font::{MonoTextStyle, iso_8859_1::FONT_7X13};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::{DrawTarget, Drawable, OriginDimensions, Pixel, Point, RgbColor, Size};
use embedded_graphics::primitives::Rectangle;
use embedded_graphics::text::{Alignment, Text};
use std::convert::Infallible;

/// In pixels.
const MARGIN: i32 = 16;
const LINE_HEIGHT: i32 = 16;
const BARS_WIDTH: i32 = 768;
const BARS_HEIGHT: i32 = 180;
/// The bars, with a title and a legend above them and their range below.
const PANEL_HEIGHT: i32 = BARS_HEIGHT + 3 * LINE_HEIGHT + 2 * MARGIN;
const BAR_COLOUR: Rgb888 = Rgb888::new(150, 156, 165);
const THRESHOLD_COLOURS: [Rgb888; 3] = [Rgb888::new(0, 114, 178), Rgb888::new(213, 94, 0), Rgb888::new(0, 140, 100)];

pub(super) fn draw(histograms: &[ChannelHistogram]) -> Picture {
    let height = PANEL_HEIGHT as usize * histograms.len().max(1);
    let mut picture = Picture::white(height, (BARS_WIDTH + 2 * MARGIN) as usize);
    for (panel, histogram) in (0..).zip(histograms) {
        let Ok(()) = draw_panel(histogram, panel * PANEL_HEIGHT + MARGIN, &mut picture);
    }
    picture
}

fn draw_panel(histogram: &ChannelHistogram, top: i32, picture: &mut Picture) -> Result<(), Infallible> {
    let text = |text: &str, at: Point, colour: Rgb888, alignment: Alignment, picture: &mut Picture| {
        Text::with_alignment(text, at, MonoTextStyle::new(&FONT_7X13, colour), alignment).draw(picture).map(drop)
    };
    text(&histogram.title(), Point::new(MARGIN, top + MARGIN / 2), Rgb888::BLACK, Alignment::Left, picture)?;
    let bottom = top + 2 * LINE_HEIGHT + BARS_HEIGHT;
    let bar = |left: i32, right: i32, height: i32| {
        Rectangle::new(Point::new(MARGIN + left, bottom - height), Size::new((right - left) as u32, height as u32))
    };
    let heights = histogram.column_heights(BARS_WIDTH as usize);
    let edge = |bin: usize| (bin * BARS_WIDTH as usize / heights.len()) as i32;
    for (bin, height) in heights.iter().enumerate() {
        picture
            .fill_solid(&bar(edge(bin), edge(bin + 1), (height * f64::from(BARS_HEIGHT)).ceil() as i32), BAR_COLOUR)?;
    }
    let [least, greatest] = histogram.ends();
    text(&least, Point::new(MARGIN, bottom + LINE_HEIGHT), Rgb888::BLACK, Alignment::Left, picture)?;
    text(&greatest, Point::new(MARGIN + BARS_WIDTH, bottom + LINE_HEIGHT), Rgb888::BLACK, Alignment::Right, picture)?;

    for (place, (method, threshold)) in histogram.thresholds.iter().enumerate() {
        let (Some(threshold), [first, .., last]) = (threshold, &histogram.edges[..]) else { continue };
        let colour = THRESHOLD_COLOURS[place % THRESHOLD_COLOURS.len()];
        let share = (threshold.as_f64().unwrap_or(*first) - first) / (last - first);
        let x = (share * f64::from(BARS_WIDTH)) as i32;
        picture.fill_solid(&bar(x, x + 2, BARS_HEIGHT), colour)?;
        let at = Point::new(MARGIN + place as i32 * BARS_WIDTH / 3, top + MARGIN / 2 + LINE_HEIGHT);
        text(&format!("{method} {threshold}"), at, colour, Alignment::Left, picture)?;
    }
    Ok(())
}

impl OriginDimensions for Picture {
    fn size(&self) -> Size {
        Size::new(self.width as u32, self.height as u32)
    }
}

impl DrawTarget for Picture {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(&mut self, pixels: I) -> Result<(), Infallible> {
        for Pixel(Point { x, y }, colour) in pixels {
            if (0..self.width as i32).contains(&x) && (0..self.height as i32).contains(&y) {
                self.colours[y as usize * self.width + x as usize] = [colour.r(), colour.g(), colour.b()];
            }
        }
        Ok(())
    }
}
