//! Tables, lists of ids and the reduction stay within `--memory`, however many objects and blocks there are.

use crate::support::*;
use flate2::{Compression, read::GzEncoder};
use parquet::file::reader::SerializedFileReader;
use std::fmt::Write;
use std::fs;
use std::io::Read;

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

/// A gzipped NIfTI file of a square of uint32.
fn gzipped_nifti(square: &Labels) -> Vec<u8> {
    let side = square.shape()[0] as i16;
    let mut header = [0; 352];
    let mut put = |at: usize, bytes: &[u8]| header[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, &348_i32.to_le_bytes()); // sizeof_hdr
    put(40, [2, side, side].map(i16::to_le_bytes).as_flattened()); // dim
    put(70, [768, 32].map(i16::to_le_bytes).as_flattened()); // datatype and bitpix
    put(76, [1.0; 3].map(f32::to_le_bytes).as_flattened()); // pixdim
    put(108, &352_f32.to_le_bytes()); // vox_offset
    put(344, b"n+1");
    let voxels = square.iter().flat_map(|&id| (id as u32).to_le_bytes());
    let plain = Vec::from_iter(header.into_iter().chain(voxels));
    let mut gzipped = Vec::new();
    GzEncoder::new(plain.as_slice(), Compression::fast()).read_to_end(&mut gzipped).unwrap();
    gzipped
}

/// The inflated copy is open in the work folder while that is emptied, and on Windows or a share it has a name.
#[test]
fn blocks_of_a_gzipped_input_are_made_smaller_too() {
    let sandbox = Sandbox::new();
    sandbox.write("in.nii.gz", gzipped_nifti(&shuffled(&[512, 512])));
    sandbox.fails("measure in.nii.gz out.csv --memory 64M --block-shape 512,512", 1, "pass --memory");
    assert_eq!(sandbox.ok_within("measure in.nii.gz out.csv", 64)["objects"], 512 * 512);
    assert_eq!(sandbox.names(), ["in.nii.gz", "out.csv"]);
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

#[test]
fn workers_reduce_a_large_table() {
    let voxels = shuffled(&[256, 512]);
    // Each object has a piece in two blocks.
    let sandbox = Sandbox::with(&voxels.mapv(|id| id / 2), &Stored::v3(&[128, 128]).dtype("<u4"));
    let measure = "measure in.zarr --intensity in.zarr --properties all --where label>9 --block-shape 16,16";
    let workers = "--submit {} --workers 2 --cluster-startup 0 --memory 32M";
    sandbox.ok(&format!("{measure} here.csv"));
    let report = sandbox.ok(&format!("{measure} there.csv {workers}"));
    assert!(report["seconds"]["sort1"].is_number() && report["seconds"]["join"].is_number(), "{report}");
    assert!(fs::read(sandbox.path("there.csv")).unwrap() == fs::read(sandbox.path("here.csv")).unwrap());

    let rows = |name: &str| {
        let file = SerializedFileReader::new(fs::File::open(sandbox.path(name)).unwrap()).unwrap();
        Vec::from_iter(file.into_iter().map(|row| row.unwrap()))
    };
    let measure = "measure in.zarr --properties voxels,bbox";
    sandbox.ok(&format!("{measure} here.parquet"));
    let report = sandbox.ok(&format!("{measure} there.parquet {workers}"));
    assert!(report["seconds"]["join"].is_number() && report["objects"] == 256 * 256, "{report}");
    assert!(rows("there.parquet") == rows("here.parquet"));
}

#[test]
fn later_stages_take_smaller_blocks_too() {
    let voxels = shuffled(&[4, 256, 256]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 256, 256]).dtype("<u4"));
    let label = "label in.zarr out.zarr --multilabel --fill-holes --table out.csv --properties voxels --threads 64";
    assert_eq!(sandbox.ok_within(label, 64)["objects"], voxels.len());
    assert!(sandbox.load("out.zarr/0").into_iter().eq(1..=voxels.len() as u64));
    assert_eq!(fs::read_to_string(sandbox.path("out.csv")).unwrap().lines().count(), 1 + voxels.len());
}

#[test]
fn a_chunk_with_too_many_runs_is_written_in_parts() {
    let voxels = shuffled(&[16, 256, 256]);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 64, 64]).dtype("<u4"));
    sandbox.write("pairs.txt", "1 2\n");
    sandbox.ok_within("relabel in.zarr out.zarr --merge pairs.txt --chunks 16,256,256 --threads 64", 64);
    assert_eq!(sandbox.load("out.zarr/0"), voxels.mapv(|id| if id == 2 { 1 } else { id }));
}
