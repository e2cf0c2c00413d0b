//! The exact Euclidean distance transform, one axis at a time.
//!
//! A voxel's distance is to the other class only, so one signed number holds both transforms: positive in the
//! foreground, and negative in the background, or 0 there if that is not wanted. The first pass counts whole steps
//! along z, which are exact and compress well. Later ones take the lower envelope of parabolas over squared distances.

use segtools_grid::Runs;

/// The steps along z where the column has no voxel of the other class.
pub(crate) const NEVER: i32 = i32::MAX;

/// Appends the planes of some foreground, before [`count_steps`].
pub fn append_classes(foreground: &Runs, is_signed: bool, steps: &mut Vec<i32>) {
    let [depth, height, width] = foreground.dims;
    let background = if is_signed { -NEVER } else { 0 };
    for z in 0..depth {
        for y in 0..height {
            let row_start = steps.len();
            steps.resize(row_start + width, background);
            for (start, end, _) in foreground.slice(foreground.row(z, y)) {
                steps[row_start + start as usize..row_start + end as usize].fill(NEVER);
            }
        }
    }
}

/// Turns classes into the steps along z to the other class. The box must span the volume along z.
pub fn count_steps(steps: &mut [i32], plane_len: usize) {
    sweep(steps.chunks_exact_mut(plane_len));
    sweep(steps.chunks_exact_mut(plane_len).rev());
}

/// Limits each plane's steps to one more than those of the plane before.
fn sweep<'a>(mut planes: impl Iterator<Item = &'a mut [i32]>) {
    let Some(mut before) = planes.next() else { return };
    for plane in planes {
        for (ours, &theirs) in plane.iter_mut().zip(&*before) {
            let is_same_class = (*ours > 0) == (theirs > 0);
            let through = if is_same_class { theirs.abs().min(NEVER - 1) + 1 } else { 1 };
            *ours = (*ours).max(-through).min(through);
        }
        before = plane;
    }
}

/// The signed square of the distance that steps of a size cover.
#[inline]
pub fn square_of_steps(steps: i32, size: f64) -> f64 {
    let distance = if steps.unsigned_abs() >= NEVER as u32 { f64::INFINITY } else { f64::from(steps) * size };
    (distance * distance).copysign(steps.into())
}

/// The squared distance along a line to one voxel, plus that voxel's own.
#[derive(Clone, Copy)]
struct Parabola {
    position: f64,
    height: f64,
    /// Where it begins to be the lowest.
    lowest_from: f64,
}

/// Extends signed squared distances along lines, reusing its buffers.
pub struct Envelope {
    /// Squares from this one on need not be exact, as long as they do not fall below it.
    far: f64,
    /// Those that are the lowest somewhere, from left to right.
    parabolas: Vec<Parabola>,
    columns: Vec<f64>,
}

impl Default for Envelope {
    fn default() -> Self {
        Self::within(f64::INFINITY)
    }
}

impl Envelope {
    /// One that is exact only for distances up to a limit, and quicker for that.
    pub fn within(limit: f64) -> Self {
        // The margin covers rounding.
        Self { far: (limit * limit * 1.001).max(f64::MIN_POSITIVE), parabolas: Vec::new(), columns: Vec::new() }
    }

    /// Extends a line whose voxels are `size` apart.
    pub fn extend_line(&mut self, line: &mut [f64], size: f64) {
        let size_squared = size * size;
        let mut end = 0;
        // Nothing beyond a voxel of the other class is nearer than that, so each stretch stands alone.
        while let Some(skipped) = line[end..].iter().position(|&square| square != 0.0) {
            let start = end + skipped;
            let sign = line[start].signum();
            end = line[start..].iter().position(|&square| square * sign <= 0.0).map_or(line.len(), |len| start + len);

            self.parabolas.clear();
            if start > 0 {
                self.add(-1.0, 0.0, size_squared);
            }
            for (square, x) in line[start..end].iter().zip(0_i64..) {
                if square.abs() < self.far {
                    self.add(x as f64, square.abs(), size_squared);
                }
            }
            if end < line.len() {
                self.add((end - start) as f64, 0.0, size_squared);
            }
            self.write_lowest(&mut line[start..end], sign, size);
        }
    }

    /// Adds a parabola to the right of the others, and drops those that it hides.
    #[inline]
    fn add(&mut self, position: f64, height: f64, size_squared: f64) {
        let mut lowest_from = f64::NEG_INFINITY;
        while let Some(last) = self.parabolas.last() {
            let shift = (height - last.height) / (size_squared * (position - last.position));
            lowest_from = 0.5 * (position + last.position + shift);
            if lowest_from > last.lowest_from {
                break;
            }
            self.parabolas.pop();
        }
        self.parabolas.push(Parabola { position, height, lowest_from });
    }

    /// Gives each voxel of a stretch the value of the lowest parabola there.
    #[inline]
    fn write_lowest(&self, stretch: &mut [f64], sign: f64, size: f64) {
        if self.parabolas.is_empty() {
            return;
        }
        let mut lowest = 0;
        for (square, x) in stretch.iter_mut().zip(0_i64..) {
            while self.parabolas.get(lowest + 1).is_some_and(|next| next.lowest_from <= x as f64) {
                lowest += 1;
            }
            let Parabola { position, height, .. } = self.parabolas[lowest];
            *square = sign * (height + ((x as f64 - position) * size).powi(2));
        }
    }

    /// Extends each column of a plane.
    pub fn extend_columns(&mut self, plane: &mut [f64], width: usize, size: f64) {
        // A few columns at a time use each cache line whole.
        const TOGETHER: usize = 8;
        let height = plane.len() / width;
        let stride = height + TOGETHER;
        let mut columns = std::mem::take(&mut self.columns);
        columns.resize(TOGETHER * stride, 0.0);
        for left in (0..width).step_by(TOGETHER) {
            let span = left..width.min(left + TOGETHER);
            for (y, row) in plane.chunks_exact(width).enumerate() {
                for (x, &square) in row[span.clone()].iter().enumerate() {
                    columns[x * stride + y] = square;
                }
            }
            for column in columns.chunks_exact_mut(stride).take(span.len()) {
                self.extend_line(&mut column[..height], size);
            }
            for (y, row) in plane.chunks_exact_mut(width).enumerate() {
                for (x, square) in row[span.clone()].iter_mut().enumerate() {
                    *square = columns[x * stride + y];
                }
            }
        }
        self.columns = columns;
    }
}
