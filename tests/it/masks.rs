//! A second volume at another resolution.

use crate::oracle::flood_fill;
use crate::support::*;
use ndarray::s;

#[test]
fn outside_its_extent_a_mask_is_zero() {
    let sandbox = Sandbox::new();
    let mut expected = zeros(&[11, 10]);
    sandbox.save_image("in.zarr", &(zeros(&[11, 10]) + 1), &Stored::v3(&[4, 4]), "yx", &[1.0; 2], &[0.0; 2]);
    sandbox.save_image("mask.zarr", &(zeros(&[2, 2]) + 1), &Stored::v3(&[1, 2]), "yx", &[4.0; 2], &[1.5; 2]);
    // A block that the mask rules out is not read, so its damage goes unseen.
    sandbox.write("in.zarr/s0/c/2/2", "damaged");
    assert_eq!(sandbox.ok("label in.zarr out.zarr --mask mask.zarr --block-shape 4,4")["objects"], 1);
    expected.slice_mut(s![..8, ..8]).fill(1);
    assert_eq!(sandbox.load("out.zarr/0"), expected);

    sandbox.save_image("far.zarr", &(zeros(&[2, 2]) + 1), &Stored::v3(&[1, 2]), "yx", &[4.0; 2], &[99.0; 2]);
    sandbox.refuses("label in.zarr other.zarr --mask far.zarr", 1, "do not overlap");
    sandbox.refuses("label in.zarr other.zarr --mask mask.zarr --roi 9:,:", 1, "do not overlap");
}

#[test]
fn corrections_hold_for_a_second_volume_with_the_same_metadata() {
    let sandbox = Sandbox::new();
    let voxels = random_volume(&mut fastrand::Rng::with_seed(0), &[6, 6, 6], 0.2, 1);
    sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[6, 6, 6]), "zyx", &[1.0; 3], &[0.0; 3]);
    for option in ["--voxel-size 0.5,0.2,0.2", "--unit um", "--axes xyz", "--axes tyx"] {
        sandbox.ok(&format!("label in.zarr out.zarr --overwrite --mask in.zarr {option}"));
        assert_eq!(sandbox.load("out.zarr/0").mapv(|id| id.min(1)), voxels, "{option}");
    }
}

#[test]
fn masks_of_any_resolution_and_axis_order_give_the_nearest_voxel() {
    for seed in 0..50 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        let voxels = random_volume(random, &[7, 9, 12], 0.8, 1);
        let mask = random_volume(random, &[6, 5, 8], 0.7, 3);
        let scale = [(); 3].map(|()| random.choice([0.5, 1.0, 2.0, 3.0]).unwrap());
        let origin = [(); 3].map(|()| f64::from(random.i8(-2..5)) / 2.0);
        sandbox.save_image("in.zarr", &voxels, &Stored::v3(&[3, 4, 5]), "zyx", &[1.0; 3], &[0.0; 3]);
        let reversed = |[z, y, x]: [f64; 3]| [x, y, z];
        match random.bool() {
            true => sandbox.save_image("mask.zarr", &mask, &Stored::v3(&[2, 3, 3]), "zyx", &scale, &origin),
            false => sandbox.save_image(
                "mask.zarr",
                &mask.t().to_owned(),
                &Stored::v3(&[2, 3, 3]),
                "xyz",
                &reversed(scale),
                &reversed(origin),
            ),
        }
        type Test = fn(u64) -> bool;
        let rules: [(&str, Test); 3] = [
            ("--mask", |value| value != 0),
            ("--exclude-mask", |value| value == 0),
            ("--mask-ids 1,3 --mask", |value| value % 2 == 1),
        ];
        let (flag, passes) = random.choice(rules).unwrap();
        let masked = Labels::from_shape_fn(voxels.raw_dim(), |at| {
            let nearest =
                [0, 1, 2].map(|axis| ((at[axis] as f64 - origin[axis]) / scale[axis] + 0.5).floor() as isize as usize);
            voxels[&at] * u64::from(passes(mask.get(nearest).copied().unwrap_or(0)))
        });
        sandbox.ok(&format!("label in.zarr out.zarr --roi 1:,:,2: --block-shape 3,4,6 {flag} mask.zarr"));
        let expected = flood_fill(&masked.slice(s![1.., .., 2..]).to_owned().into_dyn(), "zyx", 3);
        assert_eq!(sandbox.load("out.zarr/0"), expected, "seed {seed}");
    }
}

#[test]
fn without_coordinates_other_shapes_need_align_extent() {
    let sandbox = Sandbox::with(&(zeros(&[2, 6]) + 1), &Stored::v3(&[2, 2]));
    sandbox.save("mask.zarr", &array(&[1, 3], &[1, 0, 1]), &Stored::v3(&[1, 3]));
    sandbox.refuses("label in.zarr out.zarr --mask mask.zarr", 1, "--align extent");
    sandbox.ok("label in.zarr out.zarr --mask mask.zarr --align extent");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[2, 6], &[1, 1, 0, 0, 2, 2, 1, 1, 0, 0, 2, 2]));
}

#[test]
fn voxels_outside_the_intensity_image_are_left_out_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &array(&[1, 5], &[1, 1, 1, 0, 2]), &Stored::v3(&[1, 2]), "yx", &[1.0; 2], &[0.0; 2]);
    sandbox.save_image("image.zarr", &array(&[1, 2], &[10, 20]), &Stored::v3(&[1, 2]), "yx", &[1.0; 2], &[0.0; 2]);
    let outcome = sandbox.run("measure in.zarr - --intensity image.zarr --properties intensity --quiet");
    assert!(outcome.stderr.starts_with("warning: "));
    assert!(
        outcome.stdout.contains("\n1,10.0,20.0,15.0,5.0,30,0.0,0.66")
            && outcome.stdout.contains("\n2,NaN,NaN,NaN,NaN,0,NaN,NaN")
    );
}
