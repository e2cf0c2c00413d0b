//! `stitch`, `fill-holes`, `distance` and `apply-field`, against plain versions.

use crate::oracle::{binary, flood_fill, neighbours};
use crate::support::*;
use ndarray::{Dimension, s};
use segtools::{FillHoles, Label, Stitch};
use std::collections::{BTreeMap, BTreeSet};

fn sizes(labels: &Labels) -> Vec<usize> {
    (1..=crate::oracle::count(labels)).map(|id| labels.iter().filter(|&&label| label == id).count()).collect()
}

#[test]
fn cells_that_merely_touch_at_a_seam_stay_apart() {
    for (left, right, expected) in
        [([(5, 1), (10, 2)], [(4, 2), (10, 1)], [18, 22]), ([(10, 5), (10, 5)], [(7, 1), (10, 2)], [34, 6])]
    {
        let tiled = Labels::from_shape_fn(vec![10, 4], |at| {
            [left, right][at[1] / 2].iter().find(|part| at[0] < part.0).unwrap().1
        });
        let sandbox = Sandbox::with(&tiled, &Stored::v3(&[10, 2]));
        assert_eq!(sandbox.ok("stitch in.zarr out.zarr --tile-shape 10,2")["objects"], 2);
        assert_eq!(sizes(&sandbox.load("out.zarr/0")), expected);
        sandbox.refuses("stitch in.zarr bad.zarr --tile-shape 1,10,2", 2, "y,x");
    }
    let mut tiled = zeros(&[4, 8]);
    tiled.slice_mut(s![1..3, 2..4]).fill(1);
    tiled.slice_mut(s![1..3, 4..6]).fill(7);
    assert_eq!(sizes(&Stitch::new().tile_shape([4, 4]).to_array(&tiled).unwrap()), [8]);
    assert_eq!(sizes(&Stitch::new().tile_shape([1, 4, 4]).to_array(tiled.insert_axis(ndarray::Axis(0))).unwrap()), [8]);
}

fn plain_stitch(tiled: &Labels, tile: [usize; 3], min_iou: f64) -> Labels {
    // Each id of each tile is first numbered by its first voxel.
    let mut known = BTreeMap::new();
    let mut objects = Labels::from_shape_fn(tiled.raw_dim(), |at| {
        let next = known.len() as u64 + 1;
        if tiled[&at] == 0 {
            0
        } else {
            *known.entry(([0, 1, 2].map(|axis| at[axis] / tile[axis]), tiled[&at])).or_insert(next)
        }
    });
    let mut joins = Vec::new();
    for (axis, seam) in
        (0..3).flat_map(|axis| (tile[axis]..tiled.shape()[axis]).step_by(tile[axis]).map(move |seam| (axis, seam)))
    {
        let [before, after] = [seam - 1, seam].map(|index| objects.index_axis(ndarray::Axis(axis), index));
        let pairs = Vec::from_iter(before.iter().copied().zip(after.iter().copied()));
        let iou = |(a, b): (u64, u64)| {
            pairs.iter().filter(|&&pair| pair == (a, b)).count() as f64
                / pairs.iter().filter(|pair| pair.0 == a || pair.1 == b).count() as f64
        };
        let touching = BTreeSet::from_iter(pairs.iter().copied().filter(|pair| pair.0 != 0 && pair.1 != 0));
        let beats = |rival: (u64, u64), pair: (u64, u64)| {
            (rival.0 == pair.0 || rival.1 == pair.1) && (iou(rival), pair) > (iou(pair), rival)
        };
        joins.extend(
            touching
                .iter()
                .copied()
                .filter(|&pair| iou(pair) >= min_iou && !touching.iter().any(|&rival| beats(rival, pair))),
        );
    }
    let mut roots = Vec::from_iter(0..=known.len() as u64);
    for (a, b) in joins {
        let (a, b) = (roots[a as usize], roots[b as usize]);
        roots.iter_mut().filter(|root| **root == a.max(b)).for_each(|root| *root = a.min(b));
    }
    let distinct = Vec::from_iter(BTreeSet::from_iter(roots.iter().copied()));
    objects.mapv_inplace(|object| distinct.binary_search(&roots[object as usize]).unwrap() as u64);
    objects
}

#[test]
fn stitching_equals_the_plain_version_for_any_blocks() {
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let shape = [(); 3].map(|()| random.usize(1..9));
        let tile = [(); 3].map(|()| random.usize(1..6));
        let block = [(); 3].map(|()| random.usize(1..7));
        let tiled = random_volume(random, &shape, 0.8, 3);
        let min_iou = random.choice([0.0, 0.25, 0.5]).unwrap();
        let stitch = Stitch::new()
            .tile_shape(tile.map(|len| len as u64))
            .block_shape(block.map(|len| len as u64))
            .min_iou(min_iou);
        assert_eq!(stitch.to_array::<u64>(&tiled).unwrap(), plain_stitch(&tiled, tile, min_iou), "seed {seed}");
    }
}

#[test]
fn only_a_closed_hole_in_one_label_is_filled() {
    let mut ring = zeros(&[7, 7]);
    ring.slice_mut(s![1..6, 1..6]).fill(1);
    let solid = ring.clone();
    ring.slice_mut(s![2..5, 2..5]).fill(0);
    let mut shared = ring.clone();
    shared[[3, 3]] = 2;
    let mut open = ring.clone();
    open[[1, 3]] = 0;
    for (input, expected, holes) in [(&ring, &solid, 1), (&shared, &shared, 0), (&open, &open, 0)] {
        let sandbox = Sandbox::with(input, &Stored::v3(&[4, 4]));
        assert_eq!(sandbox.ok("fill-holes in.zarr out.zarr --block-shape 4,4")["holes"], holes);
        assert_eq!(sandbox.load("out.zarr/0"), *expected);
    }
    let sandbox = Sandbox::with(&shared, &Stored::v3(&[1, 1]));
    sandbox.ok("label in.zarr out.zarr --min-size 2 --fill-holes --table out.csv --properties voxels --block-shape 1,1 --submit {} --workers 2");
    assert_eq!(
        (sandbox.load("out.zarr/0"), std::fs::read_to_string(sandbox.path("out.csv")).unwrap()),
        (solid, "label,voxels\n1,25\n".to_owned())
    );
}

#[test]
fn filling_equals_the_plain_version_for_any_blocks() {
    let plain = |labels: &Labels| {
        let pieces = flood_fill(&(1 - binary(labels)), "zyx", 1);
        let mut around = BTreeMap::<u64, BTreeSet<u64>>::new();
        for (at, &piece) in pieces.indexed_iter().filter(|(_, piece)| **piece != 0) {
            let beside = neighbours(at.slice(), labels.shape(), "zyx", 1);
            let is_on_border = beside.len() < 2 * labels.shape().iter().filter(|&&len| len > 1).count();
            around.entry(piece).or_default().extend(
                beside
                    .iter()
                    .map(|next| labels[&next[..]])
                    .filter(|&label| label != 0)
                    .chain(is_on_border.then_some(0)),
            );
        }
        labels
            + &pieces.mapv(|piece| {
                around.get(&piece).filter(|labels| labels.len() == 1).map_or(0, |labels| *labels.first().unwrap())
            })
    };
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let shape = [(); 3].map(|()| random.usize(1..11));
        let block = [(); 3].map(|()| random.u64(1..7));
        let rare = random.u64(1..30);
        let labels =
            random_volume(random, &shape, 0.8, 30).mapv(|value| if value > rare { 1 << 40 } else { value.min(1) });
        assert_eq!(
            FillHoles::new().block_shape(block).to_array::<u64>(&labels).unwrap(),
            plain(&labels),
            "seed {seed}"
        );
        let label = Label::new().block_shape(block).connectivity(1).fill_holes(true);
        assert_eq!(
            label.to_array::<u64>(&labels).unwrap(),
            plain(&flood_fill(&binary(&labels), "zyx", 1)),
            "seed {seed}"
        );
    }
}

fn floats(sandbox: &Sandbox) -> ndarray::ArrayD<f32> {
    sandbox.load("out.zarr/0").mapv(|bits| f32::from_bits(bits as u32))
}

#[test]
fn distances_equal_a_search_of_every_voxel() {
    for seed in 0..40 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let shape = [(); 3].map(|()| random.usize(1..11));
        let chunks = [(); 3].map(|()| random.usize(1..9));
        let block = [(); 3].map(|()| random.usize(1..6));
        let density = random.choice([0.02, 0.5, 0.98, 1.0]).unwrap();
        let size = [(); 3].map(|()| random.choice([0.3, 1.0, 2.5]).unwrap());
        let voxels = random_volume(random, &shape, density, 1);
        let is_signed = random.bool();
        let limit = random.choice([2.0, f64::INFINITY]).unwrap();
        let sandbox = Sandbox::with(&voxels, &Stored::v3(&chunks));
        let flags =
            [(is_signed, " --signed"), (limit == 2.0, " --max-distance 2"), (seed == 0, " --submit {} --workers 2")];
        let flags = String::from_iter(flags.iter().filter(|flag| flag.0).map(|flag| flag.1));
        sandbox.ok(&format!(
            "distance in.zarr out.zarr --voxel-size {},{},{} --block-shape {}{flags}",
            size[0],
            size[1],
            size[2],
            list(&block)
        ));
        let expected = ndarray::ArrayD::from_shape_fn(voxels.raw_dim(), |at| {
            let others = voxels.indexed_iter().filter(|(_, value)| **value != voxels[&at]);
            let squares = others.map(|(other, _)| {
                (0..3).map(|axis| (at[axis].abs_diff(other[axis]) as f64 * size[axis]).powi(2)).sum::<f64>()
            });
            let distance = squares.fold(f64::INFINITY, f64::min).sqrt().min(limit) as f32;
            [[0.0, distance], [distance, -distance]][usize::from(is_signed)][voxels[&at] as usize]
        });
        assert_eq!(floats(&sandbox), expected, "seed {seed}");
    }
}

#[test]
fn planes_too_large_for_memory_take_a_pass_for_each_axis() {
    let mut voxels = zeros(&[700, 900]) + 1;
    voxels[[3, 880]] = 0;
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[128, 128]));
    assert!(sandbox.ok("distance in.zarr out.zarr --memory 32M --threads 2")["seconds"]["lines"].is_number());
    assert!(
        floats(&sandbox)
            .indexed_iter()
            .all(|(at, &distance)| distance == (at[0] as f64 - 3.0).hypot(at[1] as f64 - 880.0) as f32)
    );
}

#[test]
fn a_field_is_interpolated_and_clamped() {
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &(zeros(&[2, 7]) + 12), &Stored::v3(&[1, 3]), "yx", &[1.0; 2], &[0.0; 2]);
    sandbox.save_image(
        "field.zarr",
        &array(&[2, 2], &[0, 4, 8, 12]),
        &Stored::v3(&[1, 1]),
        "yx",
        &[4.0; 2],
        &[0.0, 1.0],
    );
    let field =
        ndarray::array![[0.0_f32, 0.0, 1.0, 2.0, 3.0, 4.0, 4.0], [2.0, 2.0, 3.0, 4.0, 5.0, 6.0, 6.0]].into_dyn();
    let divided = field.mapv(|value| if value == 0.0 { 0.0 } else { 12.0 / value });
    for (op, expected) in [
        ("add", 12.0 + &field),
        ("subtract", 12.0 - &field),
        ("multiply --submit {} --workers 2", 12.0 * &field),
        ("divide", divided),
    ] {
        let outcome = sandbox
            .run(&format!("apply-field in.zarr field.zarr out.zarr --overwrite --block-shape 1,3 --quiet --op {op}"));
        assert_eq!((floats(&sandbox), outcome.stderr.contains("0 at 2 voxels")), (expected, op == "divide"));
    }
    sandbox.save("bare.zarr", &zeros(&[2, 2]), &Stored::v3(&[2, 2]));
    sandbox.refuses("apply-field in.zarr bare.zarr other.zarr --op add", 1, "--align extent");
}

#[test]
fn rounding_hides_no_zero_of_a_field() {
    let sandbox = Sandbox::with(&(zeros(&[1, 36]) + 100), &Stored::v3(&[1, 36]));
    sandbox.save("field.zarr", &array(&[1, 12], &[1, 1, 1, 0, 0, 0, 1, 1, 1, 0, 1, 1]), &Stored::v3(&[1, 12]));
    sandbox.ok("apply-field in.zarr field.zarr out.zarr --op divide --align extent");
    let result = sandbox.load("out.zarr/0");
    assert!((10..=16).chain([28]).all(|x| result[[0, x]] == 0));
    sandbox.save("empty.zarr", &zeros(&[0, 4]), &Stored::v3(&[1, 4]));
    sandbox.refuses("apply-field empty.zarr empty.zarr other.zarr --op add", 1, "no voxels");
}
