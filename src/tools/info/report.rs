//! What `info` reports, and its lines for people.

use super::{ChannelHistogram, history};
use crate::job::report::Report;
use segtools_base::Result;
use segtools_base::text::{count, join};
use segtools_system::paths::absolute;
use segtools_table::read::TableFacts;
use serde::Serialize;
use serde_json::{Number, Value};
use std::path::Path;

const TABLE_FORMAT: &str = "parquet";

/// What [`Info`](super::Info) found. A table has only a path, a format, a shape, columns and a provenance.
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
    pub(super) root: String,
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
    pub(super) fn of_table(path: &Path, facts: TableFacts) -> Result<Self> {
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
