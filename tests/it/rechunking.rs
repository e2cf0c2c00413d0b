//! Chunks that lie across the boxes that are read.

use crate::server::Server;
use crate::support::*;
use ndarray::s;
use segtools_grid::{Index, Region};
use segtools_volume::image::Image;
use segtools_volume::store::{Access, Node};
use segtools_volume::{Host, ReadBuffers, Selection, Volume};
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

struct InFolder {
    folder: PathBuf,
    has_rechunked: Arc<AtomicBool>,
}

impl Host for InFolder {
    fn scratch_folder(&self) -> &Path {
        &self.folder
    }

    fn rechunking(&self) {
        self.has_rechunked.store(true, Relaxed);
    }

    fn keep_for_stage(&self, _: Arc<dyn Send + Sync>) {}
}

fn values(volume: &Volume, region: &Region, buffers: &mut ReadBuffers) -> Vec<u64> {
    let voxels = volume.read(region, buffers).unwrap();
    let each = voxels.rows().flat_map(|row| row.chunks(voxels.dtype.size()));
    each.map(|voxel| voxel.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))).collect()
}

#[test]
fn any_box_is_read_from_any_tiles() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut rechunked = 0;
    const CASES: usize = 60;
    for _ in 0..CASES {
        let shape = [5, 3, 9, 40, 50].map(|most| random.usize(most / 2..=most));
        let chunks = shape.map(|len| random.choice([len.div_ceil(4), len.div_ceil(2), len, len + 3]).unwrap());
        let density = random.choice([0.002, 1.0]).unwrap();
        let voxels = random_volume(&mut random, &shape, density, 255);
        let mut order = [0, 1, 2, 3, 4];
        if random.bool() {
            random.shuffle(&mut order);
        }
        let dtype = random.choice(["|u1", "<u2", "<u8"]).unwrap();
        let stored =
            Stored::v3(&chunks).dtype(dtype).order(&order).with("dimension_names", json!(["t", "c", "z", "y", "x"]));
        let sandbox = Sandbox::with(&voxels, &stored);
        let image = Image::open(&Node::at(&sandbox.path("in.zarr"), &Access::default()).unwrap(), 0).unwrap();
        let mut volume = Volume::new(image, &Selection::default()).unwrap();
        volume.share_memory(random.choice([20_000, 100_000]).unwrap());
        let has_rechunked = Arc::new(AtomicBool::new(false));
        volume.allow_rechunking(InFolder { folder: sandbox.path(""), has_rechunked: has_rechunked.clone() });

        let cell: Index = std::array::from_fn(|axis| random.u64(2..=shape[axis + 2] as u64));
        let grid = volume.space.grid(cell);
        let mut buffers = ReadBuffers::default();
        for region in (0..300).map(|_| grid.region(random.u64(0..grid.count()))) {
            let [t, c] = region.frame.map(|index| index as usize);
            let [z, y, x] = [0, 1, 2].map(|axis| region.start[axis] as usize..region.end[axis] as usize);
            assert!(values(&volume, &region, &mut buffers).iter().eq(voxels.slice(s![t, c, z, y, x])), "{region:?}");
        }
        // On Windows a temporary file has a name until it is closed.
        if cfg!(windows) {
            drop(buffers);
            drop(volume);
        }
        assert_eq!(sandbox.names(), ["in.zarr"]);
        rechunked += usize::from(has_rechunked.load(Relaxed));
    }
    assert!(rechunked > CASES / 2);
}

#[test]
fn chunks_of_many_time_points_are_decoded_once() {
    const SHAPE: [usize; 3] = [100, 192, 192];
    let mut voxels = zeros(&SHAPE);
    for time in 0..SHAPE[0] {
        voxels.slice_mut(s![time, ..;16, time..time + 3]).fill(1 + time as u64);
        voxels.slice_mut(s![time, 1..;16, 150..;8]).fill(200);
    }
    let stored = Stored::v3(&[100, 16, 16]).dtype("<u8").with("dimension_names", json!(["t", "y", "x"]));
    let sandbox = Sandbox::with(&voxels, &stored);
    let server = Server::start(&sandbox, 1);
    let outcome = sandbox.run(&format!("convert {}/in.zarr out.zarr --chunks 192,192 --memory 48M", server.url));
    assert!(outcome.stderr.contains("note: rechunking"), "{}", outcome.stderr);
    assert_eq!(sandbox.load("out.zarr/0"), voxels);
    assert_eq!(server.fetches()["in.zarr"].counts.values().max(), Some(&1));
}

#[test]
fn few_pieces_of_an_output_cut_a_block() {
    let mut voxels = zeros(&[64, 1024, 1024]);
    voxels.slice_mut(s![.., ..;100, ..;100]).fill(1);
    for (chunks, output) in [([64, 64, 64], "1,1024,1024"), ([1, 1024, 1024], "64,64,64")] {
        let sandbox = Sandbox::with(&voxels, &Stored::v3(&chunks));
        let report = sandbox.ok_within(&format!("label in.zarr out.zarr --chunks {output} --work job --keep-work"), 96);
        assert_eq!(report["objects"], 121);
        let plans = sandbox.files("job/stages");
        let is_plan = |file: &&PathBuf| file.ends_with("plan.json") && with_slashes(file.display()).contains("/write-");
        let plan = sandbox.json(plans.iter().find(is_plan).unwrap().to_str().unwrap());
        let block = &sandbox.json("job/segtools-work.json")["job"]["block_shape"];
        let along = |axis: usize| {
            block[axis].as_u64().unwrap().div_ceil(plan["spec"]["write"]["piece"][axis].as_u64().unwrap())
        };
        assert!((0..3).map(along).product::<u64>() <= 4, "{block} {}", plan["spec"]["write"]["piece"]);
    }
}
