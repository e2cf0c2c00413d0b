//! `split` equals its definition: a watershed within each object, and then the rules for small pieces and for ids.

use crate::oracle::{Terrain, count, distance_to_other, neighbours, spatial_axes};
use crate::support::*;
use ndarray::{Axis, Dimension, s, stack};
use std::collections::{BTreeMap, BTreeSet};

/// The pieces in the order of their first voxels, each with its object.
fn in_order(pieces: &Labels, labels: &Labels) -> Vec<(u64, u64)> {
    let mut seen = BTreeSet::from([0]);
    pieces.iter().copied().zip(labels.iter().copied()).filter(|(piece, _)| seen.insert(*piece)).collect()
}

fn shared_area(pieces: &Labels, [one, other]: [u64; 2], size: &[f64]) -> f64 {
    let shape = pieces.shape();
    let own = pieces.indexed_iter().filter(|(_, piece)| **piece == one);
    let faces = own.flat_map(|(at, _)| {
        let across = neighbours(at.slice(), shape, spatial_axes(shape), 1).into_iter();
        across.filter(|next| pieces[&next[..]] == other).map(move |next| {
            (0..shape.len()).filter(|&axis| next[axis] == at[axis]).map(|axis| size[axis]).product::<f64>()
        })
    });
    faces.sum()
}

fn join_small(pieces: &mut Labels, labels: &Labels, least: usize, size: &[f64]) {
    loop {
        let order = in_order(pieces, labels);
        let siblings = |(piece, object): (u64, u64)| order.iter().filter(move |it| it.1 == object && it.0 != piece);
        let voxels = |piece: u64| pieces.iter().filter(|&&it| it == piece).count();
        let small = order.iter().filter(|&&it| voxels(it.0) < least && siblings(it).next().is_some());
        let Some(&small) = small.min_by_key(|it| voxels(it.0)) else { return };
        let area = |it: &&(u64, u64)| -shared_area(pieces, [small.0, it.0], size);
        let large = siblings(small).min_by(|one, other| area(one).partial_cmp(&area(other)).unwrap()).unwrap().0;
        pieces.mapv_inplace(|piece| if piece == small.0 { large } else { piece });
    }
}

fn with_ids(pieces: &Labels, labels: &Labels) -> Labels {
    let mut largest = count(labels);
    let mut kept = BTreeSet::new();
    let mut ids = BTreeMap::from([(0, 0)]);
    for (piece, object) in in_order(pieces, labels) {
        let keeps = kept.insert(object);
        largest += u64::from(!keeps);
        ids.insert(piece, if keeps { object } else { largest });
    }
    pieces.mapv(|piece| ids[&piece])
}

#[test]
fn any_shape_and_blocks_give_the_plain_pieces() {
    for seed in 0..60 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let layout = Layout::random(random, 1000);
        let size = layout.voxel_size(random);
        let labels = match random.u8(0..8) {
            0 => zeros(&layout.shape) + 255,
            1 | 2 => random_volume(random, &layout.shape, 0.9, 1) * 254,
            _ => random_boxes(random, &layout.shape, 2),
        };
        let finest = size.iter().copied().fold(f64::INFINITY, f64::min);
        let (depth, flag) =
            random.choice([(finest, ""), (0.0, "--min-depth 0"), (0.25, "--min-depth 0.25nm")]).unwrap();
        let least = random.choice([0, 0, 4, 25]).unwrap();
        let sandbox = Sandbox::with(&labels, &Stored::v3(&layout.chunks));
        let report = sandbox.ok(&format!(
            "split in.zarr out.zarr {flag} --min-size {least} --voxel-size {} --unit nm --block-shape {}",
            list(&size),
            list(&layout.blocks)
        ));

        let heights = distance_to_other(&labels, &size).mapv(|depth| -f64::from(depth as f32));
        let terrain = Terrain { heights, zones: labels.clone(), connectivity: size.len() };
        let mut pieces = terrain.watershed(&terrain.deep_minima(depth));
        join_small(&mut pieces, &labels, least, &size);
        assert_eq!(sandbox.load("out.zarr/0"), with_ids(&pieces, &labels), "seed {seed}");
        let order = in_order(&pieces, &labels);
        let is_split = |object: &u64| order.iter().filter(|it| it.1 == *object).count() > 1;
        assert_eq!(report["objects"], order.len(), "seed {seed}");
        assert_eq!(report["split"], BTreeSet::from_iter(order.iter().map(|it| it.1).filter(is_split)).len());
    }
}

/// Two squares with a bridge between them.
fn dumbbell(id: u64) -> Labels {
    let mut labels = zeros(&[9, 19]);
    labels.slice_mut(s![1..8, 1..8]).fill(id);
    labels.slice_mut(s![1..8, 11..18]).fill(id);
    labels.slice_mut(s![4, 8..11]).fill(id);
    labels
}

#[test]
fn new_ids_lie_above_those_of_every_frame_in_a_type_that_holds_them() {
    let labels = stack![Axis(0), dumbbell(3), dumbbell(127)];
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[1, 4, 4]).dtype("|i1"));
    let report = sandbox.ok("split in.zarr out.zarr --axes tyx");
    assert_eq!([&report["objects"], &report["split"]], [4, 2]);
    assert_eq!(sandbox.load("out.zarr/0").slice(s![.., 4, 4..;10]), ndarray::array![[3, 128], [127, 129]]);
    assert_eq!(sandbox.json("out.zarr/0/zarr.json")["data_type"], "int16");
    sandbox.fails("split in.zarr narrow.zarr --axes tyx --dtype int8", 1, "wider --dtype");
    sandbox.save("full.zarr", &dumbbell(u64::MAX), &Stored::v3(&[4, 4]).dtype("<u8"));
    sandbox.fails("split full.zarr none.zarr", 1, "filter --renumber");
}

#[test]
fn nothing_gives_nothing_and_a_bad_depth_is_refused() {
    let sandbox = Sandbox::with(&zeros(&[4, 4]), &Stored::v3(&[4, 4]));
    sandbox.refuses("split in.zarr out.zarr --min-depth -1", 2, "negative");
    sandbox.refuses("split in.zarr out.zarr --min-depth 2nm", 2, "--voxel-size");
    assert_eq!(sandbox.ok("split in.zarr out.zarr")["objects"], 0);
    assert_eq!(sandbox.load("out.zarr/0"), zeros(&[4, 4]));
}
