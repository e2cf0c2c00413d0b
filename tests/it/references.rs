//! Which file a relative path in kerchunk's references means.

use crate::support::*;
use serde_json::json;

fn save_references(sandbox: &Sandbox, name: &str, target: &str) {
    let array = json!({
        "zarr_format": 2, "shape": [1, 3], "chunks": [1, 3], "dtype": "|u1",
        "fill_value": 0, "order": "C", "filters": null, "compressor": null,
    });
    sandbox.write(name, json!({"a/.zarray": array.to_string(), "a/0.0": [target]}).to_string());
}

/// The voxels that references lead to, and the warnings.
fn read(sandbox: &Sandbox, name: &str) -> (Vec<u64>, String) {
    let outcome = sandbox.run(&format!("convert {name}/a out.zarr --overwrite --quiet"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    (Vec::from_iter(sandbox.load("out.zarr/0")), outcome.stderr)
}

#[test]
fn a_path_that_could_mean_two_files_gets_a_warning_that_names_both() {
    let sandbox = Sandbox::new();
    save_references(&sandbox, "data/refs.json", "raw.bin");
    sandbox.write("raw.bin", [1, 1, 1]);
    assert_eq!(read(&sandbox, "data/refs.json"), (vec![1; 3], String::new()));

    sandbox.write("data/raw.bin", [2, 2, 2]);
    let [beside, here] = ["data/raw.bin", "raw.bin"].map(|name| with_slashes(sandbox.path(name).display()));
    let (voxels, warning) = read(&sandbox, "data/refs.json");
    assert_eq!(voxels, [2; 3]);
    assert!(warning.contains(&format!("as {beside}; fsspec would read {here}")), "{warning}");

    save_references(&sandbox, "data/absolute.json", &here);
    assert_eq!(read(&sandbox, "data/absolute.json"), (vec![1; 3], String::new()));
    save_references(&sandbox, "here.json", "raw.bin");
    assert_eq!(read(&sandbox, "here.json"), (vec![1; 3], String::new()));
}
