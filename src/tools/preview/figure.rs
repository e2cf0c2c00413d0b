//! Putting the picture together, from slices that have been read.

use super::axes::Axes;
use super::layout::{Layout, Panel, TextWidths};
use super::legend;
use super::painting::{Backdrop, Objects, Painting};
use super::scale_bar::ScaleBar;
use super::slices::Slice;
use super::thresholds::Trial;
use super::values::Values;
use super::view::{Plane, View};
use crate::tools::picture::chart::mark_colour;
use crate::tools::picture::lettering::{Anchor, Lettering, USUAL_LINE};
use crate::tools::picture::{BLACK, PALE_INK, Picture, Point, Rectangle};
use segtools_volume::Volume;

/// Beyond this many pixels along a slice, the text grows with it, so that it can be read when the picture is shrunk.
const LONGEST_SIDE_WITH_USUAL_TEXT: i32 = 700;

/// What is known of the picture before its slices are read.
pub(super) struct Figure<'a> {
    pub view: &'a View,
    pub volume: &'a Volume<'a>,
    pub planes: &'a [Plane],
    pub trials: &'a [Trial],
    pub scale_bar: ScaleBar,
    pub caption: String,
    pub chosen_object: Option<i128>,
    /// Whether the user has named the place.
    pub has_cross: bool,
    pub is_filled: bool,
}

/// A slice of each plane.
pub(super) struct Contents {
    pub input: Vec<Slice>,
    pub input_holds_ids: bool,
    /// Of the image under the input.
    pub image: Option<Vec<Slice>>,
}

impl Figure<'_> {
    fn axes(&self) -> Axes<'_> {
        let line = USUAL_LINE * self.view.most_pixels_along_an_axis() as i32 / LONGEST_SIDE_WITH_USUAL_TEXT;
        Axes { view: self.view, volume: self.volume, lettering: Lettering::new(line.max(USUAL_LINE)) }
    }

    pub fn layout(&self) -> Layout {
        let axes = self.axes();
        let lettering = axes.lettering;
        let titles = self.planes.iter().filter_map(|&plane| axes.title(plane));
        let of_titles = titles.map(|title| lettering.width(&title)).max().unwrap_or_default();
        let of_trials = self.trials.iter().map(|trial| lettering.line + lettering.width(&trial.title)).max();
        let title = of_titles + of_trials.unwrap_or_default();
        let footer = self.caption_start(lettering) + lettering.width(&self.caption);
        Layout::new(&axes, self.planes, self.trials.len().max(1), TextWidths { title, footer })
    }

    pub fn draw(&self, contents: &Contents) -> Picture {
        let layout = self.layout();
        let lettering = self.axes().lettering;
        let mut picture = Picture::white(layout.height as usize, layout.width as usize);
        let greys = contents.image.as_ref().or((!contents.input_holds_ids).then_some(&contents.input));
        let contrast = greys.map(|slices| Values::of(slices).contrast());
        for panel in &layout.panels {
            let backdrop =
                greys.zip(contrast).map(|(slices, contrast)| Backdrop { slice: &slices[panel.slice], contrast });
            let painting = Painting {
                slice: &contents.input[panel.slice],
                objects: self.objects(panel, contents),
                backdrop,
                is_filled: self.is_filled,
                edge_width: self.edge_width(lettering),
            };
            // Without a frame, a white image would have no border.
            picture.fill(panel.area.grown(lettering.stroke()), PALE_INK);
            picture.paint(panel.area, |row, column| painting.colour(row, column));
            self.annotate(&mut picture, panel);
        }
        match contents.input_holds_ids {
            true => legend::draw_key(&mut picture, layout.legend, lettering, &contents.input, self.chosen_object),
            false => legend::draw_histogram(&mut picture, layout.legend, lettering, &contents.input, self.trials),
        }
        self.draw_footer(&mut picture, layout.footer, lettering);
        picture
    }

    fn objects(&self, panel: &Panel, contents: &Contents) -> Objects {
        match self.trials.get(panel.trial) {
            Some(trial) => Objects::Foreground { foreground: trial.foreground, colour: mark_colour(panel.trial) },
            None if contents.input_holds_ids => Objects::Labels { chosen: self.chosen_object },
            None => Objects::None,
        }
    }

    /// Where voxels are large, a bolder edge hides none of them.
    fn edge_width(&self, lettering: Lettering) -> usize {
        let are_voxels_large = self.view.drawn_axes().all(|axis| self.view.voxels_per_pixel(axis) < 0.4);
        if are_voxels_large { 2 } else { lettering.stroke().min(2) as usize }
    }

    fn annotate(&self, picture: &mut Picture, panel: &Panel) {
        let axes = self.axes();
        let lettering = axes.lettering;
        let plane = self.planes[panel.slice];
        let area = panel.area;
        let title = axes.title(plane).unwrap_or_default();
        let at = Point { x: area.left, y: area.top - lettering.line };
        lettering.write(picture, &title, at);
        if let Some(trial) = self.trials.get(panel.trial).filter(|_| panel.slice == 0) {
            let least_width = lettering.width(&title) + lettering.line + lettering.width(&trial.title);
            let at = Point { x: area.left + area.width.max(least_width), ..at };
            lettering.coloured(mark_colour(panel.trial)).anchored(Anchor::End).write(picture, &trial.title, at);
        }
        if panel.has_axis_at_left {
            axes.draw_left(picture, plane, area);
        }
        if panel.has_axis_below {
            axes.draw_below(picture, plane, area);
        }
        if self.planes.len() > 1 {
            axes.draw_arrowheads(picture, plane, area);
        }
        if self.has_cross {
            axes.draw_cross(picture, plane, area);
        }
    }

    /// The scale bar lies outside the slices, where it hides nothing and always shows.
    fn draw_footer(&self, picture: &mut Picture, start: Point, lettering: Lettering) {
        let height = lettering.line * 3 / 8;
        let bar = Rectangle { left: start.x, top: start.y - height / 2, width: self.scale_bar.pixels, height };
        picture.fill(bar, BLACK);
        lettering.write(picture, &self.scale_bar.text, Point { x: bar.right() + lettering.line / 2, ..start });
        let at = Point { x: start.x + self.caption_start(lettering), ..start };
        lettering.coloured(PALE_INK).write(picture, &self.caption, at);
    }

    /// From the start of the footer.
    fn caption_start(&self, lettering: Lettering) -> i32 {
        self.scale_bar.pixels + lettering.width(&self.scale_bar.text) + 2 * lettering.line
    }
}
