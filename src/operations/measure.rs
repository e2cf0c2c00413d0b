//! `measure`: one row for each object.

use crate::builder::table_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::dry_run::Ids;
use crate::job::measuring::{Asked, Measuring};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::{Job, OpenedInput, Operation, Setup, Stages};
use crate::options::{JobOptions, OverwriteOptions, OwnColumns, RelativeOptions, SelectOptions, TableOptions};
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use segtools_base::text::plural;
use segtools_base::{Result, bail};
use segtools_macros::options;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Measures every object of a label volume as `skimage.measure.regionprops` would.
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
#[options(Measure)]
pub struct MeasureOptions {
    /// The groups of columns, separated by commas: voxels, volume, bbox, centroid, shape, surface and intensity, or all
    /// for those seven; and quantiles, correlation, topology, hull, ellipse and thickness. Default: all but surface.
    #[arg(long, value_name = "LIST")]
    properties: Option<String>,
    /// The grid to measure on: that of the `labels` (the default), or the `finest` of theirs and the intensity image's.
    #[arg(long, value_name = "labels|finest")]
    grid: Option<String>,
    #[command(flatten)]
    measuring: TableOptions,
    #[command(flatten)]
    relatives: RelativeOptions,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    #[serde(skip)]
    overwrite: OverwriteOptions,
    #[command(flatten)]
    job: JobOptions,
    #[command(flatten)]
    #[serde(skip)]
    pub(super) own: OwnColumns,
}

table_methods!(MeasureOptions => MeasureReport, labels);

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

impl Report for MeasureReport {
    fn summary(&self) -> String {
        let objects = plural(self.objects, "object");
        let columns = plural(self.columns.len() as u64, "column");
        let coordinates = coordinates(self.voxel_size.as_deref(), self.unit.as_deref());
        format!("{objects} and {columns} in {}\n{coordinates}\n{}", self.table, effort(self.blocks, &self.seconds))
    }
}

impl OperationReport for MeasureReport {
    const COUNTS: &[&str] = &["objects"];
}

impl Operation for MeasureOptions {
    const SIGNATURE: Signature = Signature {
        name: "measure",
        about: "Write a table with one row for each object",
        examples: &[
            "mito.zarr mito.parquet",
            "nuclei.zarr nuclei.csv --intensity cells.zarr --properties all",
            "nuclei.zarr nuclei.csv --intensity cells.zarr --properties volume,hull --percentiles 5,95",
            "mito.zarr - --properties volume --where 'volume >= 0.05um3 and not touches_border'",
            "cells.zarr cells.csv --children mito=mito.zarr --parent region=atlas.zarr",
            "plate.zarr nuclei.parquet --labels-name nuclei --intensity plate.zarr",
        ],
        inputs: &[Operand::LABELS],
        product: Product::Table,
    };

    type Report = MeasureReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, MeasureReport>> {
        let target = setup.plan_table()?;
        let input = setup.open_labels()?;
        let measuring = self.measuring(&input, setup)?;
        measuring.decides_blocks(setup);
        Ok(Box::new(move |job| {
            let labels: SharedRuns = Arc::new(input.labels());
            let on_grid = measuring.on_grid(labels.clone(), &job.engine);
            let measure = |block, job: &mut Job| measuring.measure(&*on_grid, block, &job.engine);
            let measured = job.in_blocks(&*on_grid, measuring.chunks_of_grid(), measure)?.result;
            job.sample_objects(&*on_grid, measured.grid().cell, Ids::Given)?;
            drop(on_grid);
            let table = measuring.complete(measured, &labels, job)?;
            Ok(MeasureReport {
                objects: job.write_table(&table, &target)?,
                columns: table.columns.empty().names(),
                blocks: table.measured.blocks(),
                voxel_size: measuring.space.stated_voxel_size(),
                unit: unit_of(&measuring.space),
                ..MeasureReport::default()
            })
        }))
    }
}

impl MeasureOptions {
    pub(super) fn measuring<'a>(&self, input: &OpenedInput, setup: &mut Setup<'a>) -> Result<Measuring<'a>> {
        let on_finest_grid = match self.grid.as_deref() {
            None | Some("labels") => false,
            Some("finest") => true,
            Some(other) => bail!(Usage, "--grid is labels or finest, not {other}"),
        };
        let asked =
            Asked { on_finest_grid, ..Asked::for_table(&self.measuring, &self.relatives, self.properties.as_deref()) };
        Measuring::plan(setup, asked, &input.template, input.dtype())
    }

    pub(super) fn has_relatives(&self) -> bool {
        self.relatives.count() > 0
    }

    pub(super) fn has_condition(&self) -> bool {
        self.measuring.condition.is_some()
    }
}
