//! Where the slices, the legend and the footer go in the picture.

use super::axes::Axes;
use super::view::Plane;
use crate::tools::picture::{Point, Rectangle};

/// The legend is at least so many lines of text wide,
const LEGEND_WIDTH: i32 = 17;
/// and so many high.
const LEGEND_HEIGHT: i32 = 11;

/// One slice in the picture.
pub(super) struct Panel {
    /// Its plane's number among those that are read.
    pub slice: usize,
    /// Its threshold's number among those that are compared.
    pub trial: usize,
    pub area: Rectangle,
    /// Panels in a row share the axis at its left,
    pub has_axis_at_left: bool,
    /// and those in a column the one below it.
    pub has_axis_below: bool,
}

pub(super) struct Layout {
    pub panels: Vec<Panel>,
    pub legend: Rectangle,
    /// Where the line below all else starts.
    pub footer: Point,
    pub width: i32,
    pub height: i32,
}

/// The widths of the texts that there must be room for.
pub(super) struct TextWidths {
    pub title: i32,
    pub footer: i32,
}

impl Layout {
    /// The first slice is at the top left, the second below it and the third beside it, which leaves a quarter for the
    /// legend. Without a third, the column is repeated for each threshold, and the legend comes after the last.
    pub fn new(axes: &Axes, planes: &[Plane], columns: usize, texts: TextWidths) -> Self {
        let line = axes.lettering.line;
        let margin = line;
        let title_height = 2 * line;
        let area_at = |plane: Plane, left: i32, top: i32| {
            let [width, height] = [plane.horizontal, plane.vertical].map(|axis| axes.view.pixels[axis] as i32);
            Rectangle { left, top, width, height }
        };
        let first = area_at(planes[0], margin + axes.width_at_left(), title_height + margin / 2);
        let column_step = first.width.max(texts.title) + line * 3 / 2;
        let rows = planes.len().min(2);

        let mut panels = Vec::new();
        for column in 0..columns {
            let left = first.left + column as i32 * column_step;
            for (row, top) in [first.top, first.bottom() + title_height].into_iter().enumerate().take(rows) {
                let area = area_at(planes[row], left, top);
                let has_axis_below = row + 1 == rows;
                panels.push(Panel { slice: row, trial: column, area, has_axis_at_left: column == 0, has_axis_below });
            }
        }
        let left = first.left + columns as i32 * column_step;
        let slices_bottom = panels.iter().map(|panel| panel.area.bottom()).max().unwrap_or_default();
        let footer = Point { x: first.left, y: slices_bottom + axes.height_below() + line };
        let mut legend = Rectangle { left, top: first.top, width: LEGEND_WIDTH * line, height: 0 };
        if let Some(&side) = planes.get(2) {
            let area = area_at(side, left, first.top);
            panels.push(Panel { slice: 2, trial: 0, area, has_axis_at_left: false, has_axis_below: true });
            let quarter_top = area.bottom() + axes.height_below() + line;
            // A thin stack leaves no quarter to speak of.
            if footer.y - quarter_top >= LEGEND_HEIGHT * line {
                legend.top = quarter_top;
                legend.width = legend.width.max(area.width);
            } else {
                legend.left = area.right() + 2 * line;
            }
        }
        legend.height = (slices_bottom - legend.top).max(LEGEND_HEIGHT * line);

        let runs_into_legend = footer.x + texts.footer > legend.left && footer.y < legend.bottom() + line;
        let footer = if runs_into_legend { Point { y: legend.bottom() + line, ..footer } } else { footer };
        let last_title_end = panels.iter().map(|panel| panel.area.left + texts.title).max().unwrap_or_default();
        let width = legend.right().max(last_title_end).max(footer.x + texts.footer) + margin * 3 / 2;
        let height = legend.bottom().max(footer.y + line / 2) + margin;
        Self { panels, legend, footer, width, height }
    }
}
