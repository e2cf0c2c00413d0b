//! Changing the type of voxels, where that keeps their values.

use segtools_grid::{DataType, Scalar, Voxels, with_scalar};

/// A voxel whose value a type cannot hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Misfit {
    /// Where it is in the box.
    pub position: [usize; 3],
    /// Its zero-extended bits.
    pub bits: u64,
}

/// Calls `put` with each row of `voxels` in the type `to`, up to the first misfit.
///
/// Every value must stay exactly the same, except that a float is rounded to a shorter float if it is within its range.
///
/// # Errors
/// The first voxel that does not fit.
pub fn cast(voxels: Voxels, to: DataType, put: &mut dyn FnMut(&[u8])) -> Result<(), Misfit> {
    let mut target = vec![0; voxels.dims[2] * to.size()];
    // Going through the widest type of each kind takes a loop for each type, and not for each pair of them.
    let mut floats = Vec::new();
    let mut integers = Vec::new();
    for (number, row) in voxels.rows().enumerate() {
        let misfit = if voxels.dtype.is_float() {
            floats.clear();
            with_scalar!(voxels.dtype, T => floats.extend(T::all(row).map(Scalar::to_f64)));
            with_scalar!(to, T => put_floats::<T>(&floats, to, &mut target))
        } else {
            integers.clear();
            with_scalar!(voxels.dtype, T => integers.extend(T::all(row).map(Scalar::to_i128)));
            with_scalar!(to, T => put_integers::<T>(&integers, to, &mut target))
        };
        if let Some(x) = misfit {
            let bits = with_scalar!(voxels.dtype, T => Scalar::to_bits(T::at(row, x)));
            return Err(Misfit { position: [number / voxels.dims[1], number % voxels.dims[1], x], bits });
        }
        put(&target);
    }
    Ok(())
}

/// The same for one voxel's bits.
pub fn cast_bits(bits: u64, from: DataType, to: DataType) -> Option<u64> {
    let mut result = [0; 8];
    let mut put = |voxel: &[u8]| result[..voxel.len()].copy_from_slice(voxel);
    cast(Voxels::packed(&bits.to_le_bytes(), from, [1; 3]), to, &mut put).ok()?;
    Some(u64::from_le_bytes(result))
}

/// Returns the place of the first value that does not fit, if any.
fn put_floats<T: Scalar>(values: &[f64], to: DataType, target: &mut [u8]) -> Option<usize> {
    // The largest 64-bit integers are no floats, and would compare equal to the power of two above them.
    let end = to.max_id() as f64 + 1.0;
    values.iter().zip(target.chunks_exact_mut(T::SIZE)).position(|(&value, voxel)| {
        let narrowed = T::from_f64(value);
        narrowed.put(voxel);
        let kept = narrowed.to_f64();
        if T::FLOAT { kept.is_infinite() && value.is_finite() } else { kept != value || value >= end }
    })
}

fn put_integers<T: Scalar>(values: &[i128], to: DataType, target: &mut [u8]) -> Option<usize> {
    // Booleans are stored as bytes, which hold more.
    let largest = if to == DataType::Bool { 1 } else { i128::MAX };
    values.iter().zip(target.chunks_exact_mut(T::SIZE)).position(|(&value, voxel)| {
        let narrowed = T::from_i128(value);
        narrowed.put(voxel);
        narrowed.to_i128() != value || value > largest
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use DataType::*;

    #[test]
    fn values_at_the_ends_of_each_range() {
        let of_float = |value: f64, to: DataType| cast_bits(value.to_bits(), Float64, to).map(|bits| to.float(bits));
        let two_to = |power: i32| 2_f64.powi(power);
        for (to, fitting, misfits) in [
            (Bool, [0.0, 1.0], [2.0, -1.0, 0.5]),
            (Uint8, [-0.0, 255.0], [256.0, -1.0, f64::NAN]),
            (Int16, [-32768.0, 32767.0], [32768.0, -32769.0, 1e-9]),
            (Int64, [-two_to(63), two_to(63) - 1024.0], [two_to(63), -two_to(64), f64::NEG_INFINITY]),
            (Uint64, [0.0, two_to(63)], [two_to(64), -1.0, f64::INFINITY]),
            (Float16, [f64::INFINITY, 65504.0], [65520.0, -1e5, 1e300]),
        ] {
            assert_eq!(fitting.map(|value| of_float(value, to)), fitting.map(Some), "{to}");
            assert_eq!(misfits.map(|value| of_float(value, to)), [None; 3], "{to}");
        }
        assert_eq!(of_float(0.1, Float32), Some(f64::from(0.1_f32)));
        assert!(of_float(f64::NAN, Float32).unwrap().is_nan());

        assert_eq!(cast_bits(0xff, Int8, Int32), Some(0xffff_ffff));
        assert_eq!(cast_bits(1 << 24, Uint32, Float32), Some(16_777_216_f32.to_bits().into()));
        for (bits, from, to) in [
            (0xff, Int8, Uint64),
            (2, Uint8, Bool),
            (1 << 63, Uint64, Int64),
            ((1 << 24) + 1, Uint32, Float32),
            (u64::MAX, Uint64, Float64),
            (70_000, Uint32, Float16),
        ] {
            assert_eq!(cast_bits(bits, from, to), None, "{bits} from {from} to {to}");
        }
    }

    #[test]
    fn a_misfit_is_placed_within_a_cropped_box() {
        let mut bytes = [1; 24];
        bytes[12 + 8 + 2] = 200;
        let voxels = Voxels::packed(&bytes, Uint8, [2, 3, 4]).crop([0, 1, 1], [2, 2, 3]);
        assert_eq!(cast(voxels, Int8, &mut |_| {}), Err(Misfit { position: [1, 1, 1], bits: 200 }));
    }
}
