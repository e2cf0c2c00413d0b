//! `demo`: a sample volume, and the main job run on it.

use crate::options::RunOptions;
use crate::{Label, LabelReport, Preview};
use segtools_base::{IoContext, Result, ensure};
use segtools_grid::{Axis, AxisKind, DataType, Index, Region, Space, Voxels};
use segtools_system::files::names_in;
use segtools_volume::store::{Node, absolute};
use segtools_volume::write::metadata::{self, ImageKind};
use segtools_volume::write::{ArraySpec, ArrayWriter, Encoder};
use std::array::from_fn;
use std::path::Path;

pub(crate) const INPUT: &str = "probabilities.zarr";
pub(crate) const LABELS: &str = "objects.zarr";
pub(crate) const TABLE: &str = "objects.csv";
pub(crate) const PICTURE: &str = "objects.png";
/// Marks a folder as the demo's, so that running it again may replace its files.
const MARKER: &str = "segtools-demo.txt";
const SHAPE: Index = [96, 256, 256];
const CHUNKS: Index = [32, 64, 64];
/// In nanometres.
const VOXEL_SIZE: [f64; 3] = [16.0, 8.0, 8.0];

/// Writes the sample to a folder that is new, empty or an earlier demo's, and labels it.
pub(crate) fn run(folder: &Path, options: &RunOptions) -> Result<LabelReport> {
    let (engine, folder) = (options.engine()?, absolute(folder)?);
    let names = names_in(&folder)?;
    let is_free = names.is_empty() || names.iter().any(|name| name == MARKER);
    ensure!(is_free, Refused, "{} holds other files; name a new folder for the demo", folder.display());
    std::fs::create_dir_all(&folder).cannot("create", &folder)?;
    let root = Node::local(&folder, &folder)?;
    root.child(MARKER).write(b"`segtools demo` made this folder, and replaces its own files here when run again.\n")?;
    let progress = engine.monitor.stage("sample", None);
    write_sample(&root.child(INPUT))?;
    drop(progress);
    let mut label = Label::new().threshold(128).min_size("1e5nm3").overwrite(true).restart(true);
    label.run = options.clone();
    let report = label.table(folder.join(TABLE)).run(folder.join(INPUT), folder.join(LABELS))?;
    let mut preview = Preview::new().image(folder.join(INPUT)).overwrite(true);
    preview.run = options.clone();
    preview.run(folder.join(LABELS), folder.join(PICTURE))?;
    Ok(report)
}

fn write_sample(image: &Node) -> Result<()> {
    let axis = |(axis, name): (usize, &str)| Axis {
        scale: VOXEL_SIZE[axis],
        unit: Some("nanometer".to_owned()),
        ..Axis::new(name, AxisKind::Space, SHAPE[axis])
    };
    let space = Space::try_from(Vec::from_iter(["z", "y", "x"].into_iter().enumerate().map(axis)))?;
    let (spec, voxels) = (ArraySpec::temporary(&space, DataType::Uint8, CHUNKS), organelles());
    let (writer, mut encoder) = (ArrayWriter::new(spec.clone(), image.child("0"))?, Encoder::new(&spec)?);
    let whole = Region::whole([0, 0], SHAPE);
    for chunk in whole.tiles(CHUNKS) {
        let part = Voxels::packed(&voxels, DataType::Uint8, whole.dims()).crop(chunk.offset_in(&whole), chunk.dims());
        let mut file = writer.begin(&chunk);
        encoder.encode_voxels(part)?.map_or(Ok(()), |encoded| file.add(chunk.start, encoded))?;
        file.finish()?;
    }
    metadata::write_image(image, "probabilities", &[spec], &ImageKind::default())
}

/// What a network might predict for mitochondria: bent tubes with soft edges, among specks.
fn organelles() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut voxels = vec![0_u8; SHAPE.iter().product::<u64>() as usize];
    for tube in 0..700 {
        let (radius, steps) = if tube < 130 { (40.0 + 45.0 * random.f64(), random.u32(1..14)) } else { (14.0, 1) };
        let mut centre: [f64; 3] = from_fn(|axis| random.f64() * SHAPE[axis] as f64 * VOXEL_SIZE[axis]);
        let mut heading: [f64; 3] = from_fn(|_| random.f64() - 0.5);
        for _ in 0..steps {
            let bound =
                |sign: f64| from_fn(|axis| ((centre[axis] + sign * 1.4 * radius) / VOXEL_SIZE[axis] + 1.0) as u64);
            for at in (Region { frame: [0, 0], start: bound(-1.0), end: bound(1.0) })
                .intersect(&Region::whole([0, 0], SHAPE))
                .positions()
            {
                let distance =
                    (0..3).map(|axis| (at[axis] as f64 * VOXEL_SIZE[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt();
                let voxel = &mut voxels[((at[0] * SHAPE[1] + at[1]) * SHAPE[2] + at[2]) as usize];
                *voxel = (*voxel).max((128.0 + 400.0 * (1.0 - distance / radius)) as u8);
            }
            heading = heading.map(|along| along + 0.25 * (random.f64() - 0.5));
            let length = heading.iter().map(|along| along * along).sum::<f64>().sqrt();
            centre = from_fn(|axis| centre[axis] + heading[axis] / length * radius / 2.5);
        }
    }
    voxels
}
