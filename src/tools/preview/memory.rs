//! The memory that a picture takes. It follows from its pixels, and not from the volume's size.

use super::figure::Figure;
use super::levels::Level;
use super::{legend, values};
use crate::sources::cast::IDS_OF_FLOATS;
use crate::tools::picture::Colour;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_volume::Volume;

pub(super) fn check(figure: &Figure, input: &Level, image: Option<&Level>, engine: &Engine) -> Result<()> {
    let pixels = figure.view.pixels;
    let in_slices: usize = figure.planes.iter().map(|plane| pixels[plane.vertical] * pixels[plane.horizontal]).sum();
    let volumes = || std::iter::once(input).chain(image).map(|level| level.volume);
    let for_ids = if input.volume.dtype().is_float() && figure.trials.is_empty() { IDS_OF_FLOATS.size() } else { 0 };
    // A slice is copied out of the buffer that it is read into.
    let per_pixel = for_ids + volumes().map(|volume| 2 * volume.dtype().size()).sum::<usize>();
    let for_reading = |volume: &Volume| volume.decode_memory() + volume.shared_memory();
    let for_reading = volumes().map(for_reading).max().unwrap_or_default();
    // The PNG file may be as large as the picture.
    let layout = figure.layout();
    let for_picture = 2 * size_of::<Colour>() as u64 * layout.width as u64 * layout.height as u64;
    let for_legend = legend::MOST_BYTES.max(values::MOST_BYTES);
    let bytes = (in_slices * per_pixel) as u64 + for_reading + for_picture + for_legend;
    engine.resources.require("the picture", bytes, "draw less with --roi")
}
