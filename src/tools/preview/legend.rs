//! What explains the colours: a key for labels, or a histogram for an image.

use super::painting::label_colour;
use super::slices::Slice;
use super::thresholds::Trial;
use super::values::Values;
use crate::tools::picture::chart::{Chart, Mark, mark_colour};
use crate::tools::picture::lettering::Lettering;
use crate::tools::picture::{PALE_INK, Picture, Point, Rectangle};
use rustc_hash::FxHashMap;
use segtools_base::text::{count, plural};
use std::cmp::Reverse;

/// Beyond so many ids, the key stops counting new ones.
const MOST_COUNTED: usize = 50_000;
pub(super) const MOST_BYTES: u64 = MOST_COUNTED as u64 * 100;
/// A longer list is of no use, since the colours grow alike.
const MOST_LISTED: usize = 40;

/// Lists the ids that take the most pixels, after the chosen one.
pub(super) fn draw_key(
    picture: &mut Picture,
    area: Rectangle,
    lettering: Lettering,
    slices: &[Slice],
    chosen: Option<i128>,
) {
    let mut ids = ids_by_area(slices);
    let number = match ids.len() {
        MOST_COUNTED => format!("At least {} objects", count(MOST_COUNTED as u64)),
        all => plural(all as u64, "object"),
    };
    let heading = format!("{number} in {}", these(slices));
    ids.sort_by_key(|&id| Some(id) != chosen);

    let line = lettering.line;
    let row_height = line * 11 / 8;
    let widest = ids.iter().take(MOST_LISTED).map(|id| lettering.width(&id.to_string())).max().unwrap_or_default();
    let column_width = widest + line * 5 / 2;
    let columns = (area.width / column_width).max(1);
    let rows = (area.height - heading_height(lettering)) / row_height;
    let listed = ids.len().min(MOST_LISTED).min((rows * columns) as usize);
    let remark = match chosen {
        Some(id) => format!("Object {id} has a white edge"),
        None if listed < ids.len() => format!("Ids of the {listed} largest"),
        None if listed > 0 => "Ids, from the largest".to_owned(),
        None => String::new(),
    };
    let area = draw_heading(picture, area, lettering, &heading, &remark);
    for (number, &id) in (0..).zip(&ids[..listed]) {
        let left = area.left + number % columns * column_width;
        let top = area.top + number / columns * row_height;
        picture.fill(Rectangle { left, top, width: line, height: line }, label_colour(id));
        lettering.write(picture, &id.to_string(), Point { x: left + line * 11 / 8, y: top + line / 2 });
    }
}

fn ids_by_area(slices: &[Slice]) -> Vec<i128> {
    let mut areas: FxHashMap<i128, u64> = FxHashMap::default();
    for slice in slices {
        for id in slice.all_bits().filter(|&bits| bits != 0).map(|bits| slice.dtype.integer(bits)) {
            if areas.len() < MOST_COUNTED || areas.contains_key(&id) {
                *areas.entry(id).or_default() += 1;
            }
        }
    }
    let mut ids = Vec::from_iter(areas.keys().copied());
    ids.sort_by_key(|id| (Reverse(areas[id]), *id));
    ids
}

pub(super) fn draw_histogram(
    picture: &mut Picture,
    area: Rectangle,
    lettering: Lettering,
    slices: &[Slice],
    trials: &[Trial],
) {
    let heading = format!("Values in {}", these(slices));
    let area = draw_heading(picture, area, lettering, &heading, "Counts on a log scale");
    let mut marks = Vec::new();
    for (number, trial) in trials.iter().enumerate() {
        let values = [trial.threshold.min, trial.threshold.max].into_iter().flatten().map(|bound| bound.to_f64());
        marks.push(Mark { values: values.collect(), text: trial.title.clone(), colour: mark_colour(number) });
    }
    let histogram = Values::of(slices).histogram();
    // A tall chart would draw the eye from the slices.
    let area = Rectangle { height: area.height.min(area.width * 2 / 3), ..area };
    Chart { edges: &histogram.edges, counts: &histogram.counts, marks }.draw(picture, area, lettering);
}

fn these(slices: &[Slice]) -> &'static str {
    if slices.len() == 1 { "this slice" } else { "these slices" }
}

fn heading_height(lettering: Lettering) -> i32 {
    lettering.line * 11 / 4
}

/// Returns the area that is left.
fn draw_heading(
    picture: &mut Picture,
    area: Rectangle,
    lettering: Lettering,
    heading: &str,
    remark: &str,
) -> Rectangle {
    let line = lettering.line;
    lettering.write(picture, heading, Point { x: area.left, y: area.top + line / 2 });
    lettering.smaller().coloured(PALE_INK).write(picture, remark, Point { x: area.left, y: area.top + line * 7 / 4 });
    area.below(heading_height(lettering))
}
