//! `measure`: one row for each object.

use crate::input::{Input, Source};
use crate::options::{ClusterOptions, RunOptions, SelectOptions, TableOptions, WorkOptions};
use crate::pipeline::measure::Measured;
use crate::pipeline::scan::Scan;
use crate::pipeline::{RunSource, blocks};
use crate::session::{BlockCounts, Output, Request, Seconds, Session, describe_job};
use crate::table::files::{self, Format};
use crate::table::plan::TablePlan;
use crate::{Row, Table};
use clap::Args;
use derive_setters::Setters;
use segtools_base::{Error, Result, ensure};
use segtools_volume::Volume;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::path::Path;

/// Measures every object of a label volume in one pass, as `skimage.measure.regionprops` would.
///
/// ```
/// use ndarray::array;
///
/// let labels = array![[1_u8, 1, 0], [0, 0, 7]];
/// let table = segtools::Measure::new().voxel_size([2.0, 0.5]).condition("voxels > 1").to_table(&labels)?;
/// let row = table.rows().next().unwrap();
/// assert_eq!((table.len(), row.label(), row.volume(), row.centroid()), (1, 1, Some(2.0), Some(vec![0.0, 0.25])));
/// # Ok::<(), segtools::Error>(())
/// ```
#[derive(Args, Clone, Debug, Default, Setters, serde::Serialize, serde::Deserialize)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Measure {
    /// The columns: any of voxels, volume, bbox, centroid, shape, surface and intensity, separated by commas, or all.
    /// Default: all but surface.
    #[arg(long, value_name = "LIST")]
    #[setters(generate, into)]
    pub(super) properties: Option<String>,
    /// Replace an existing table, once the new one is complete.
    #[arg(long)]
    #[setters(generate)]
    #[serde(skip)]
    pub(super) overwrite: bool,
    #[command(flatten)]
    pub(crate) measuring: TableOptions,
    #[command(flatten)]
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub(crate) cluster: ClusterOptions,
}

/// What [`Measure`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MeasureReport {
    /// The number of rows.
    pub objects: u64,
    /// The columns' names.
    pub columns: Vec<String>,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the table, or `-`.
    pub table: String,
    /// The voxel size along each spatial axis, in `unit`; `None` if the input has no coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl MeasureReport {
    pub(super) fn new(
        objects: u64,
        empty: &Table,
        space: &segtools_grid::Space,
        blocks: BlockCounts,
        output: &Output,
    ) -> Self {
        let (columns, unit) = (empty.columns.iter().map(|column| column.name.clone()).collect(), empty.unit.clone());
        Self {
            objects,
            columns,
            blocks,
            seconds: Seconds::new(),
            table: output.location(),
            voxel_size: space.stated_voxel_size(),
            unit,
        }
    }
}

/// Opens an input that must hold ids.
pub(super) fn open_labels<'a>(
    input: &'a Input,
    select: &SelectOptions,
    session: &mut Session,
) -> Result<(Volume<'a>, Source)> {
    let (volume, source) = session.open(input, &select.selection())?;
    let (name, dtype) = (volume.name(), volume.dtype());
    ensure!(
        !dtype.is_float(),
        Input,
        "{name} holds {dtype} values, but labels are integers; make labels with `segtools label`"
    );
    Ok((volume, source))
}

impl Measure {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes the table to a file that ends in `.csv`, `.tsv` or `.parquet`, or as CSV to stdout for `-`.
    ///
    /// # Errors
    /// If an option does not suit the input, the input cannot be read or holds floats, the table may not be written,
    /// the job does not fit in memory, or the observer cancels it.
    pub fn run<'a>(&self, labels: impl Into<Input<'a>>, table: impl AsRef<Path>) -> Result<MeasureReport> {
        let (labels, format, mut session) =
            (labels.into(), Format::of(table.as_ref())?, Session::new(&self.run, &self.cluster)?);
        let (scan, plan) = self.prepare(&labels, &mut session)?;
        let outputs = [Output::table(table.as_ref(), self.overwrite, &session.access)?];
        let job = describe_job("measure", scan.source(), &scan.volume, &[plan.describe()]);
        let finishing = json!([self.properties, self.measuring.condition]);
        if let Some(report) = session.begin(Request { job, finishing, outputs: &outputs, work: &self.work })? {
            return Ok(report);
        }
        let measured = self.measure(&scan, &plan, &mut session)?;
        let (staged, objects) = files::write(&(&plan.columns, &measured), format, &outputs[0], &mut session)?;
        let report = MeasureReport::new(
            objects,
            &plan.columns.empty(),
            scan.space(),
            BlockCounts::of(&measured.blocks),
            &outputs[0],
        );
        drop(measured);
        session.finish(&Vec::from_iter(outputs.iter().zip(staged)), &report)?;
        Ok(MeasureReport { seconds: session.seconds(), ..report })
    }

    /// Measures into a table in memory, without a work folder. The table does not count towards `memory`.
    ///
    /// # Errors
    /// As [`Self::run`].
    pub fn to_table<'a>(&self, labels: impl Into<Input<'a>>) -> Result<Table> {
        let mut whole: Option<Table> = None;
        let empty = self.for_each_batch(&labels.into(), |batch| {
            match &mut whole {
                Some(whole) => whole.append(&batch),
                none => *none = Some(batch),
            }
            Ok(())
        })?;
        Ok(whole.unwrap_or(empty))
    }

    /// Calls `visit` with each object in the table's order, without holding the table. The first error ends the loop.
    ///
    /// # Errors
    /// As [`Self::run`], and whatever `visit` returns.
    pub fn for_each_row<'a, E: From<Error>>(
        &self,
        labels: impl Into<Input<'a>>,
        mut visit: impl FnMut(Row) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut visited = Ok(());
        let measured = self.for_each_batch(&labels.into(), |batch| {
            visited = batch.rows().try_for_each(&mut visit);
            visited.as_ref().map_err(|_| Error::interrupted()).copied()
        });
        visited.and_then(|()| Ok(measured.map(drop)?))
    }

    /// Returns the table without rows.
    fn for_each_batch(&self, labels: &Input, visit: impl FnMut(Table) -> Result<()>) -> Result<Table> {
        let mut session = Session::new(&self.run, &self.cluster)?;
        let (scan, plan) = self.prepare(labels, &mut session)?;
        let measured = self.measure(&scan, &plan, &mut session)?;
        plan.columns.for_each_batch(&measured, &session.engine, Ok, visit)?;
        Ok(plan.columns.empty())
    }

    pub(super) fn prepare<'a>(&'a self, labels: &'a Input, session: &mut Session) -> Result<(Scan<'a>, TablePlan<'a>)> {
        let (volume, source) = open_labels(labels, &self.select, session)?;
        self.work.given_block_shape(&volume.space)?;
        let plan = TablePlan::new(
            &self.measuring,
            self.properties.as_slice(),
            (&volume.space, &volume.placement()),
            volume.dtype(),
            session,
        )?;
        Ok((Scan::labels(source, volume, session.engine.task_resources()), plan))
    }

    fn measure(&self, scan: &Scan, plan: &TablePlan, session: &mut Session) -> Result<Measured> {
        let block = session.block_shape(&self.work, scan.space(), |engine| blocks::choose(scan, None, engine))?;
        plan.measure(scan, block, &session.engine)
    }
}
