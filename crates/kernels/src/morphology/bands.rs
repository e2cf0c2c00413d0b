//! Cutting a window along y, where its planes are too wide for the quick ways.

use super::{MOST_DENSE_VOXELS, TooManyRuns, Window};
use segtools_grid::Runs;

/// With fewer rows of its own for each around it, a band would mostly repeat its neighbours' work.
const LEAST_ROWS_PER_REACH: usize = 4;

/// The rows in a band of a window, if bands pay. `reach` is the ball's.
pub(super) fn band_height(window: Window, reach: [usize; 3]) -> Option<usize> {
    let [depth, height, width] = window.runs.dims;
    // A dilation holds only the planes within reach, and an erosion a few bits for each voxel.
    let held_planes = depth.min(2 * reach[0] + 1).max(depth / 8);
    let most_rows = MOST_DENSE_VOXELS / (held_planes * (width + 2 * reach[2] + 64));
    let band = most_rows.checked_sub(4 * reach[1]).filter(|_| most_rows < height)?;
    (band > LEAST_ROWS_PER_REACH * reach[1] && 2 * band <= window.dims[1]).then_some(band)
}

/// Replaces `result` by what `change` makes of the window, a band at a time. It may have `most` runs.
pub(super) fn change_in_bands(
    window: Window,
    band_height: usize,
    reach: usize,
    most: usize,
    result: &mut Runs,
    mut change: impl FnMut(Window, usize, &mut Runs) -> Result<(), TooManyRuns>,
) -> Result<(), TooManyRuns> {
    let [depth, height, width] = window.runs.dims;
    let mut around = Runs::default();
    let mut bands = Vec::new();
    // The runs are held twice.
    let mut left = most / 2;
    for y in (0..window.dims[1]).step_by(band_height) {
        let rows = band_height.min(window.dims[1] - y);
        let first = window.offset[1] + y;
        let first_around = first.saturating_sub(reach);
        let end_around = height.min(first + rows + reach);
        around.copy_box(window.runs, [0, first_around, 0], [depth, end_around - first_around, width]);
        let offset = [window.offset[0], first - first_around, window.offset[2]];
        let mut band = Runs::default();
        change(Window { runs: &around, offset, dims: [window.dims[0], rows, window.dims[2]] }, left, &mut band)?;
        left = left.checked_sub(band.len()).ok_or(TooManyRuns)?;
        bands.push(band);
    }
    result.reset(window.dims);
    for z in 0..window.dims[0] {
        for band in &bands {
            for y in 0..band.dims[1] {
                band.slice(band.row(z, y)).for_each(|(start, end, value)| result.push(start, end, value));
                result.end_row();
            }
        }
    }
    Ok(())
}
