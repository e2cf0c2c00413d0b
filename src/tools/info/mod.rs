//! `info`: what an array or image holds.

mod histogram;
mod history;
mod plot;
mod report;

use super::picture::Picture;
use crate::builder::{self, Builder, Operands};
use crate::job::Setup;
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::guesses::Remark;
use crate::options::{RunOptions, SelectOptions};
use crate::sources::volume::InputVolume;
use rayon::prelude::*;
use segtools_base::{Result, ensure};
use segtools_blockwise::{Engine, Needs, Resources};
use segtools_grid::{AxisKind, DataType};
use segtools_kernels::summary::Summary;
use segtools_macros::options;
use segtools_table::read::TableFacts;
use segtools_table::write::Format;
use segtools_volume::array::Array;
use segtools_volume::geometry::Resolved;
use segtools_volume::image::Image;
use segtools_volume::{ChunkWalk, Selection, Volume};
use serde_json::{Number, Value};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use histogram::ChannelHistogram;
pub use report::{InfoReport, Statistics};

/// Describes an array or image of any rank, or a Parquet table, and says how segtools made it.
#[options(Info)]
pub struct InfoOptions {
    /// Also read every voxel, for the minimum, maximum, mean and the count that are not 0.
    #[arg(long)]
    stats: bool,
    /// Also show each channel's histogram, percentiles and automatic thresholds.
    #[arg(long)]
    histogram: bool,
    /// The same, and draw them in this picture.
    #[arg(long, value_name = "FILE.png")]
    plot: Option<PathBuf>,
    /// Replace an existing picture.
    #[arg(long, requires = "plot")]
    overwrite: bool,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    run: RunOptions,
}

impl Builder<'_, InfoOptions> {
    /// Describes the array or image at a path or URL.
    ///
    /// # Errors
    /// If there is none, or it cannot be read.
    pub fn run(&self, path: impl AsRef<Path>) -> Result<InfoReport> {
        builder::report(self, Operands::only(path))
    }
}

impl Command for InfoOptions {
    const SIGNATURE: Signature = Signature {
        name: "info",
        about: "Show a volume's shape, type, chunks and coordinates, and how it was made",
        examples: &["cells.zarr", "cells.zarr --level 2 --stats --json", "cells.zarr --histogram --plot cells.png"],
        inputs: &[Operand::new("path", "PATH", Operand::VOLUME.help)],
        product: Product::Nothing,
    };

    type Report = InfoReport;

    fn execute(&self, call: Call) -> Result<Finished<InfoReport>> {
        let path = &call.inputs[0];
        let is_table = matches!(Format::of(path), Ok(Format::Parquet)) && path.is_file();
        if let Some(facts) = is_table.then(|| TableFacts::of_parquet(path)).transpose()?.flatten() {
            let reads_voxels = self.stats || self.histogram || self.plot.is_some();
            ensure!(!reads_voxels, Usage, "a table has no voxels; leave out --stats, --histogram and --plot");
            return Ok(InfoReport::of_table(path, facts)?.into());
        }
        let engine = call.settings.engine()?;
        let selection = &call.settings.selection;
        let node = call.arrays.node(&call.inputs[0], &call.settings.access())?;
        let image = Image::open_selected(&node, selection)?;
        image.warnings.iter().for_each(|warning| engine.monitor.warn(warning));
        let layout = image.array.layout();
        let resolved = image.geometry.resolve(selection).map_err(|cause| cause.about(image.root()))?;
        let Resolved { mut axes, reference, guesses } = resolved;
        for guess in &guesses {
            call.settings.guesses.add(Remark::on_first(image.root().to_string(), guess), &engine.monitor);
        }
        let mut starts = vec![0; axes.len()];
        if selection.roi.is_some() || selection.channel.is_some() {
            let Volume { space, offset: [t, c, z, y, x], warnings, .. } = Volume::new(image.clone(), selection)?;
            warnings.iter().for_each(|warning| engine.monitor.warn(warning));
            axes = space.axes().to_vec();
            starts = space.to_axes([t, c], [z, y, x]);
        }
        let bounds: Vec<_> = starts.iter().zip(&axes).map(|(start, axis)| *start..start + axis.len).collect();
        let spatial = || axes.iter().filter(|axis| axis.kind == AxisKind::Space);
        let mut report = InfoReport {
            path: image.node.to_string(),
            format: format!("{:?}", layout.format).to_lowercase(),
            shape: axes.iter().map(|axis| axis.len).collect(),
            dtype: layout.dtype.to_string(),
            chunks: layout.chunks.clone(),
            shards: layout.shards.clone(),
            codecs: layout.codecs.clone(),
            axes: axes.iter().map(|axis| axis.name.clone()).collect(),
            voxel_size: spatial().map(|axis| axis.scale).collect(),
            origin: spatial().map(|axis| axis.origin).collect(),
            unit: spatial().map(|axis| axis.unit.clone()).collect(),
            convention: image.geometry.convention.clone(),
            coordinates: reference.system.map(|system| system.name),
            coordinate_systems: reference.offered.into_iter().map(|system| system.name).collect(),
            levels: image.level_count,
            channels: image.channel_names(),
            statistics: self.stats.then(|| statistics(&*image.array, &bounds, &engine)).transpose()?,
            provenance: Some(image.provenance.clone()).filter(|record| !record.is_null()),
            root: image.root().to_string(),
            ..InfoReport::default()
        };
        if self.histogram || self.plot.is_some() {
            self.add_histograms(call, &mut report)?;
        }
        Ok(report.into())
    }
}

impl InfoOptions {
    fn add_histograms(&self, call: Call, report: &mut InfoReport) -> Result<()> {
        let path = call.inputs[0].clone();
        let arrays = call.arrays;
        let mut setup = Setup::new(Self::SIGNATURE.name, call.shortened())?;
        let selection = setup.settings.selection.clone();
        let access = setup.settings.access();
        let all = InputVolume::open(&path, arrays, &selection, &access)?.volume;
        all.image().into_iter().for_each(|image| setup.protect(image.root().clone()));
        let output = self.plot.as_ref().map(|path| Picture::plan(path, self.overwrite, &mut setup)).transpose()?;
        let [_, first, ..] = all.offset;
        let [_, count] = all.space.frames();
        let mut histograms = Vec::new();
        for channel in first..first + count {
            let only = if count > 1 { Some(channel.to_string()) } else { selection.channel.clone() };
            let input = InputVolume::open(&path, arrays, &Selection { channel: only, ..selection.clone() }, &access)?;
            let found = ChannelHistogram::measure(&input.into_source(setup.engine.resources), &setup.engine)?;
            histograms.push(ChannelHistogram {
                channel,
                name: report.channels.get(channel as usize).cloned(),
                ..found
            });
        }
        if let Some(output) = output {
            plot::draw(&histograms).write(&output)?;
            report.plot = Some(output.location());
        }
        report.histogram = Some(histograms);
        Ok(())
    }
}

fn statistics(array: &dyn Array, bounds: &[Range<u64>], engine: &Engine) -> Result<Statistics> {
    let dtype = array.layout().dtype;
    let needs = Needs { per_task: ChunkWalk::memory(array), shared: 0, is_slow: array.is_slow() };
    let pool = Resources::pool(engine.resources.share("statistics", needs, usize::MAX)?.0)?;
    let walk = pool.install(|| ChunkWalk::new(array, bounds))?;
    ensure!(walk.parts() < 1 << 40, Usage, "the array has too many chunks for --stats; pass a --roi");
    let progress = engine.monitor.stage("statistics", Some(walk.parts()));
    let parts = (0..walk.parts()).into_par_iter().map_init(Default::default, |buffers, part| {
        let mut summary = Summary::default();
        walk.visit(part, buffers, |voxels| summary.add(dtype, voxels))?;
        progress.advance(1).map(|()| summary)
    });
    let mut summary = pool.install(|| parts.try_reduce(Summary::default, |a, b| Ok(a.combined(&b))))?;
    let voxels: u64 = bounds.iter().map(|bounds| bounds.end - bounds.start).product();
    summary.add_repeated(dtype, array.layout().fill, voxels - summary.voxels);
    let [min, max] = summary.range(dtype).map_or([None, None], |range| range.map(|bits| number(dtype, bits)));
    Ok(Statistics { min, max, mean: summary.mean(), nonzero: summary.nonzero })
}

fn number(dtype: DataType, bits: u64) -> Option<Number> {
    let value = match dtype.kind() {
        'f' => Value::from(dtype.float(bits)),
        'i' => Value::from(dtype.integer(bits) as i64),
        _ => Value::from(bits),
    };
    value.as_number().cloned()
}
