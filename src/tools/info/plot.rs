//! `info --plot`: the channels' histograms as a picture, one below the other.

use super::histogram::ChannelHistogram;
use crate::tools::picture::chart::{Chart, Mark, mark_colour};
use crate::tools::picture::lettering::{Lettering, USUAL_LINE};
use crate::tools::picture::{Picture, Point, Rectangle};

/// In pixels.
const MARGIN: i32 = 24;
const CHART_WIDTH: i32 = 768;
const CHART_HEIGHT: i32 = 230;
const TITLE_HEIGHT: i32 = 24;
const PANEL_HEIGHT: i32 = TITLE_HEIGHT + CHART_HEIGHT + MARGIN;

pub(super) fn draw(histograms: &[ChannelHistogram]) -> Picture {
    let height = MARGIN as usize + PANEL_HEIGHT as usize * histograms.len();
    let mut picture = Picture::white(height, (CHART_WIDTH + 2 * MARGIN) as usize);
    let lettering = Lettering::new(USUAL_LINE);
    for (panel, histogram) in (0..).zip(histograms) {
        let top = MARGIN + panel * PANEL_HEIGHT;
        lettering.write(&mut picture, &histogram.title(), Point { x: MARGIN, y: top + USUAL_LINE / 2 });
        let chart = Chart { edges: &histogram.edges, counts: &histogram.counts, marks: marks(histogram) };
        let area = Rectangle { left: MARGIN, top: top + TITLE_HEIGHT, width: CHART_WIDTH, height: CHART_HEIGHT };
        chart.draw(&mut picture, area, lettering);
    }
    picture
}

fn marks(histogram: &ChannelHistogram) -> Vec<Mark> {
    let mut marks = Vec::new();
    for (number, (method, threshold)) in histogram.thresholds.iter().enumerate() {
        if let Some(threshold) = threshold
            && let Some(value) = threshold.as_f64()
        {
            marks.push(Mark {
                values: vec![value],
                text: format!("{method} {threshold}"),
                colour: mark_colour(number),
            });
        }
    }
    marks
}
