//! What an output records of how it was made: the command, and its inputs with their own records.

mod history;
mod words;

use super::output::Output;
use super::{Job, Operation, Setup};
use crate::input::Arrays;
use crate::options::Options;
use crate::sources::rebuild::to_json;
use segtools_base::Result;
use segtools_system::paths::{Url, absolute};
use segtools_table::read::TableFacts;
use serde::Serialize;
use serde_json::Value;
use std::path::Path;
use words::Spelling;

pub(crate) use history::{Provenance, RecordedCommand, Source, Step};

/// Stands in a record for its own output, so that the same run gives the same bytes under any name.
const OWN_PLACE: &str = "OUT";
/// Where a work folder's marker keeps the record of the blocks in it.
pub(crate) const NOTE_OF_BLOCKS: &str = "provenance";

/// A path as a record gives it.
fn place_of(path: &Path) -> String {
    let text = path.to_string_lossy();
    if text == "-" || Url::parse(path).is_some() || Arrays::number(path).is_some() {
        return words::shareable(text.trim_end_matches('/'));
    }
    absolute(path).map_or_else(|_| text.into_owned(), |path| path.to_string_lossy().into_owned())
}

impl Setup<'_> {
    /// Has the record give a flag's value, where the caller has said the same in a way that only Rust has.
    pub fn record_option(&mut self, flag: &str, value: &impl Serialize) {
        self.recorded_options.insert(flag.to_owned(), to_json(value));
    }

    /// Adds an input to the record that is no volume or table.
    pub fn record_source(&mut self, source: Source) {
        self.recorded_sources.push(source);
    }

    /// The inputs, with what they say of themselves.
    pub(super) fn sources(&self) -> Vec<Source> {
        let volumes = self.inputs.volumes.iter().map(|watched| {
            let image = watched.volume().image();
            let path = watched.volume().image_at_path().map(|image| image.root().to_string());
            Source::new(path.as_deref(), image.map_or(&Value::Null, |image| &image.provenance))
        });
        let tables = self.inputs.id_files.iter().map(|file| {
            let path = Arrays::number(&file.path).is_none().then(|| place_of(&file.path));
            // A pipe can be read only once.
            let facts = file.path.is_file().then(|| TableFacts::of_parquet(&file.path).ok().flatten()).flatten();
            Source::new(path.as_deref(), &facts.map_or(Value::Null, |facts| facts.provenance))
        });
        self.recorded_sources.iter().cloned().chain(volumes).chain(tables).collect()
    }

    /// Makes the record, once the plan has opened all inputs.
    pub(super) fn record<O: Operation>(&mut self, operation: &O) {
        // A call on arrays in memory may be one of thousands, and stores nothing that could hold a record.
        if self.outputs.is_empty() && self.settings.work.work.is_none() {
            return;
        }
        let mut given = self.recorded_options.clone();
        let mut operands = self.operands.clone();
        operands.extend(self.destination.path().ok().map(Path::to_owned));
        let (mut labels_name, mut out_name) = (&self.settings.labels_name, &self.settings.out_name);
        // A field records the command for its whole plate.
        if let Some(plate) = self.settings.field.as_ref().map(|field| &field.plate_command) {
            (labels_name, out_name) = (&plate.labels_name, &plate.out_name);
            operands.clone_from(&plate.operands);
        }
        given.insert("labels_name".to_owned(), to_json(labels_name));
        given.insert("out_name".to_owned(), to_json(out_name));
        given.insert("anonymous".to_owned(), self.settings.run.anonymous.into());
        let Spelling { options, flags } = Spelling::of(flags_of::<O>(), to_json(operation), given);
        let arguments = [self.command.to_owned()].into_iter().chain(operands.iter().map(|path| place_of(path)));
        self.provenance = Provenance::new(self.command, options, arguments.chain(flags).collect(), self.sources());
    }
}

fn flags_of<O: Options>() -> clap::Command {
    O::augment_args(clap::Command::default())
}

impl Job<'_> {
    /// Has the work folder's marker keep the record of its blocks, for a command that goes on with them.
    pub fn record_blocks(&mut self) -> Result<()> {
        let Some(folder) = self.engine.folder.as_mut().filter(|_| self.settings.field.is_none()) else { return Ok(()) };
        let mut record = self.provenance.clone();
        record.arguments.extend(["--keep-work", "--work", OWN_PLACE].map(str::to_owned));
        folder.marker.job[NOTE_OF_BLOCKS] = to_json(&record);
        folder.save()
    }

    /// The record that goes into an output.
    pub(super) fn provenance_of(&self, output: &Output) -> Value {
        let mut own = self.provenance.clone();
        let location = words::shareable(&output.location());
        own.arguments.iter_mut().filter(|word| **word == location).for_each(|word| *word = OWN_PLACE.to_owned());
        own.options.values_mut().filter(|value| **value == location).for_each(|value| *value = OWN_PLACE.into());
        to_json(&own)
    }
}
