//! Running rounds of tasks, each of which may give its block a new file in a catalogue.

use super::catalogue::{Catalogue, Entry, Noted};
use crate::sources::rebuild::Named;
use crate::stages::blocks::BlockCounts;
use segtools_base::Result;
use segtools_blockwise::{Engine, Monitor, Progress, Records, Stage};
use serde_json::Value;

/// A round of this many tasks is not worth a job on a cluster, or a stage in the work folder.
const FEW_TASKS: usize = 16;

/// What flooding took.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effort {
    /// The blocks, as they were when each was first flooded.
    pub blocks: BlockCounts,
    /// The rounds until they agreed.
    pub rounds: u64,
}

impl Effort {
    /// Notes the counts of a pass over all blocks, if it is the first.
    pub(super) fn note_blocks(&mut self, counts: BlockCounts) {
        if self.blocks.total == 0 {
            self.blocks = counts;
        }
    }
}

/// A stage that reads a catalogue.
pub(super) trait RoundStage {
    /// The stage for the catalogue as it is.
    fn over<'a>(&'a self, catalogue: &'a Catalogue, round: u64) -> impl Stage + 'a;

    /// What workers rebuild that from.
    fn spec(&self, catalogue: &Catalogue, round: u64) -> Named;
}

pub(super) struct Rounds<'a, S> {
    name: &'a str,
    stage: &'a S,
    engine: &'a Engine,
    /// How many rounds are stages of their own, however small.
    always_kept: u64,
    /// Small rounds that follow one another are shown as one stage.
    small_rounds: Option<Progress>,
}

impl<'a, S: RoundStage> Rounds<'a, S> {
    pub fn new(name: &'a str, stage: &'a S, always_kept: u64, engine: &'a Engine) -> Self {
        Self { name, stage, engine, always_kept, small_rounds: None }
    }

    /// Runs the tasks of a round, counted from 1. It updates the catalogue, and tells `visit` of each task's result.
    pub fn run(
        &mut self,
        round: u64,
        tasks: &[u64],
        catalogue: &mut Catalogue,
        mut visit: impl FnMut(&Noted),
    ) -> Result<BlockCounts> {
        let records = self.run_tasks(round, tasks, catalogue)?;
        for record in records.iter() {
            let noted = Entry::of(record)?;
            catalogue.update(noted.entry)?;
            visit(&noted);
        }
        Ok(BlockCounts::of(&records))
    }

    fn run_tasks(&mut self, round: u64, tasks: &[u64], catalogue: &mut Catalogue) -> Result<Records> {
        let Self { name, stage, engine, .. } = *self;
        let fits_here = engine.resources.share(name, stage.over(catalogue, round).needs(), 1).is_ok();
        if round > self.always_kept && tasks.len() <= FEW_TASKS && fits_here && engine.monitor.rehearsal.is_none() {
            let progress = self.small_rounds.get_or_insert_with(|| engine.monitor.stage(name, None));
            // A resumed run does it again, and stores the same files.
            let silent = Engine::new(engine.resources, Monitor::new(None));
            let records = silent.run(name, &Value::Null, tasks, &stage.over(catalogue, round))?;
            return progress.advance(tasks.len() as u64).map(|()| records);
        }
        self.small_rounds = None;
        catalogue.share(engine)?;
        engine.run(&format!("{name}-{round}"), &stage.spec(catalogue, round).0, tasks, &stage.over(catalogue, round))
    }
}
