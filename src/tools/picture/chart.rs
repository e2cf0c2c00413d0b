//! A histogram as a chart, with thresholds marked.

use super::lettering::{Anchor, Lettering};
use super::numbers::ticks;
use super::{Colour, PALE_INK, Picture, Point, Rectangle};

const BAR_COLOUR: Colour = [176, 182, 190];
/// Okabe and Ito's, which the colour-blind can tell apart.
const MARK_COLOURS: [Colour; 5] = [[213, 94, 0], [0, 114, 178], [0, 158, 115], [204, 121, 167], [230, 159, 0]];

/// The colour of one of several thresholds.
pub(in crate::tools) fn mark_colour(number: usize) -> Colour {
    MARK_COLOURS[number % MARK_COLOURS.len()]
}

/// A threshold, with a line at each of its limits.
pub(in crate::tools) struct Mark {
    pub values: Vec<f64>,
    pub text: String,
    pub colour: Colour,
}

/// Counts are on a log scale, since rare values would not show otherwise.
pub(in crate::tools) struct Chart<'a> {
    /// Where each bin starts, and where the last ends.
    pub edges: &'a [f64],
    pub counts: &'a [u64],
    pub marks: Vec<Mark>,
}

impl Chart<'_> {
    /// Draws the bars, their axis and the marks' names, all within an area.
    pub fn draw(&self, picture: &mut Picture, area: Rectangle, lettering: Lettering) {
        let area = self.name_marks(picture, area, lettering);
        let bars = Rectangle { height: area.height - lettering.line * 3 / 2, ..area };
        let stroke = lettering.stroke();
        picture.fill(Rectangle { top: bars.bottom(), height: stroke, ..bars }, PALE_INK);
        let &[first, .., last] = self.edges else { return };
        if !(last - first).is_normal() {
            return;
        }
        let x_of = |value: f64| bars.left + ((value - first) / (last - first) * f64::from(bars.width)).round() as i32;

        let highest = self.counts.iter().max().map_or(0.0, |&count| libm::log1p(count as f64));
        for (edges, &count) in self.edges.windows(2).zip(self.counts) {
            let height = (libm::log1p(count as f64) / highest * f64::from(bars.height)).ceil() as i32;
            let left = x_of(edges[0]);
            let width = (x_of(edges[1]) - left).max(1);
            picture.fill(Rectangle { left, top: bars.bottom() - height, width, height }, BAR_COLOUR);
        }

        let numbers = lettering.smaller().coloured(PALE_INK).anchored(Anchor::Middle);
        let least_step = (last - first) * f64::from(4 * lettering.line) / f64::from(bars.width);
        for tick in ticks(first, last, least_step) {
            let x = x_of(tick.value);
            picture.fill(Rectangle { left: x, top: bars.bottom(), width: stroke, height: 5 * stroke }, PALE_INK);
            numbers.write(picture, &tick.text, Point { x, y: bars.bottom() + lettering.line });
        }
        for mark in &self.marks {
            for &value in mark.values.iter().filter(|value| (first..=last).contains(value)) {
                picture.fill(Rectangle { left: x_of(value) - stroke, width: 2 * stroke, ..bars }, mark.colour);
            }
        }
    }

    /// Writes the marks' names in lines at the top, and returns the area that is left.
    fn name_marks(&self, picture: &mut Picture, mut area: Rectangle, lettering: Lettering) -> Rectangle {
        let line_spacing = lettering.line * 5 / 4;
        let mut x = area.left;
        for mark in &self.marks {
            let width = lettering.width(&mark.text);
            if x > area.left && x + width > area.right() {
                area = area.below(line_spacing);
                x = area.left;
            }
            lettering.coloured(mark.colour).write(picture, &mark.text, Point { x, y: area.top + lettering.line / 2 });
            x += width + lettering.line;
        }
        if self.marks.is_empty() { area } else { area.below(lettering.line * 3 / 2) }
    }
}
