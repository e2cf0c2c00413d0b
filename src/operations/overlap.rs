//! `overlap`: one row for each pair of objects that share voxels.

use crate::builder::table_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::table::Batches;
use crate::job::{Job, Operation, Setup, Stages};
use crate::options::{AlignOptions, JobOptions, OverwriteOptions, SelectOptions};
use crate::sources::aligned::Alignment;
use crate::sources::pairing::Side;
use crate::stages::blocks::BlockCounts;
use crate::stages::overlap::{Counting, Extent, Listing, Lookout, Overlaps, Pairs, overlap_of};
use crate::stages::reduce::ObjectNumbers;
use segtools_base::Result;
use segtools_base::text::plural;
use segtools_blockwise::Engine;
use segtools_macros::options;
use segtools_table::Table;
use segtools_table::pairs::{self, PairColumns, PairRequest};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Counts the voxels that each object of one volume shares with each of another, on the finer of their grids.
///
/// ```
/// use ndarray::array;
///
/// let table = segtools::Overlap::new().to_table(&array![[1_u8, 1, 1, 1]], &array![[0_u8, 7, 7, 7]])?;
/// let row = table.rows().next().unwrap();
/// assert_eq!((row.integer("label_b"), row.voxels(), row.get("iou")), (Some(7), Some(3), Some(0.75)));
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Overlap)]
#[command(mut_arg("align", |flag| flag.help_heading("Input")))]
pub struct OverlapOptions {
    /// Also list the pairs with 0.
    #[arg(long)]
    background: bool,
    /// Keep only the pairs that match, such as `iou > 0.5`.
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    condition: Option<String>,
    #[command(flatten)]
    second: AlignOptions,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    #[serde(skip)]
    overwrite: OverwriteOptions,
    #[command(flatten)]
    job: JobOptions,
}

table_methods!(OverlapOptions => OverlapReport, a, b);

/// What [`Overlap`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OverlapReport {
    /// The number of rows.
    pub pairs: u64,
    /// The columns' names.
    pub columns: Vec<String>,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the table, or `-`.
    pub table: String,
    /// The size of the voxels that were counted along each spatial axis, in `unit`; `None` without coordinates.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl Report for OverlapReport {
    fn summary(&self) -> String {
        let coordinates = coordinates(self.voxel_size.as_deref(), self.unit.as_deref());
        format!(
            "{} in {}\n{coordinates}\n{}",
            plural(self.pairs, "pair"),
            self.table,
            effort(self.blocks, &self.seconds)
        )
    }
}

impl OperationReport for OverlapReport {
    const COUNTS: &[&str] = &["pairs"];
}

impl Operation for OverlapOptions {
    const SIGNATURE: Signature = Signature {
        name: "overlap",
        about: "Write a table with one row for each pair of objects that overlap in two volumes",
        examples: &[
            "mito.zarr cells.zarr pairs.parquet",
            "today.zarr yesterday.zarr same.csv --where 'iou > 0.5'",
            "plate.zarr plate.zarr/labels/cells pairs.csv --labels-name nuclei",
        ],
        inputs: &[Operand::new("a", "A", Operand::LABELS.help), Operand::new("b", "B", "Another, at any resolution")],
        product: Product::Table,
    };

    type Report = OverlapReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, OverlapReport>> {
        let target = setup.plan_table()?;
        let input = setup.open_labels()?;
        let alignment = Alignment::new(&input.template.placement, self.second.align.as_deref())?;
        let pairing = setup.open_pairing("second", &setup.operand(1), &input.template, alignment)?;
        setup.warn_of_extents(&pairing, "each is background where it does not reach");
        setup.blocks_depend_on("background", &self.background);
        let dtypes = [input.dtype(), pairing.second_dtype()];
        let request = PairRequest { space: pairing.space(), ids: dtypes, condition: self.condition.as_deref() };
        let columns = PairColumns::of_overlaps(request)?;

        Ok(Box::new(move |job| {
            let listings = vec![Listing::Pairs(Side::First), Listing::Sizes(Side::First), Listing::Sizes(Side::Second)];
            let lookout = Lookout { dtypes, listings, with_background: self.background };
            let extent = if self.background { Extent::Everything } else { Extent::Objects };
            let counting = Counting::new(Arc::new(input.labels()), &pairing, lookout, extent, &job.engine);
            let count = |block, job: &mut Job| counting.run("", block, &job.engine);
            let overlaps = job.in_blocks(counting.finer(), None, count)?.result;
            let table = OverlapTable { sizes: overlaps.both_sizes(&job.engine)?, overlaps, columns };
            Ok(OverlapReport {
                pairs: job.write_table(&table, &target)?,
                columns: table.empty().names(),
                blocks: table.overlaps.blocks(),
                voxel_size: pairing.space().stated_voxel_size(),
                unit: unit_of(pairing.space()),
                ..OverlapReport::default()
            })
        }))
    }
}

struct OverlapTable {
    columns: PairColumns<pairs::Overlap>,
    overlaps: Overlaps,
    sizes: [ObjectNumbers; 2],
}

impl Batches for OverlapTable {
    fn empty(&self) -> Table {
        self.columns.empty()
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let sizes = self.sizes.each_ref();
        let to_rows = |pairs: Pairs| {
            let mut rows = self.columns.rows(pairs.most());
            pairs.for_each_sized(sizes, |pair, voxels, sizes| {
                rows.add(pair, &overlap_of(voxels, sizes));
                Ok(())
            })?;
            prepare(rows.finish())
        };
        let scratch = self.overlaps.scratch(&sizes, engine);
        self.overlaps.reduce(Side::First, &scratch, self.empty().bytes_per_row(), to_rows, consume)
    }
}
