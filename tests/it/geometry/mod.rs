//! Axes, channels and coordinates, as other tools state them.

mod alignment;
mod conventions;
mod corrections;
mod damaged;
mod outputs;
mod systems;

use crate::support::*;
use ndarray::s;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// 24 voxels of id 1, centred on (1.5, 3, 4.5). At 2 x 0.5 x 0.5 their volume is 12.
fn the_box() -> Labels {
    let mut voxels = zeros(&[6, 16, 20]);
    voxels.slice_mut(s![1..3, 2..5, 3..7]).fill(1);
    voxels
}

/// Its middle plane: 12 pixels, centred on (3, 4.5).
fn the_rectangle() -> Labels {
    the_box().slice(s![1, .., ..]).to_owned().into_dyn()
}

/// A list of OME-Zarr's axes.
fn axes(letters: &str, unit: Option<&str>) -> Value {
    let axis = |letter| match letter {
        't' => json!({"name": "t", "type": "time"}),
        'c' => json!({"name": "c", "type": "channel"}),
        _ => json!({"name": letter, "type": "space", "unit": unit}),
    };
    letters.chars().map(axis).collect()
}

fn scale(factors: &[f64]) -> Value {
    json!({"type": "scale", "scale": factors})
}

fn translation(shifts: &[f64]) -> Value {
    json!({"type": "translation", "translation": shifts})
}

impl Sandbox {
    fn save_group(&self, name: &str, ome: Value) {
        let group = json!({"zarr_format": 3, "node_type": "group", "attributes": {"ome": ome}});
        self.write(&format!("{name}/zarr.json"), group.to_string());
    }

    fn save_plain(&self, name: &str, voxels: &Labels, attributes: Value) {
        self.save(name, voxels, &Stored::v3(&vec![5; voxels.ndim()]).dtype("<u2").with("attributes", attributes));
    }

    /// An image of OME-Zarr 0.5 with the one level `s0`.
    fn save_transformed(&self, name: &str, voxels: &Labels, axes: Value, transforms: Value) {
        self.save_plain(&format!("{name}/s0"), voxels, json!({}));
        let entry = json!({"axes": axes, "datasets": [{"path": "s0", "coordinateTransformations": transforms}]});
        self.save_group(name, json!({"version": "0.5", "multiscales": [entry]}));
    }

    /// The rows of `measure`, which must succeed.
    #[track_caller]
    fn rows(&self, arguments: &str) -> Vec<BTreeMap<String, f64>> {
        let outcome = self.run(&format!("measure {arguments} - --quiet"));
        assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.stderr);
        let mut lines = outcome.stdout.lines().map(|line| line.split(','));
        let names = Vec::from_iter(lines.next().unwrap().map(str::to_owned));
        let number = |cell: &str| cell.parse().unwrap_or(f64::NAN);
        lines.map(|cells| names.iter().cloned().zip(cells.map(number)).collect()).collect()
    }

    /// Some columns of the only row.
    #[track_caller]
    fn measured<const N: usize>(&self, arguments: &str, columns: [&str; N]) -> [f64; N] {
        let rows = self.rows(arguments);
        assert_eq!(rows.len(), 1, "{arguments}");
        columns.map(|column| rows[0][column])
    }

    /// What a command that must succeed says on stderr, without its progress.
    #[track_caller]
    fn warnings(&self, arguments: &str) -> String {
        let outcome = self.run(&format!("{arguments} --quiet"));
        assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.stderr);
        outcome.stderr
    }

    /// What `info` says of the axes, the voxel size and the origin.
    #[track_caller]
    fn geometry(&self, arguments: &str) -> Value {
        let info = self.ok(&format!("info {arguments}"));
        let names = String::from_iter(info["axes"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()));
        json!([names, info["voxel_size"], info["origin"]])
    }
}

const SIZE_AND_PLACE: [&str; 4] = ["volume", "centroid_z", "centroid_y", "centroid_x"];
