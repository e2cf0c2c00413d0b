//! What tells where a slice is: its title, its axes, and where the other slices cross it.

use super::scale_bar::ShownUnit;
use super::view::{Plane, View};
use crate::tools::picture::lettering::{Anchor, Lettering};
use crate::tools::picture::numbers::{spell, ticks};
use crate::tools::picture::{BLACK, INK, PALE_INK, Picture, Point, Rectangle, WHITE};
use segtools_volume::Volume;

/// Indices count from the start of the whole array, as those of `--at` and `--roi` do.
pub(super) struct Axes<'a> {
    pub view: &'a View,
    pub volume: &'a Volume<'a>,
    pub lettering: Lettering,
}

struct PlacedTick {
    /// From the slice's corner.
    pixel: i32,
    text: String,
}

impl Axes<'_> {
    /// Such as `z = 48 (768 nm)`. The only slice of a 2D image has none.
    pub fn title(&self, plane: Plane) -> Option<String> {
        let axis = plane.across;
        let space = &self.volume.space;
        let index = self.view.place[axis];
        let title = format!("{} = {}", space.slot(axis + 2)?.name, index + self.offset(axis));
        if space.unit().is_none() {
            return Some(title);
        }
        let unit = ShownUnit::of(self.view, space);
        let coordinate = space.origin()[axis] + index as f64 * space.steps()[axis];
        let precision = space.voxel_size()[axis] / 10.0;
        Some(format!("{title} ({} {})", spell(coordinate / unit.length, precision / unit.length), unit.name))
    }

    /// The room that [`Self::draw_left`] takes.
    pub fn width_at_left(&self) -> i32 {
        let widest = self.view.drawn_axes().map(|axis| self.width_of_numbers(axis)).max();
        widest.unwrap_or_default() + 2 * self.lettering.line
    }

    /// The room that [`Self::draw_below`] takes.
    pub fn height_below(&self) -> i32 {
        self.lettering.line * 11 / 4
    }

    pub fn draw_left(&self, picture: &mut Picture, plane: Plane, area: Rectangle) {
        let line = self.lettering.line;
        let stroke = self.lettering.stroke();
        let numbers = self.numbers().anchored(Anchor::End);
        for tick in self.ticks(plane.vertical) {
            let y = area.top + tick.pixel;
            picture.fill(Rectangle { left: area.left - line / 4, top: y, width: line / 4, height: stroke }, PALE_INK);
            numbers.write(picture, &tick.text, Point { x: area.left - line / 2, y });
        }
        let at = Point { x: area.left - self.width_at_left() + line / 2, y: area.top + area.height / 2 };
        self.lettering.anchored(Anchor::Middle).upward().write(picture, &self.name(plane.vertical, area.height), at);
    }

    pub fn draw_below(&self, picture: &mut Picture, plane: Plane, area: Rectangle) {
        let line = self.lettering.line;
        let stroke = self.lettering.stroke();
        let numbers = self.numbers().anchored(Anchor::Middle);
        for tick in self.ticks(plane.horizontal) {
            let x = area.left + tick.pixel;
            picture.fill(Rectangle { left: x, top: area.bottom(), width: stroke, height: line / 4 }, PALE_INK);
            numbers.write(picture, &tick.text, Point { x, y: area.bottom() + line * 7 / 8 });
        }
        let at = Point { x: area.left + area.width / 2, y: area.bottom() + 2 * line };
        self.lettering.anchored(Anchor::Middle).write(picture, &self.name(plane.horizontal, area.width), at);
    }

    /// Points at the place from above and from the right, where that hides nothing.
    pub fn draw_arrowheads(&self, picture: &mut Picture, plane: Plane, area: Rectangle) {
        let Point { x, y } = self.place_in(plane, area);
        let gap = 2 * self.lettering.stroke();
        for step in 0..self.lettering.line * 5 / 16 {
            let across = 2 * step + 1;
            picture.fill(Rectangle { left: x - step, top: area.top - gap - step - 1, width: across, height: 1 }, INK);
            picture.fill(Rectangle { left: area.right() + gap + step, top: y - step, width: 1, height: across }, INK);
        }
    }

    /// Four arms around the place, which stays visible between them.
    pub fn draw_cross(&self, picture: &mut Picture, plane: Plane, area: Rectangle) {
        let Point { x, y } = self.place_in(plane, area);
        let stroke = self.lettering.stroke();
        let length = self.lettering.line * 9 / 16;
        let gap = self.lettering.line * 5 / 16;
        // A dark rim makes it show on a bright image too.
        for (colour, rim) in [(BLACK, stroke), (WHITE, 0)] {
            let across = stroke + 2 * rim;
            let along = length + 2 * rim;
            for start in [-gap - length - rim, stroke + gap - rim] {
                picture.fill(Rectangle { left: x + start, top: y - rim, width: along, height: across }, colour);
                picture.fill(Rectangle { left: x - rim, top: y + start, width: across, height: along }, colour);
            }
        }
    }

    fn place_in(&self, plane: Plane, area: Rectangle) -> Point {
        let pixel = |axis: usize| self.view.pixel_of(axis, self.view.place[axis]);
        Point { x: area.left + pixel(plane.horizontal), y: area.top + pixel(plane.vertical) }
    }

    fn offset(&self, axis: usize) -> u64 {
        self.volume.offset[axis + 2]
    }

    fn numbers(&self) -> Lettering {
        self.lettering.smaller().coloured(PALE_INK)
    }

    /// With what its numbers count, if there is room.
    fn name(&self, axis: usize, room: i32) -> String {
        let name = self.volume.space.slot(axis + 2).map_or("", |axis| &axis.name);
        let long = format!("{name} (voxels)");
        if self.lettering.width(&long) <= room { long } else { name.to_owned() }
    }

    fn width_of_numbers(&self, axis: usize) -> i32 {
        self.numbers().width(&(self.view.region.end[axis] + self.offset(axis)).to_string())
    }

    fn ticks(&self, axis: usize) -> Vec<PlacedTick> {
        let offset = self.offset(axis);
        let [first, last] = [self.view.region.start[axis], self.view.region.end[axis] - 1];
        let least_pixels = self.width_of_numbers(axis) + 2 * self.lettering.line;
        let least_step = (f64::from(least_pixels) * self.view.voxels_per_pixel(axis)).max(1.0);
        let ticks = ticks((first + offset) as f64, (last + offset) as f64, least_step);
        let pixel_of = |value: f64| self.view.pixel_of(axis, (value as u64).saturating_sub(offset).clamp(first, last));
        ticks.into_iter().map(|tick| PlacedTick { pixel: pixel_of(tick.value), text: tick.text }).collect()
    }
}
