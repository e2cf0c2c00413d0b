//! `info`: what an array or image holds.

mod histogram;
mod history;
mod plot;

use super::picture::Picture;
use crate::builder::{self, Builder, Operands};
use crate::job::Setup;
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::guesses::Remark;
use crate::job::report::Report;
use crate::options::{RunOptions, SelectOptions};
use crate::sources::volume::InputVolume;
use rayon::prelude::*;
use segtools_base::text::{count, join};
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
use segtools_volume::store::absolute;
use segtools_volume::{ChunkWalk, Selection, Volume};
use serde::Serialize;
use serde_json::{Number, Value};
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use histogram::ChannelHistogram;

const TABLE_FORMAT: &str = "parquet";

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

/// What [`Info`] found. A table has only a path, a format, a shape, columns and a provenance.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct InfoReport {
    /// The absolute path or URL of the array.
    pub path: String,
    /// How it is stored, such as `zarr3`.
    pub format: String,
    /// The length of each axis.
    pub shape: Vec<u64>,
    /// The element type, such as `uint8`.
    pub dtype: String,
    /// The shape of a chunk.
    pub chunks: Vec<u64>,
    /// The shape of a shard, if chunks are stored in shards.
    pub shards: Option<Vec<u64>>,
    /// The codecs' names.
    pub codecs: Vec<String>,
    /// The name of each axis.
    pub axes: Vec<String>,
    /// The voxel size along each spatial axis. It is negative along a flipped one.
    pub voxel_size: Vec<f64>,
    /// The first voxel's centre along each spatial axis.
    pub origin: Vec<f64>,
    /// The unit of each spatial axis.
    pub unit: Vec<Option<String>>,
    /// The convention by which the metadata gives coordinates, if it does.
    pub convention: Option<String>,
    /// The named coordinate system that they are in.
    pub coordinates: Option<String>,
    /// All the named coordinate systems that the metadata offers.
    pub coordinate_systems: Vec<String>,
    /// The number of levels in the image.
    pub levels: usize,
    /// The channels' names.
    pub channels: Vec<String>,
    /// The voxels' statistics, if they were asked for.
    #[serde(flatten)]
    pub statistics: Option<Statistics>,
    /// Each selected channel's values, if they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub histogram: Option<Vec<ChannelHistogram>>,
    /// The absolute path or URL of their picture, if one was drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plot: Option<String>,
    /// The names of a table's columns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// What it records of how segtools made it: `version`, `command`, `options`, `arguments` and `inputs`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Value>,
    /// Where that record lies.
    #[serde(skip)]
    root: String,
}

/// Statistics of all voxels. NaN counts as not 0, and is left out of the rest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// The smallest value, exact for integers; `None` if there is no finite one.
    pub min: Option<Number>,
    /// The largest value, likewise.
    pub max: Option<Number>,
    /// The mean.
    pub mean: f64,
    /// The number of voxels that are not 0.
    pub nonzero: u64,
}

fn line(name: &str, value: &str) -> String {
    format!("{name:<11} {value}")
}

impl Report for InfoReport {
    const IS_ANSWER: bool = true;

    fn summary(&self) -> String {
        let mut lines = if self.format == TABLE_FORMAT { self.lines_of_table() } else { self.lines_of_volume() };
        lines.extend(self.provenance.iter().flat_map(|record| history::lines(record, &self.root)));
        lines.extend(self.histogram.iter().flatten().map(|channel| format!("\n{}", channel.summary())));
        lines.join("\n")
    }
}

impl InfoReport {
    fn of_table(path: &Path, facts: TableFacts) -> Result<Self> {
        let path = absolute(path)?.display().to_string();
        Ok(Self {
            root: path.clone(),
            path,
            format: TABLE_FORMAT.to_owned(),
            shape: vec![facts.rows, facts.columns.len() as u64],
            columns: facts.columns,
            provenance: Some(facts.provenance).filter(|record| !record.is_null()),
            ..Self::default()
        })
    }

    fn lines_of_table(&self) -> Vec<String> {
        vec![
            line("path", &self.path),
            line("format", &self.format),
            line("rows", &count(self.shape[0])),
            line("columns", &self.columns.join(", ")),
        ]
    }

    fn lines_of_volume(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut show = |name: &str, value: &str| lines.push(line(name, value));
        show("path", &self.path);
        show("format", &self.format);
        show("axes", &self.axes.join(", "));
        show("shape", &join(&self.shape, " x "));
        show("type", &self.dtype);
        show("chunks", &join(&self.chunks, " x "));
        if let Some(shards) = &self.shards {
            show("shards", &join(shards, " x "));
        }
        if !self.codecs.is_empty() {
            show("codecs", &self.codecs.join(", "));
        }
        if self.has_coordinates() {
            show("voxel size", &format!("{} {}", join(&self.voxel_size, " x "), self.units()));
            show("origin", &join(&self.origin, ", "));
        } else {
            show("voxel size", "none: sizes are in voxels");
        }
        if let Some(convention) = &self.convention {
            show("convention", convention);
        }
        if let Some(name) = &self.coordinates {
            show("coordinates", name);
        }
        if self.coordinate_systems.len() > 1 {
            show("systems", &self.coordinate_systems.join(", "));
        }
        show("levels", &self.levels.to_string());
        if self.channels.iter().any(|name| !name.is_empty()) {
            show("channels", &self.channels.join(", "));
        }
        if let Some(statistics) = &self.statistics {
            let text = |end: &Option<Number>| end.as_ref().map_or("not finite".to_owned(), Number::to_string);
            show("min", &text(&statistics.min));
            show("max", &text(&statistics.max));
            show("mean", &statistics.mean.to_string());
            show("nonzero", &count(statistics.nonzero));
        }
        if let Some(plot) = &self.plot {
            show("plot", plot);
        }
        lines
    }

    fn has_coordinates(&self) -> bool {
        self.voxel_size.iter().any(|&size| size != 1.0)
            || self.origin.iter().any(|&origin| origin != 0.0)
            || self.unit.iter().any(Option::is_some)
    }

    /// The axes' unit, or each one's if they differ.
    fn units(&self) -> String {
        let mut units: Vec<_> = self.unit.iter().map(|unit| unit.as_deref().unwrap_or("(no unit)")).collect();
        if units.windows(2).all(|pair| pair[0] == pair[1]) {
            units.truncate(1);
        }
        units.join(", ")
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
