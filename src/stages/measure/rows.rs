//! The reduction on a cluster's workers, which also turn the objects into the bytes of the table.

use super::{Measured, Objects, Summing};
use crate::sources::rebuild::{Named, Part, Rebuilder, from_json};
use crate::stages::reduce::{Batch, BatchStage, Reducer, Scratch, SharedBatches, Step, sort_batch};
use segtools_base::Result;
use segtools_base::encoding::mix;
use segtools_blockwise::{Engine, Patience, Records, Stage};
use segtools_grid::{DataType, Space};
use segtools_table::objects::{Attached, Channels, Extra, ObjectColumns, Relative, Request};
use segtools_table::write::{Format, TableEncoder};
use serde::{Deserialize, Serialize};

const NAME: &str = "rows";
/// About how many bytes of the blocks' records one thread turns into rows in a second.
const BYTES_PER_SECOND: f64 = 40e6;

/// What decides a table's columns, but for any relatives and extras. It is a [`Request`] that owns its parts.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ColumnsSpec {
    pub space: Space,
    pub ids: DataType,
    pub properties: Option<String>,
    pub condition: Option<String>,
    pub channels: Option<Channels>,
}

impl ColumnsSpec {
    pub fn columns(&self, relatives: &[Relative], extras: &[Extra]) -> Result<ObjectColumns> {
        ObjectColumns::new(Request {
            space: &self.space,
            ids: self.ids,
            properties: self.properties.as_deref(),
            condition: self.condition.as_deref(),
            channels: self.channels.as_ref(),
            relatives,
            extras,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct RowsSpec {
    columns: ColumnsSpec,
    /// `None` for a stage that only sorts.
    format: Option<Format>,
    /// Of the blocks' records, and of the batches of this stage and of all before it.
    digest: u64,
}

pub(super) fn part() -> Part {
    Part::stage(NAME, work)
}

fn work(spec: RowsSpec, Rebuilder { assignment, .. }: &Rebuilder) -> Result<()> {
    let batches = from_json(&assignment.briefing)?;
    spec.with_stage(&batches, assignment.patience.clone(), |stage| assignment.run("table", stage))
}

impl RowsSpec {
    fn with_stage<T>(
        &self,
        batches: &SharedBatches,
        patience: Patience,
        run: impl FnOnce(&dyn Stage) -> Result<T>,
    ) -> Result<T> {
        let columns = self.columns.columns(&[], &[])?;
        let encoder = self.format.map(|format| TableEncoder::new(format, &columns.empty())).transpose()?;
        let make_record = |batch: Batch<Summing, 1>, record: &mut Vec<u8>| {
            let Some(encoder) = &encoder else { return sort_batch(batch, record) };
            let objects = Objects(batch);
            let mut rows = columns.rows();
            rows.reserve(objects.most());
            objects.for_each(|key, totals| {
                rows.add(key, totals, &Attached::default());
                Ok(())
            })?;
            let encoded = encoder.encode(&rows.finish())?;
            encoder.pack(encoded, record)
        };
        let reduction = &Summing { wanted: columns.wanted() };
        let bytes_per_key = columns.empty().bytes_per_row();
        run(&BatchStage { reduction, batches, patience, bytes_per_key, make_record: &make_record })
    }
}

impl Measured {
    /// The table as packed batches of rows, if there are workers and this process would take longer than starting them.
    pub fn rows_by_workers(&self, columns: &ColumnsSpec, format: Format, engine: &Engine) -> Result<Option<Records>> {
        let seconds_here = self.blocks.size() as f64 / BYTES_PER_SECOND / engine.resources.threads as f64;
        let Some(folder) = self.folder.as_ref().filter(|_| engine.are_workers_worth(seconds_here)) else {
            return Ok(None);
        };
        let scratch = Scratch { resources: engine.task_resources(), ..Scratch::of(engine) };
        let bytes_per_key = columns.columns(&[], &[])?.empty().bytes_per_row();
        let reducer = Reducer::<_, 1> { reduction: &self.summing, scratch: &scratch, name: "table", bytes_per_key };
        let mut digest = mix([self.blocks.digest(), self.seams.digest()]);
        let run = |step, batches: &SharedBatches| {
            digest = mix([digest, batches.digest]);
            let (name, format) = match step {
                Step::Sort { round } => (format!("sort{round}"), None),
                Step::Last => (reducer.name.to_owned(), Some(format)),
            };
            let spec = RowsSpec { columns: columns.clone(), format, digest };
            let tasks = engine.all_tasks(batches.count)?;
            spec.with_stage(batches, engine.patience(), |stage| {
                engine.run(&name, &Named::new(NAME, &spec).0, &tasks, stage)
            })
        };
        reducer.spread(self, &folder.0, run).map(Some)
    }
}
