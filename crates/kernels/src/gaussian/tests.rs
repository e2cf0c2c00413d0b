use super::*;
use segtools_base::{Error, ErrorKind};
use segtools_grid::{DataType, Region};

const TYPES: [&str; 12] =
    ["bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16", "float32", "float64"];

/// An image, and its voxels as NumPy casts them to `float32`.
struct Image {
    dtype: DataType,
    dims: [usize; 3],
    bytes: Vec<u8>,
    cast: Vec<f32>,
}

impl Image {
    fn random(random: &mut fastrand::Rng, dtype: DataType, dims: [usize; 3]) -> Self {
        let has_specials = random.u8(0..3) == 0;
        let mut image = Self { dtype, dims, bytes: Vec::new(), cast: Vec::new() };
        for _ in 0..dims.iter().product() {
            let bits = match dtype.kind() {
                'b' => random.u64(0..2),
                'f' if has_specials && random.u16(0..500) == 0 => {
                    dtype.float_bits(random.choice([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]).unwrap())
                }
                'f' => dtype.float_bits((random.f64() - 0.5) * 10_f64.powi(random.i32(-3..4))),
                _ => dtype.integer_bits(random.i128(..)),
            };
            image.bytes.extend(&bits.to_le_bytes()[..dtype.size()]);
            image.cast.push(if dtype.is_float() { dtype.float(bits) as f32 } else { dtype.integer(bits) as f32 });
        }
        image
    }

    fn voxels(&self) -> Voxels<'_> {
        Voxels::packed(&self.bytes, self.dtype, self.dims)
    }
}

/// One pass, a voxel at a time.
fn plain_pass(values: &[f32], dims: [usize; 3], axis: usize, weights: &[f64]) -> Vec<f32> {
    let radius = weights.len() as i64 / 2;
    let len = dims[axis] as i64;
    let stride: usize = dims[axis + 1..].iter().product();
    let smooth = |at: usize| {
        let own = at / stride % dims[axis];
        let neighbour = |step: i64| {
            let mut index = own as i64 + step;
            while !(0..len).contains(&index) {
                index = if index < 0 { -1 - index } else { 2 * len - 1 - index };
            }
            f64::from(values[at - own * stride + index as usize * stride])
        };
        let mut sum = neighbour(0) * weights[radius as usize];
        for step in (1..=radius).rev() {
            sum += (neighbour(-step) + neighbour(step)) * weights[(radius + step) as usize];
        }
        if sum.is_nan() { f32::NAN } else { sum as f32 }
    };
    (0..values.len()).map(smooth).collect()
}

/// Smooths an image box by box, each with `spare` voxels of padding more than it needs.
fn in_boxes(gaussian: &Gaussian, image: Voxels, cell: Index, spare: u64, instructions: Instructions) -> Vec<f32> {
    let whole = Region::whole([0, 0], image.dims.map(|extent| extent as u64));
    let reach = gaussian.radius().map(|radius| radius + spare);
    let mut buffers = GaussianBuffers::default();
    let mut result = vec![-1.0; whole.voxels() as usize];
    for part in whole.tiles(cell) {
        let start = from_fn(|axis| part.start[axis].saturating_sub(reach[axis]));
        let end = from_fn(|axis| part.end[axis] + reach[axis]);
        let halo = Region { start, end, ..part }.intersect(&whole);
        let padded = image.crop(halo.offset_in(&whole), halo.dims());
        let corner = part.offset_in(&whole);
        let [depth, height, width] = part.dims();
        let mut planes = 0;
        let mut store = |z: usize, plane: &[f32]| {
            assert_eq!(z, planes);
            assert_eq!(plane.len(), height * width);
            planes += 1;
            for (y, row) in plane.chunks(width).enumerate() {
                let at = ((corner[0] + z) * image.dims[1] + corner[1] + y) * image.dims[2] + corner[2];
                result[at..at + width].copy_from_slice(row);
            }
            Ok(())
        };
        gaussian.smooth(padded, part.offset_in(&halo), part.dims(), &mut buffers, instructions, &mut store).unwrap();
        assert_eq!(planes, depth);
    }
    assert!(buffers.reserved_bytes() as u64 <= gaussian.memory(cell));
    result
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

#[test]
fn every_type_and_cut_gives_the_bits_of_the_plain_sums() {
    let mut random = fastrand::Rng::with_seed(11);
    for dtype in TYPES.iter().cycle().take(360) {
        let mut largest = [random.choice([1, 6]).unwrap(), 12, 70];
        random.shuffle(&mut largest);
        let dims = largest.map(|most| random.usize(1..=most));
        let sigma = dims.map(|_| random.choice([0.0, 0.2, 1.0, 3.0, 7.0]).unwrap() * random.f64());
        let image = Image::random(&mut random, dtype.parse().unwrap(), dims);
        let gaussian = Gaussian::new(sigma);
        let mut expected = image.cast.clone();
        for axis in 0..3 {
            expected = plain_pass(&expected, dims, axis, &gaussian.filters[axis].weights());
        }
        for instructions in [Instructions::Portable, Instructions::Best] {
            let cell = dims.map(|extent| random.u64(1 + extent as u64 / 8..=extent as u64 + 2));
            let found = in_boxes(&gaussian, image.voxels(), cell, random.u64(0..3), instructions);
            assert!(bits(&found) == bits(&expected), "{dtype} {dims:?}, sigma {sigma:?}, boxes of {cell:?}");
        }
    }
}

#[test]
fn the_weights_are_a_normalised_bell_cut_at_four_sigma() {
    for (sigma, radius) in [(0.0, 0), (1e-15, 0), (0.124, 0), (0.125, 1), (2.0, 8), (16.4, 66), (256.0, 1024)] {
        assert_eq!(Gaussian::new([sigma; 3]).radius(), [radius; 3]);
        let weights = Filter::new(sigma).weights();
        assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-14);
        for step in 1..=radius as usize {
            let ratio = weights[radius as usize + step] / weights[radius as usize];
            assert!((libm::log(ratio) + (step as f64 / sigma).powi(2) / 2.0).abs() < 1e-12);
        }
    }
}

#[test]
fn an_error_from_emit_ends_the_smoothing() {
    let dims = [5, 2, 3];
    let image = Voxels::packed(&[0; 30], DataType::Uint8, dims);
    let mut emitted = Vec::new();
    let mut emit = |z: usize, _: &[f32]| {
        emitted.push(z);
        if z == 1 { Err(Error::interrupted()) } else { Ok(()) }
    };
    let mut buffers = GaussianBuffers::default();
    let result = Gaussian::new([1.0; 3]).smooth(image, [0; 3], dims, &mut buffers, Instructions::Best, &mut emit);
    assert_eq!(result.unwrap_err().kind(), ErrorKind::Interrupted);
    assert_eq!(emitted, [0, 1]);
}
