//! The memory that a picture takes. It follows from its pixels, and not from the volume's size.

use super::figure::Figure;
use super::inputs::Inputs;
use super::{legend, values};
use crate::sources::cast::IDS_OF_FLOATS;
use crate::tools::picture::Colour;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_volume::Volume;

/// The PNG file may be as large as the picture.
const BYTES_PER_PIXEL_OF_PICTURE: u64 = 2 * size_of::<Colour>() as u64;

/// About how many pixels of slices fit. Half of the memory is left for reading, and for what goes around the slices.
pub(super) fn room_for_pixels(inputs: &Inputs, thresholds: usize) -> u64 {
    let image = inputs.underlay.as_ref().map(|image| image.overlay.volume());
    let in_picture = BYTES_PER_PIXEL_OF_PICTURE * thresholds.max(1) as u64;
    inputs.setup.engine.resources.usable() / 2 / (bytes_per_pixel_of_slices(inputs.input.volume(), image) + in_picture)
}

/// Fails if the picture does not fit after all.
pub(super) fn check(figure: &Figure, input: &Volume, image: Option<&Volume>, engine: &Engine) -> Result<()> {
    let pixels = figure.view.pixels;
    let in_slices: usize = figure.planes.iter().map(|plane| pixels[plane.vertical] * pixels[plane.horizontal]).sum();
    let for_slices = in_slices as u64 * bytes_per_pixel_of_slices(input, image);
    let to_read = |volume: &Volume| volume.decode_memory() + volume.shared_memory();
    let for_reading = to_read(input).max(image.map_or(0, to_read));
    let layout = figure.layout();
    let for_picture = BYTES_PER_PIXEL_OF_PICTURE * layout.width as u64 * layout.height as u64;
    let for_legend = legend::MOST_BYTES.max(values::MOST_BYTES);
    engine.resources.require("the picture", for_slices + for_reading + for_picture + for_legend, "")
}

fn bytes_per_pixel_of_slices(input: &Volume, image: Option<&Volume>) -> u64 {
    let as_read = input.dtype().size() + image.map_or(0, |image| image.dtype().size());
    let as_ids = if input.dtype().is_float() { IDS_OF_FLOATS.size() } else { 0 };
    // A slice is copied out of the buffer that it is read into.
    (2 * as_read + as_ids) as u64
}
