//! `demo`: a sample volume, and the main job run on it.

use super::preview::Preview;
use crate::builder::{self, Builder, Operands};
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::report::Report;
use crate::operations::label::Label;
use crate::operations::measure::Measure;
use crate::operations::merge::LabelReport;
use crate::operations::split::Split;
use crate::options::RunOptions;
use segtools_base::{IoContext, Result, ensure};
use segtools_grid::{Axis, AxisKind, DataType, Index, Region, Space, Voxels};
use segtools_macros::options;
use segtools_system::files::names_in;
use segtools_system::paths::absolute;
use segtools_system::shell;
use segtools_volume::store::Node;
use segtools_volume::write::ome::{self, ImageKind};
use segtools_volume::write::{ArraySpec, ArrayWriter, Encoder};
use serde::Serialize;
use std::array::from_fn;
use std::path::{Path, PathBuf};
use std::time::Instant;

const INPUT: &str = "probabilities.zarr";
const FUSED: &str = "fused.zarr";
const FUSED_PICTURE: &str = "fused.png";
const LABELS: &str = "objects.zarr";
const TABLE: &str = "objects.csv";
const PICTURE: &str = "objects.png";
/// Marks a folder as the demo's, so that running it again may replace its files.
const MARKER: &str = "segtools-demo.txt";
const LEAST_SIZE: &str = "1e5nm3";
const SHAPE: Index = [96, 256, 256];
const CHUNKS: Index = [32, 64, 64];
/// In nanometres.
const VOXEL_SIZE: [f64; 3] = [16.0, 8.0, 8.0];

/// Makes a sample prediction, labels it, splits the objects that are fused, and draws the result.
#[options(Demo)]
pub struct DemoOptions {
    #[command(flatten)]
    run: RunOptions,
}

impl Builder<'_, DemoOptions> {
    /// Writes to a folder that is new, empty or an earlier demo's.
    ///
    /// # Errors
    /// If the folder holds other files, or cannot be written.
    pub fn run(&self, folder: impl AsRef<Path>) -> Result<LabelReport> {
        Ok(builder::report(self, Operands::only(folder))?.label)
    }
}

#[derive(Serialize)]
pub(crate) struct DemoReport {
    #[serde(flatten)]
    label: LabelReport,
    #[serde(skip)]
    folder: PathBuf,
}

impl Report for DemoReport {
    fn summary(&self) -> String {
        let path = |name: &str| shell::quote(&self.folder.join(name).to_string_lossy());
        let [input, fused, labels, table, large] = [INPUT, FUSED, LABELS, TABLE, "large.zarr"].map(path);
        let [before, picture, thresholds] = [FUSED_PICTURE, PICTURE, "thresholds.png"].map(path);
        format!(
            "made a sample prediction, and ran:
  segtools label {input} {fused} --threshold 128 --min-size {LEAST_SIZE}
  segtools split {fused} {labels} --min-size {LEAST_SIZE}
  segtools measure {labels} {table}
  segtools preview {labels} {picture} --image {input}
{}

compare {before} with {picture}, and try next:
  segtools measure {labels} - --properties volume,surface --where 'not touches_border'
  segtools preview {input} {thresholds} --threshold 60,128,200
  segtools filter {labels} {large} --min-size 0.005um3
  segtools label --help",
            self.label.summary()
        )
    }
}

impl Command for DemoOptions {
    const SIGNATURE: Signature = Signature {
        name: "demo",
        about: "Make a sample volume, and run the main job on it",
        examples: &[""],
        inputs: &[Operand {
            default: Some("segtools-demo"),
            ..Operand::new("folder", "DIR", "A new folder for the sample and the results")
        }],
        product: Product::Nothing,
    };

    type Report = DemoReport;

    fn execute(&self, call: Call) -> Result<Finished<DemoReport>> {
        let engine = call.settings.engine()?;
        let given = call.stored_input()?;
        let folder = absolute(given)?;
        let root = claim(&folder)?;
        let progress = engine.monitor.stage("sample", None);
        write_sample(&root.child(INPUT))?;
        drop(progress);

        let started = Instant::now();
        let from_to = |input: &str, output: &str| Operands::to_path([folder.join(input).into()], folder.join(output));
        let label = Label::new().threshold(128).min_size(LEAST_SIZE).overwrite(true).restart(true);
        let mut label = run_with(&call, &label, from_to(INPUT, FUSED))?;
        let split = Split::new().min_size(LEAST_SIZE).overwrite(true).restart(true);
        let split = run_with(&call, &split, from_to(FUSED, LABELS))?;
        run_with(&call, &Measure::new().overwrite(true).restart(true), from_to(LABELS, TABLE))?;
        let preview = Preview::new().image(folder.join(INPUT)).overwrite(true);
        run_with(&call, &preview, from_to(FUSED, FUSED_PICTURE))?;
        run_with(&call, &preview, from_to(LABELS, PICTURE))?;

        label.objects = Some(split.objects);
        label.output = Some(split.output);
        label.table = Some(root.child(TABLE).to_string());
        label.seconds.insert("total".to_owned(), started.elapsed().as_secs_f64());
        Ok(DemoReport { label, folder: given.to_owned() }.into())
    }
}

/// Runs another command with the demo's threads, memory and observer.
fn run_with<C: Command>(demo: &Call, step: &Builder<C>, operands: Operands) -> Result<C::Report> {
    builder::with_call(step, operands, |mut call| {
        call.settings.run = demo.settings.run.clone();
        Ok(step.options.execute(call)?.report)
    })
}

/// Marks a folder as the demo's, unless it holds something else.
fn claim(folder: &Path) -> Result<Node> {
    let names = names_in(folder)?;
    let is_free = names.is_empty() || names.iter().any(|name| name == MARKER);
    ensure!(is_free, Refused, "{} holds other files; name a new folder for the demo", folder.display());
    std::fs::create_dir_all(folder).cannot("create", folder)?;
    let root = Node::local(folder, folder)?;
    root.child(MARKER).write(b"`segtools demo` made this folder, and replaces its own files here when run again.\n")?;
    Ok(root)
}

fn write_sample(image: &Node) -> Result<()> {
    let axis = |(axis, name): (usize, &str)| Axis {
        scale: VOXEL_SIZE[axis],
        unit: Some("nanometer".to_owned()),
        ..Axis::new(name, AxisKind::Space, SHAPE[axis])
    };
    let space = Space::try_from(Vec::from_iter(["z", "y", "x"].into_iter().enumerate().map(axis)))?;
    let spec = ArraySpec::temporary(&space, DataType::Uint8, CHUNKS);
    let voxels = organelles();
    let writer = ArrayWriter::new(spec.clone(), image.child("0"))?;
    let mut encoder = Encoder::new(&spec)?;
    let whole = Region::whole([0, 0], SHAPE);
    for chunk in whole.tiles(CHUNKS) {
        let part = Voxels::packed(&voxels, DataType::Uint8, whole.dims()).crop(chunk.offset_in(&whole), chunk.dims());
        let mut file = writer.begin(&chunk);
        encoder.encode_voxels(part)?.map_or(Ok(()), |encoded| file.add(chunk.start, encoded))?;
        file.finish()?;
    }
    ome::write_image(image, "probabilities", &[spec], &ImageKind::default())
}

/// What a network might predict for mitochondria: bent tubes with soft edges, and round ones that touch, among specks.
fn organelles() -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(7);
    let mut voxels = vec![0_u8; SHAPE.iter().product::<u64>() as usize];
    for tube in 0..700 {
        let is_speck = tube >= 130;
        let radius = if is_speck { 14.0 } else { 40.0 + 45.0 * random.f64() };
        let steps = if is_speck { 1 } else { random.u32(1..14) };
        let mut centre: [f64; 3] = from_fn(|axis| random.f64() * SHAPE[axis] as f64 * VOXEL_SIZE[axis]);
        let mut heading: [f64; 3] = from_fn(|_| random.f64() - 0.5);
        for _ in 0..steps {
            draw_ball(&mut voxels, centre, radius);
            heading = heading.map(|along| along + 0.25 * (random.f64() - 0.5));
            let length = heading.iter().map(|along| along * along).sum::<f64>().sqrt();
            centre = from_fn(|axis| centre[axis] + heading[axis] / length * radius / 2.5);
        }
    }
    (0..12).for_each(|string| draw_beads(&mut voxels, string % 3, &mut random));
    voxels
}

/// Draws a few balls that run into one another, in the middle plane across an axis, where a preview shows them.
fn draw_beads(voxels: &mut [u8], across: usize, random: &mut fastrand::Rng) {
    let share = |axis: usize| if axis == across { 0.5 } else { 0.15 + 0.7 * random.f64() };
    let shares: [f64; 3] = from_fn(share);
    let mut centre: [f64; 3] = from_fn(|axis| shares[axis] * SHAPE[axis] as f64 * VOXEL_SIZE[axis]);
    let radius = 70.0 + 30.0 * random.f64();
    let mut angle = std::f64::consts::TAU * random.f64();
    for _ in 0..random.u32(2..5) {
        draw_ball(voxels, centre, radius);
        centre[(across + 1) % 3] += 1.7 * radius * libm::cos(angle);
        centre[(across + 2) % 3] += 1.7 * radius * libm::sin(angle);
        angle += random.f64() - 0.5;
    }
}

/// Brightens the voxels around a centre, so that those within `radius` reach 128. Both are in nanometres.
fn draw_ball(voxels: &mut [u8], centre: [f64; 3], radius: f64) {
    let bound = |sign: f64| from_fn(|axis| ((centre[axis] + sign * 1.4 * radius) / VOXEL_SIZE[axis] + 1.0) as u64);
    let around = Region { frame: [0, 0], start: bound(-1.0), end: bound(1.0) };
    for at in around.intersect(&Region::whole([0, 0], SHAPE)).positions() {
        let distance =
            (0..3).map(|axis| (at[axis] as f64 * VOXEL_SIZE[axis] - centre[axis]).powi(2)).sum::<f64>().sqrt();
        let voxel = &mut voxels[((at[0] * SHAPE[1] + at[1]) * SHAPE[2] + at[2]) as usize];
        *voxel = (*voxel).max((128.0 + 400.0 * (1.0 - distance / radius)) as u8);
    }
}
