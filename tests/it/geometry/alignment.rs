//! Flipped axes, and coordinates that only count voxels.

use super::*;
use ndarray::Axis;

#[test]
fn a_flipped_axis_has_a_positive_size_and_falling_coordinates() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &the_box(), &Stored::v3(&[4; 3]), "zyx", &[2.0, -0.5, 0.5], &[10.0, 20.0, 30.0]);
    let expected = [12.0, 13.0, 18.5, 32.25];
    assert_eq!(sandbox.measured("in.zarr", SIZE_AND_PLACE), expected);
    assert_eq!(sandbox.measured("in.zarr --roi :,1:9,:", SIZE_AND_PLACE), expected);
    for levels in [1, 3] {
        let report = sandbox.ok(&format!("label in.zarr out.zarr --overwrite --min-size 12nm3 --num-levels {levels}"));
        assert_eq!(report["voxel_size"], json!([2.0, 0.5, 0.5]));
        assert_eq!(sandbox.measured("out.zarr", SIZE_AND_PLACE), expected);
    }
    assert_eq!(sandbox.geometry("out.zarr --level 1"), json!(["zyx", [2.0, -1.0, 1.0], [10.0, 19.75, 30.25]]));
    assert_eq!(sandbox.ok("label in.zarr none.zarr --min-size 12.1nm3")["objects"], 0);
}

/// Stores an image with some axes reversed, so that each voxel lies where it did.
fn save_flipped(sandbox: &Sandbox, name: &str, voxels: &Labels, step: [f64; 3], origin: [f64; 3], flips: [bool; 3]) {
    let mut voxels = voxels.clone();
    let mut steps = step;
    let mut origins = origin;
    for axis in (0..3).filter(|&axis| flips[axis]) {
        voxels.invert_axis(Axis(axis));
        origins[axis] += step[axis] * (voxels.shape()[axis] - 1) as f64;
        steps[axis] = -step[axis];
    }
    sandbox.save_image(name, &voxels, &Stored::v3(&[3, 4, 3]), "zyx", &steps, &origins);
}

#[test]
fn no_measurement_depends_on_which_way_the_axes_are_stored() {
    for seed in 0..12 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let labels = random_volume(random, &[5, 7, 9], 0.7, 3);
        let image = random_volume(random, &[4, 9, 5], 1.0, 200);
        // No voxel's centre lies halfway between two of the image's.
        let image_step = [[1.0, 2.0, 3.0], [0.5, 1.0, 2.0], [1.0, 2.0, 1.0]].map(|choices| choices[random.usize(0..3)]);
        let image_origin = [(); 3].map(|()| random.i32(-2..2) as f64 + 0.125);
        let measure = |flips: [[bool; 3]; 2]| {
            let sandbox = Sandbox::new();
            save_flipped(&sandbox, "labels", &labels, [1.0, 2.0, 1.0], [0.0; 3], flips[0]);
            save_flipped(&sandbox, "image", &image, image_step, image_origin, flips[1]);
            sandbox.ok("apply-field labels image product --op multiply --block-shape 2,3,4");
            sandbox.ok("smooth labels smoothed --sigma 1nm");
            sandbox.ok("distance labels depth");
            sandbox.ok("preview labels picture.png --image image");
            let with =
                |image| sandbox.rows(&format!("labels --intensity {image} --properties all --block-shape 2,3,4"));
            ["image", "product", "smoothed", "depth"].into_iter().flat_map(with).collect::<Vec<_>>()
        };
        let flips = [(); 2].map(|()| [(); 3].map(|()| random.bool()));
        for (flipped, plain) in measure(flips).iter().zip(measure([[false; 3]; 2])) {
            for (column, value) in plain.iter().filter(|(column, _)| !column.starts_with("bbox")) {
                let is_same = (flipped[column] - value).abs() <= 1e-5 * value.abs().max(1.0);
                assert!(is_same || value.is_nan() && flipped[column].is_nan(), "seed {seed}: {column}");
            }
        }
    }
}

/// Labels without coordinates and with two levels, and an image that holds each pixel's column.
fn with_levels(image_axes: Value) -> Sandbox {
    let sandbox = Sandbox::new();
    let mut labels = zeros(&[16, 20]);
    labels.slice_mut(s![2..6, 12..16]).fill(1);
    sandbox.save_plain("plain.zarr", &labels, json!({}));
    sandbox.ok("label plain.zarr labels.zarr --num-levels 2");
    let columns = Labels::from_shape_fn(vec![16, 20], |at| at[1] as u64);
    sandbox.save_transformed("image.zarr", &columns, image_axes, json!([scale(&[4.0; 2])]));
    sandbox
}

#[test]
fn a_level_s_ratio_is_no_voxel_size() {
    for unit in [None, Some("nanometer")] {
        let sandbox = with_levels(axes("yx", unit));
        let mean = |labels: &str| sandbox.measured(&format!("{labels} --intensity image.zarr"), ["intensity_mean"])[0];
        // The coarse pixels lie between columns 12 and 13, and 14 and 15.
        assert_eq!(["labels.zarr", "labels.zarr --level 1", "labels.zarr/1"].map(mean), [13.5, 14.0, 14.0]);
        sandbox.ok("label labels.zarr coarse.zarr --level 1");
        sandbox.ok("label labels.zarr crop.zarr --roi 1:9,10:");
        sandbox.ok("label crop.zarr inner.zarr --roi 1:,1:");
        assert_eq!(["coarse.zarr", "crop.zarr", "inner.zarr"].map(mean), [14.0, 13.5, 13.5]);
        assert_eq!(sandbox.ok("label image.zarr masked.zarr --mask labels.zarr/1")["objects"], 1);
        assert_eq!(sandbox.measured("masked.zarr", ["voxels"]), [16.0]);
        sandbox.save_transformed("other.zarr", &zeros(&[9, 9]), axes("yx", unit), json!([scale(&[4.0; 2])]));
        sandbox.refuses("measure labels.zarr - --level 1 --intensity other.zarr", 1, "shapes differ");
    }
}

#[test]
fn aligning_by_index_or_without_a_unit_is_a_guess() {
    let sandbox = with_levels(axes("yx", Some("nanometer")));
    let guesses = sandbox.ok("measure labels.zarr table.csv --intensity image.zarr")["guesses"].to_string();
    assert!(guesses.contains("aligned by index"), "{guesses}");
    let measure = "measure labels.zarr - --intensity image.zarr --voxel-size 4";
    assert!(sandbox.warnings(measure).contains("as if that were nanometer"));
    assert_eq!(sandbox.warnings(&format!("{measure} --unit nm")), "");
}
