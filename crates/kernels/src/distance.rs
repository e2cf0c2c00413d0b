//! The exact Euclidean distance transform, one axis at a time.
//!
//! A voxel's distance is to the other class only, so one signed number holds both transforms: positive in the
//! foreground, and negative in the background, or 0 there if that is not wanted. The first pass counts whole steps along
//! z, which are exact and compress well. Later ones take the lower envelope of parabolas over squared distances.

use segtools_grid::Runs;

/// The steps along z where the column has no voxel of the other class.
const NEVER: i32 = i32::MAX;

/// Appends the planes of some foreground, before [`count_steps`].
pub fn append_classes(foreground: &Runs, is_signed: bool, steps: &mut Vec<i32>) {
    let [depth, height, width] = foreground.dims;
    for (z, y) in (0..depth).flat_map(|z| (0..height).map(move |y| (z, y))) {
        let row = steps.len();
        steps.resize(row + width, if is_signed { -NEVER } else { 0 });
        foreground
            .slice(foreground.row(z, y))
            .for_each(|(start, end, _)| steps[row + start as usize..row + end as usize].fill(NEVER));
    }
}

/// Turns classes into the steps along z to the other class. The box must span the volume along z.
pub fn count_steps(steps: &mut [i32], plane_len: usize) {
    fn sweep<'a>(planes: impl Iterator<Item = &'a mut [i32]>) {
        planes.reduce(|before, plane| {
            for (ours, &theirs) in plane.iter_mut().zip(&*before) {
                let is_same_class = (*ours > 0) == (theirs > 0);
                let through = if is_same_class { theirs.abs().min(NEVER - 1) + 1 } else { 1 };
                *ours = (*ours).max(-through).min(through);
            }
            plane
        });
    }
    sweep(steps.chunks_exact_mut(plane_len));
    sweep(steps.chunks_exact_mut(plane_len).rev());
}

/// The signed square of the distance that steps of a size cover.
#[inline]
pub fn square_of_steps(steps: i32, size: f64) -> f64 {
    let distance = if steps.unsigned_abs() >= NEVER as u32 { f64::INFINITY } else { f64::from(steps) * size };
    (distance * distance).copysign(steps.into())
}

/// Extends signed squared distances along lines, reusing its buffers.
#[derive(Default)]
pub struct Envelope {
    /// Each parabola's position and height, and where it begins to be the lowest.
    parabolas: Vec<[f64; 3]>,
    columns: Vec<f64>,
}

impl Envelope {
    /// Extends a line whose voxels are `size` apart.
    pub fn extend_line(&mut self, line: &mut [f64], size: f64) {
        let mut end = 0;
        // Nothing beyond a voxel of the other class is nearer than that, so each stretch stands alone.
        while let Some(skipped) = line[end..].iter().position(|&square| square != 0.0) {
            let (start, sign) = (end + skipped, line[end + skipped].signum());
            end = line[start..].iter().position(|&square| square * sign <= 0.0).map_or(line.len(), |len| start + len);
            self.parabolas.clear();
            let inside = line[start..end]
                .iter()
                .zip(0..)
                .map(|(square, x)| (x, square.abs()))
                .filter(|site| site.1 < f64::INFINITY);
            let [before, after] =
                [(start > 0).then_some((-1, 0.0)), (end < line.len()).then_some(((end - start) as i64, 0.0))];
            before
                .into_iter()
                .chain(inside)
                .chain(after)
                .for_each(|(x, height)| self.add(x as f64, height, size * size));
            let mut lowest = 0;
            for (square, x) in
                line[start..end].iter_mut().zip(0_i64..).take(if self.parabolas.is_empty() { 0 } else { usize::MAX })
            {
                while self.parabolas.get(lowest + 1).is_some_and(|next| next[2] <= x as f64) {
                    lowest += 1;
                }
                let [position, height, _] = self.parabolas[lowest];
                *square = sign * (height + ((x as f64 - position) * size).powi(2));
            }
        }
    }

    #[inline]
    fn add(&mut self, position: f64, height: f64, size_squared: f64) {
        let mut from = f64::NEG_INFINITY;
        while let Some(&[last, last_height, last_from]) = self.parabolas.last() {
            from = 0.5 * (position + last + (height - last_height) / (size_squared * (position - last)));
            if from > last_from {
                break;
            }
            self.parabolas.pop();
        }
        self.parabolas.push([position, height, from]);
    }

    /// Extends each column of a plane.
    pub fn extend_columns(&mut self, plane: &mut [f64], width: usize, size: f64) {
        // A few columns at a time use each cache line whole.
        const TOGETHER: usize = 8;
        let (height, mut columns) = (plane.len() / width, std::mem::take(&mut self.columns));
        let stride = height + TOGETHER;
        columns.resize(TOGETHER * stride, 0.0);
        for left in (0..width).step_by(TOGETHER) {
            let span = left..width.min(left + TOGETHER);
            for (y, row) in plane.chunks_exact(width).enumerate() {
                row[span.clone()].iter().enumerate().for_each(|(x, &square)| columns[x * stride + y] = square);
            }
            columns
                .chunks_exact_mut(stride)
                .take(span.len())
                .for_each(|column| self.extend_line(&mut column[..height], size));
            for (y, row) in plane.chunks_exact_mut(width).enumerate() {
                row[span.clone()].iter_mut().enumerate().for_each(|(x, square)| *square = columns[x * stride + y]);
            }
        }
        self.columns = columns;
    }
}
