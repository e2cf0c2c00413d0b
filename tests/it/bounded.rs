//! Tables, lists of ids and the reduction stay within `--memory`, however many objects and blocks there are.

use crate::support::*;
use std::fmt::Write;
use std::fs;

/// Another id in every voxel, in no order.
pub fn shuffled(shape: &[usize]) -> Labels {
    let mut ids = Vec::from_iter(1..=shape.iter().product::<usize>() as u64);
    fastrand::Rng::with_seed(1).shuffle(&mut ids);
    array(shape, &ids)
}

#[test]
fn shuffled_ids_in_thousands_of_blocks() {
    let voxels = shuffled(&[512, 1024]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[128, 128]).dtype("<u4"));
    sandbox.ok_within("measure in.zarr out.csv --properties centroid --block-shape 8,8", 48);
    let mut expected = vec![String::new(); voxels.len()];
    for (at, &id) in voxels.indexed_iter() {
        expected[id as usize - 1] = format!("{id},{}.0,{}.0", at[0], at[1]);
    }
    assert!(fs::read_to_string(sandbox.path("out.csv")).unwrap().lines().skip(1).eq(&expected));
}

#[test]
fn a_block_with_too_many_objects_is_made_smaller_unless_it_was_asked_for() {
    let sandbox = Sandbox::with(&shuffled(&[512, 512]), &Stored::v3(&[512, 512]).dtype("<u4"));
    sandbox.fails("measure in.zarr out.csv --memory 64M --block-shape 512,512", 1, "pass --memory");
    assert_eq!(sandbox.ok_within("measure in.zarr out.csv", 64)["objects"], 512 * 512);
}

#[test]
fn millions_of_ids_to_keep() {
    let voxels = shuffled(&[200, 300]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[100, 100]).dtype("<u4"));
    let mut ids = String::from("label,note\n");
    // Every multiple of 3 below 6 million, in no order.
    (0..2_000_000_u64).for_each(|step| writeln!(ids, "{},checked", step * 1_000_003 % 2_000_000 * 3).unwrap());
    sandbox.write("ids.csv", ids);
    sandbox.ok_within("filter in.zarr out.zarr --keep-ids ids.csv", 64);
    assert_eq!(sandbox.load("out.zarr/0"), voxels.mapv(|id| if id % 3 == 0 { id } else { 0 }));
}

#[test]
fn a_plate_with_a_million_objects() {
    let sandbox = Sandbox::new();
    let stored = Stored::v3(&[256, 256]).dtype("<u4");
    sandbox.save_plate("plate", 4);
    for field in 0..4 {
        let name = format!("plate/A/1/{field}/labels/cells");
        sandbox.save_image(&name, &shuffled(&[512, 512]), &stored, "yx", &[1.0; 2], &[0.0; 2]);
    }
    let report = sandbox.ok_within("measure plate out.parquet --labels-name cells --properties voxels,bbox", 96);
    assert_eq!(report["objects"], 1 << 20);
}
