//! Deciding whether the input's slices hold ids, or are an image.

use super::figure::Contents;
use super::levels::Level;
use super::slices::Slice;
use crate::sources::cast::Cast;
use segtools_base::Result;
use segtools_blockwise::Monitor;
use segtools_volume::image::Image;

/// With fewer voxels in objects than this, there is no telling an image from labels.
const LEAST_VOXELS_TO_JUDGE: usize = 1000;

/// Floats that are no ids stay an image, unless ids are needed.
pub(super) fn take_as_ids(contents: &mut Contents, level: &Level, are_needed: bool, monitor: &Monitor) -> Result<()> {
    if let Some(cast) = Cast::to_ids(level.volume) {
        match contents.input.iter().map(|slice| slice.to_ids(&cast, level)).collect() {
            Ok(ids) => contents.input = ids,
            Err(cause) if are_needed => return Err(cause),
            Err(_) => return Ok(()),
        }
    }
    contents.input_holds_ids = true;
    let is_known = are_needed || level.volume.image().is_some_and(Image::is_labels);
    if !is_known && contents.input.first().is_some_and(looks_like_image) {
        monitor.note("the values are drawn as ids, but most differ from the next; for an image, pass --grey");
    }
    Ok(())
}

/// Whether most voxels that are not 0 differ from the next such.
fn looks_like_image(slice: &Slice) -> bool {
    let mut voxels = 0;
    let mut changes = 0;
    for row in 0..slice.height() {
        let values = Vec::from_iter(slice.voxels_in_row(row).filter(|&bits| bits != 0));
        voxels += values.len();
        changes += values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    }
    voxels >= LEAST_VOXELS_TO_JUDGE && changes > voxels / 2
}
