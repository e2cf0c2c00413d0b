//! `label --no-merge`, and `merge`.

use crate::oracle::{flood_fill, keep_sizes};
use crate::support::*;
use serde_json::json;

#[test]
fn merge_runs_again_with_other_sizes_without_the_input() {
    let voxels = random_volume(&mut fastrand::Rng::with_seed(3), &[8, 12, 12], 0.12, 1);
    let sandbox = Sandbox::with(&voxels, &Stored::v2(&[4, 4, 4]));
    let report = sandbox.ok("label in.zarr --no-merge --work job --block-shape 4,6,12");
    assert_eq!(
        (&report["objects"], &report["blocks"]),
        (&json!(null), &json!({"total": 4, "computed": 4, "reused": 0}))
    );
    let first_block = ndarray::s![..4, ..6, ..];
    let local = flood_fill(&voxels.slice(first_block).to_owned().into_dyn(), "zyx", 3);
    assert_eq!(sandbox.load("job/blocks.zarr").slice(first_block).into_dyn(), local);

    std::fs::remove_dir_all(sandbox.path("in.zarr")).unwrap();
    for min in [1, 5, 5, 1] {
        assert_eq!(sandbox.ok(&format!("merge job out.zarr --overwrite --min-size {min}"))["blocks"]["reused"], 4);
        assert_eq!(sandbox.load("out.zarr/0"), keep_sizes(&flood_fill(&voxels, "zyx", 3), min..=u64::MAX));
    }
    sandbox.fails("merge job out.zarr --min-size 1", 1, "--overwrite");
    sandbox.fails("merge out.zarr other.zarr", 1, "not the work folder");
    assert_eq!(sandbox.ok("cleanup job")["deleted_by_key"], 4);
    assert_eq!(sandbox.names(), ["out.zarr"]);
}
