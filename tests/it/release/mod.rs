//! What release 0.1.0 offers, and so every later version. Add to these tests, but do not change what they expect.

mod columns;
mod flags;
mod json;
mod rust_builders;
mod rust_calls;
mod rust_types;
// The folders hold paths under /tmp, which is a link on other systems.
#[cfg(target_os = "linux")]
mod work_folders;

use crate::support::{Labels, Sandbox, Stored, array};
use serde_json::{Value, json};

/// An object of two voxels, and one of one.
fn two_objects() -> Labels {
    array(&[2, 2, 4], &[1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2])
}

/// Holds [`two_objects`] as the image `in.zarr`, and as the only field of `plate`.
fn sample() -> Sandbox {
    let sandbox = Sandbox::new();
    for image in ["in.zarr", "plate/A/1/0"] {
        sandbox.save_image(image, &two_objects(), &Stored::v3(&[2, 2, 2]), "zyx", &[2.0, 1.0, 1.0], &[0.0; 3]);
    }
    sandbox.write("plate/zarr.json", group(json!({"plate": {"wells": [{"path": "A/1"}]}})));
    sandbox.write("plate/A/1/zarr.json", group(json!({"well": {"images": [{"path": "0"}]}})));
    sandbox
}

fn group(ome: Value) -> String {
    json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}}).to_string()
}
