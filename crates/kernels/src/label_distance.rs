//! The distance to the nearest voxel of another value, through the passes of [`crate::distance`].
//!
//! Those take a change of sign along a line as a change of class. So each pass gives a line's stretches of one label
//! alternate signs, and what later passes must know of the labels travels with the numbers, as a few bits.

use crate::distance::{Envelope, NEVER, count_steps, square_of_steps};
use crate::foreground::Foreground;
use segtools_grid::{Voxels, with_size};

/// The voxel differs from the one before along x,
const NEW_ALONG_X: i32 = 1;
/// or along y.
const NEW_ALONG_Y: i32 = 2;
const IS_BACKGROUND: i32 = 4;
/// The steps along z lie above those flags.
const FLAG_BITS: u32 = 3;
const MOST_STEPS: i32 = NEVER >> FLAG_BITS;

/// Counts steps along z, reusing its buffers.
#[derive(Default)]
pub struct LabelStepper {
    /// The labels of the latest plane, which replace those of the plane before.
    labels: Vec<u64>,
    flags: Vec<u8>,
}

impl LabelStepper {
    /// Replaces `steps` by each voxel's steps to another value, with its flags. Values that are not `foreground` count
    /// as 0, and those are left as 0 unless `is_signed`.
    pub fn count(&mut self, voxels: Voxels, foreground: Foreground, is_signed: bool, steps: &mut Vec<i32>) {
        let [depth, height, width] = voxels.dims;
        self.labels.resize(height * width, 0);
        self.flags.clear();
        self.flags.reserve_exact(depth * height * width);
        steps.clear();
        steps.reserve_exact(depth * height * width);
        for (row, bytes) in voxels.rows().enumerate() {
            let y = row % height;
            with_size!(voxels.dtype.size(), N => for (x, voxel) in bytes.as_chunks::<N>().0.iter().enumerate() {
                let bits = u64::from_le_bytes(std::array::from_fn(|byte| voxel.get(byte).copied().unwrap_or(0)));
                self.add([y, x], width, if foreground.contains(bits) { bits } else { 0 }, is_signed, steps);
            });
        }
        count_steps(steps, height * width);
        for (steps, &flags) in steps.iter_mut().zip(&self.flags) {
            *steps = if *steps == 0 { 0 } else { steps.abs().min(MOST_STEPS) << FLAG_BITS | i32::from(flags) };
        }
    }

    #[inline(always)]
    fn add(&mut self, [y, x]: [usize; 2], width: usize, label: u64, is_signed: bool, classes: &mut Vec<i32>) {
        let place = y * width + x;
        let class_before = classes.len().checked_sub(self.labels.len()).map_or(0, |before| classes[before]);
        let is_same = std::mem::replace(&mut self.labels[place], label) == label;
        let class = if (class_before > 0) == is_same { NEVER } else { -NEVER };
        classes.push(if label != 0 || is_signed { class } else { 0 });
        let flag_if = |condition: bool, flag: i32| if condition { flag as u8 } else { 0 };
        self.flags.push(
            flag_if(x > 0 && self.labels[place - 1] != label, NEW_ALONG_X)
                | flag_if(y > 0 && self.labels[place - width] != label, NEW_ALONG_Y)
                | flag_if(label == 0, IS_BACKGROUND),
        );
    }
}

/// Replaces `squares` by a plane's, from its `steps`, extended along y. A square's sign bit is then its flag for x, and
/// its last bit says whether it is background. `size` is a voxel's along z and y.
pub fn extend_along_y(steps: &[i32], width: usize, size: [f64; 2], envelope: &mut Envelope, squares: &mut Vec<f64>) {
    let mut signs = vec![1.0; width];
    squares.clear();
    squares.reserve_exact(steps.len());
    for row in steps.chunks_exact(width) {
        squares.extend(row.iter().zip(&mut signs).map(|(&flagged, sign)| {
            *sign = if flagged & NEW_ALONG_Y != 0 { -*sign } else { *sign };
            let steps = flagged >> FLAG_BITS;
            *sign * square_of_steps(if steps == MOST_STEPS { NEVER } else { steps }, size[0])
        }));
    }
    envelope.extend_columns(squares, width, size[1]);
    for (square, &flagged) in squares.iter_mut().zip(steps) {
        let flags = u64::from(flagged & NEW_ALONG_X != 0) << 63 | u64::from(flagged & IS_BACKGROUND != 0);
        *square = f64::from_bits(square.abs().to_bits() & !1 | flags);
    }
}

/// Extends a line of those along x. It then has plain squares: positive for labels, and negative for the background.
pub fn extend_along_x(line: &mut [f64], size: f64, envelope: &mut Envelope, unflagged: &mut Vec<f64>) {
    let mut sign = 1.0;
    unflagged.clear();
    unflagged.extend(line.iter().map(|flagged| {
        sign = if flagged.is_sign_negative() { -sign } else { sign };
        f64::from_bits(flagged.to_bits() & !1).copysign(sign)
    }));
    envelope.extend_line(unflagged, size);
    for (flagged, square) in line.iter_mut().zip(unflagged) {
        *flagged = square.copysign(if flagged.to_bits() & 1 == 0 { 1.0 } else { -1.0 });
    }
}
