//! Dilation by a small ball, which is stamped along every run.
//!
//! A voxel's *key* has the rank of its distance above the rank of its label, so the least key that reaches a voxel is
//! that of the nearest label, and of several as near the smallest.

use super::ball::{Ball, BallRow};
use super::{MOST_DENSE_VOXELS, TooManyRuns, Window};
use crate::Instructions;
use crate::ranking::Ranking;
use segtools_grid::{DataType, Voxels};

/// The voxels that are stamped together.
const LANES: usize = 8;
const LABEL_BITS: u32 = 20;
/// The key of a voxel that nothing has reached.
const UNREACHED: u32 = u32::MAX;
const MOST_ROWS: u64 = 1024;
const WIDEST: u64 = 48;
/// About how many stamps take as long as one voxel of the distance transform.
const STAMPS_PER_VOXEL: usize = 8;
/// Squared distances this close, relatively, differ only by rounding.
pub(super) const TIE: f64 = 2e-12;

/// The keys that one of the ball's rows gives, without a label.
struct Profile {
    row: BallRow,
    /// By the distance after a run's last voxel, from `-LANES`.
    after: Vec<u32>,
    /// The same backwards, for the voxels before a run.
    before: Vec<u32>,
}

/// [`LANES`] voxels in or beside a run.
pub(crate) struct Stamp {
    /// Where they start in a plane.
    place: u32,
    /// Where their keys start in a profile.
    before: u16,
    after: u16,
    label: u32,
}

pub(super) struct Stamper {
    reach: [usize; 3],
    profiles: Vec<Profile>,
    stamps: Vec<Stamp>,
}

/// The planes of keys that are still being stamped. They have a margin, so that no stamp needs cutting.
#[derive(Clone, Copy)]
struct Ring {
    planes: usize,
    rows: usize,
    stride: usize,
}

impl Ring {
    fn plane_len(&self) -> usize {
        self.rows * self.stride
    }
}

impl Stamper {
    /// `None` if the ball is too large.
    pub fn new(ball: &Ball) -> Option<Self> {
        let rows = ball.rows(MOST_ROWS, WIDEST)?;
        let squares_of = |&row: &BallRow| (0..=row.half_width).map(move |dx| ball.square_of(row, dx));
        let mut squares = Vec::from_iter(rows.iter().flat_map(squares_of));
        squares.sort_by(f64::total_cmp);
        squares.dedup_by(|larger, smaller| *larger <= *smaller * (1.0 + TIE));
        if squares.len() >= (UNREACHED >> LABEL_BITS) as usize {
            return None;
        }
        let reach = ball.reach().map(|voxels| voxels as usize);
        let profile = |&row: &BallRow| {
            let key = |dx: usize| {
                let rank = squares.partition_point(|&square| square <= ball.square_of(row, dx)) as u32 - 1;
                if dx <= row.half_width { rank << LABEL_BITS } else { UNREACHED }
            };
            let after = Vec::from_iter((0..=reach[2] + 2 * LANES).map(|place| key(place.saturating_sub(LANES))));
            Profile { row, before: after.iter().rev().copied().collect(), after }
        };
        Some(Self { reach, profiles: rows.iter().map(profile).collect(), stamps: Vec::new() })
    }

    fn ring(&self, window: Window) -> Ring {
        let [_, height, width] = window.runs.dims;
        Ring {
            planes: window.dims[0].min(2 * self.reach[0] + 1),
            rows: height + 2 * self.reach[1],
            stride: (width + 2 * self.reach[2]).next_multiple_of(LANES),
        }
    }

    /// Whether this fits, and is quicker than the distance transform.
    pub fn suits(&self, window: Window, ranking: &Ranking) -> bool {
        let runs = window.runs;
        let labelled: usize = runs.slice(0..runs.len()).map(|(start, end, _)| (end - start) as usize).sum();
        let stamps = (labelled + runs.len() * (2 * self.reach[2] + LANES)) / LANES;
        let ring = self.ring(window);
        ranking.labels.len() < 1 << LABEL_BITS
            && ring.planes * ring.plane_len() <= MOST_DENSE_VOXELS.max(window.dims[1] * window.dims[2]) / 4 * 5
            && stamps * self.profiles.len() <= STAMPS_PER_VOXEL * runs.dims.iter().product::<usize>()
    }

    /// Gives `emit` each plane of the box, as the ranks of its labels. `keys` is working space.
    pub fn dilate(
        &mut self,
        window: Window,
        ranking: &Ranking,
        keys: &mut Vec<u32>,
        instructions: Instructions,
        emit: &mut dyn FnMut(Voxels) -> Result<(), TooManyRuns>,
    ) -> Result<(), TooManyRuns> {
        let ring = self.ring(window);
        keys.clear();
        keys.resize(ring.planes * ring.plane_len(), UNREACHED);
        let planes = window.offset[0]..window.offset[0] + window.dims[0];
        let plane_at = |z: usize| z % ring.planes * ring.plane_len()..(z % ring.planes + 1) * ring.plane_len();
        for z in planes.start.saturating_sub(self.reach[0])..planes.end + self.reach[0] {
            self.list_stamps(window, ranking, z, ring.stride);
            for Profile { row, before, after } in &self.profiles {
                let Some(target) = z.checked_add_signed(row.dz).filter(|z| planes.contains(z)) else { continue };
                let first_row = self.reach[1].wrapping_add_signed(row.dy);
                let plane = &mut keys[plane_at(target)][first_row * ring.stride..];
                stamp_best(&self.stamps, before, after, plane, instructions);
            }
            let Some(finished) = z.checked_sub(self.reach[0]).filter(|z| planes.contains(z)) else { continue };
            let plane = &mut keys[plane_at(finished)];
            plane.iter_mut().for_each(|key| *key = if *key == UNREACHED { 0 } else { *key % (1 << LABEL_BITS) });
            let whole = Voxels::packed(bytemuck::cast_slice(plane), DataType::Uint32, [1, ring.rows, ring.stride]);
            let corner = [0, window.offset[1] + self.reach[1], window.offset[2] + self.reach[2]];
            emit(whole.crop(corner, [1, window.dims[1], window.dims[2]]))?;
            plane.fill(UNREACHED);
        }
        Ok(())
    }

    /// Lists the stamps that cover a plane's runs, and what lies within reach of them along x.
    fn list_stamps(&mut self, window: Window, ranking: &Ranking, z: usize, stride: usize) {
        self.stamps.clear();
        let runs = window.runs;
        let reach = self.reach[2];
        for y in (0..runs.dims[1]).filter(|_| z < runs.dims[0]) {
            for run in runs.row(z, y) {
                // These count from the margin's start.
                let first = runs.starts[run] as usize + reach;
                let last = runs.ends[run] as usize + reach - 1;
                let stamp_at = |x: usize| Stamp {
                    place: (y * stride + x) as u32,
                    before: (reach + LANES - first.saturating_sub(x)) as u16,
                    after: (x + LANES).saturating_sub(last) as u16,
                    label: ranking.of_runs[run],
                };
                self.stamps.extend(((first - reach) / LANES..=(last + reach) / LANES).map(|x| stamp_at(x * LANES)));
            }
        }
    }
}

fn stamp_best(stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32], instructions: Instructions) {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if let Some(vectors) = crate::vector::Vectors::detect(instructions) {
        return vectors.stamp(stamps, before, after, plane);
    }
    let _ = instructions;
    stamp(stamps, before, after, plane);
}

/// Lowers a plane's keys to those that one profile gives.
#[inline(always)]
pub(crate) fn stamp(stamps: &[Stamp], before: &[u32], after: &[u32], plane: &mut [u32]) {
    let lanes =
        |keys: &[u32], start: usize| -> [u32; LANES] { std::array::from_fn(|lane| keys[start..start + LANES][lane]) };
    for stamp in stamps {
        let before = lanes(before, stamp.before.into());
        let after = lanes(after, stamp.after.into());
        let place = stamp.place as usize;
        let mut keys = lanes(plane, place);
        for lane in 0..LANES {
            keys[lane] = keys[lane].min(before[lane].max(after[lane]) | stamp.label);
        }
        plane[place..place + LANES].copy_from_slice(&keys);
    }
}
