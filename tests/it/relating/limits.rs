//! Pairs, relatives and maps stay within `--memory`, however many there are.

use super::*;
use crate::bounded::shuffled;
use std::fmt::Write;

const SIDE: usize = 700;
const OBJECTS: usize = SIDE * SIDE;

#[test]
fn as_many_pairs_as_voxels() {
    let voxels = shuffled(&[SIDE, SIDE]);
    let stored = Stored::v3(&[128, 128]).dtype("<u4");
    let sandbox = Sandbox::with(&voxels, &stored);
    sandbox.save("other.zarr", &voxels.t().to_owned(), &stored);
    assert_eq!(sandbox.ok_within("overlap in.zarr other.zarr a.parquet --where iou==1", 48)["pairs"], OBJECTS);
    assert_eq!(sandbox.ok_within("compare in.zarr other.zarr", 48)["matched"], OBJECTS);
    assert_eq!(sandbox.ok_within("contacts in.zarr b.parquet", 48)["pairs"], 2 * SIDE * (SIDE - 1));
    let relatives = "--parent up=other.zarr --children down=other.zarr --parent-by centroid";
    let command = format!("measure in.zarr c.parquet {relatives} --where 'down_count == 1 and up_fraction == 1'");
    assert_eq!(sandbox.ok_within(&command, 48)["objects"], OBJECTS);
}

#[test]
fn more_pairs_and_values_than_fit() {
    let voxels = shuffled(&[200, 300]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[100, 100]).dtype("<u4"));
    // Three chains, in no order. As a map, it adds 3 to each id.
    let mut rows = String::new();
    (0..900_000_u64)
        .map(|step| step * 1_000_003 % 900_000 + 1)
        .for_each(|id| writeln!(rows, "{id},{}", id + 3).unwrap());
    sandbox.write("pairs.csv", format!("label,next\n{rows}"));
    sandbox.ok_within("relabel in.zarr merged.zarr --merge pairs.csv", 48);
    assert_eq!(sandbox.load("merged.zarr/0"), voxels.mapv(|id| (id - 1) % 3 + 1));
    sandbox.ok_within("relabel in.zarr mapped.zarr --map pairs.csv", 48);
    assert_eq!(sandbox.load("mapped.zarr/0"), voxels + 3);
}

#[test]
fn a_coarse_atlas_far_larger_than_the_cells_is_not_expanded() {
    let sandbox = Sandbox::new();
    let regions = array(&[2, 2, 2], &[1, 2, 3, 4, 5, 6, 7, 8]);
    sandbox.save_image("atlas.zarr", &regions, &Stored::v3(&[2; 3]), "zyx", &[1e5; 3], &[0.0; 3]);
    sandbox.save_image("cells.zarr", &regions, &Stored::v3(&[2; 3]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox.ok_within("measure atlas.zarr out.csv --children cells=cells.zarr", 48);
    let rows = Rows::read(&sandbox, "out.csv");
    assert_eq!(rows.column::<u64>("cells_count"), [8, 0, 0, 0, 0, 0, 0, 0]);
    assert!(is_close(rows.column::<f64>("cells_fraction")[0] * 1e15, 8.0));
}
