//! A record with those of its inputs: keeping it small, and reading it as the commands that made an output.

use super::OWN_PLACE;
use super::words::shareable;
use crate::sources::rebuild::to_json;
use segtools_blockwise::StageFolder;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::VecDeque;

/// A record holds this many earlier ones at most, the nearest first, and no more bytes of them than this.
const MOST_EARLIER: usize = 16;
const MOST_EARLIER_BYTES: usize = 64 << 10;

/// How something was made. Outputs store its JSON, which later versions must still read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Provenance {
    pub version: String,
    pub command: String,
    /// Those that were given, by their flags' names.
    pub options: Map<String, Value>,
    /// The words after `segtools` that repeat the command.
    pub arguments: Vec<String>,
    pub inputs: Vec<Source>,
}

/// An input of a recorded command.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Source {
    /// `None` for one in memory.
    path: Option<String>,
    /// A checksum of its record, if it had one. The record itself stands only where that comes first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    record: Option<Provenance>,
    /// Whether its record was left out, to keep the whole small.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    omitted: bool,
}

impl Source {
    /// An input, and what its metadata has in the place of a record.
    pub fn new(path: Option<&str>, found: &Value) -> Self {
        let record = Provenance::deserialize(found).ok();
        Self {
            path: path.map(shareable),
            key: record.as_ref().map(|_| StageFolder::key(found)),
            record,
            omitted: false,
        }
    }

    fn identity(&self) -> [Option<String>; 2] {
        [self.path.clone(), self.key.clone()]
    }

    /// This input, or its own inputs if the same command made it. A resumed `pyramid` reads its own levels.
    fn before(self, arguments: &[String]) -> Vec<Self> {
        match self.record {
            Some(record) if record.arguments == arguments => record.inputs,
            _ => vec![self],
        }
    }

    /// Whether this was made of something that lay where `other` now lies.
    fn used_other_version_of(&self, other: &Self) -> bool {
        let mut inputs = self.record.iter().flat_map(|record| &record.inputs);
        inputs.any(|input| input.path == other.path && input.key != other.key || input.used_other_version_of(other))
    }
}

/// One line of a history.
pub(crate) enum Step {
    Command(RecordedCommand),
    /// The steps that made this input are left out.
    Omitted(String),
}

pub(crate) struct RecordedCommand {
    pub version: String,
    pub arguments: Vec<String>,
    /// Whether an earlier step wrote to the same place.
    pub overwrites: bool,
    place: String,
    input_keys: Vec<Option<String>>,
}

impl Provenance {
    pub fn new(command: &str, options: Map<String, Value>, arguments: Vec<String>, sources: Vec<Source>) -> Self {
        let mut inputs = Vec::<Source>::new();
        for source in sources.into_iter().flat_map(|source| source.before(&arguments)) {
            if source.path.is_none() || inputs.iter().all(|known| known.identity() != source.identity()) {
                inputs.push(source);
            }
        }
        // What was made of a volume that has since been overwritten has to be made again first.
        let all = inputs.clone();
        inputs.sort_by_key(|input| {
            !all.iter().any(|other| other.path != input.path && input.used_other_version_of(other))
        });
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let mut record = Self { version, command: command.to_owned(), options, arguments, inputs };
        record.drop_repeats(&mut Vec::new());
        record.drop_distant();
        record
    }

    fn drop_repeats(&mut self, seen: &mut Vec<[Option<String>; 2]>) {
        for source in self.inputs.iter_mut().filter(|source| source.record.is_some()) {
            if seen.contains(&source.identity()) {
                source.record = None;
            } else {
                seen.push(source.identity());
            }
            source.record.iter_mut().for_each(|record| record.drop_repeats(seen));
        }
    }

    fn drop_distant(&mut self) {
        let mut waiting = VecDeque::from_iter(&mut self.inputs);
        let mut kept = 0;
        let mut bytes = 0;
        while let Some(source) = waiting.pop_front() {
            let Some(record) = &source.record else { continue };
            kept += 1;
            bytes += record.own_bytes();
            if kept > MOST_EARLIER || bytes > MOST_EARLIER_BYTES {
                source.record = None;
                source.omitted = true;
            }
            waiting.extend(source.record.iter_mut().flat_map(|record| &mut record.inputs));
        }
    }

    /// Its size without its inputs' records.
    fn own_bytes(&self) -> usize {
        let inputs = Vec::from_iter(self.inputs.iter().map(Source::identity));
        to_json(&(&self.version, &self.command, &self.options, &self.arguments, inputs)).to_string().len()
    }

    /// The commands that made what lies at `place`, in an order in which they can be run again.
    pub fn steps(&self, place: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        self.add_steps(place, &mut steps);
        steps
    }

    fn add_steps(&self, place: &str, steps: &mut Vec<Step>) {
        for source in &self.inputs {
            let path = source.path.as_deref().unwrap_or(OWN_PLACE);
            source.record.iter().for_each(|record| record.add_steps(path, steps));
            steps.extend(source.omitted.then(|| Step::Omitted(path.to_owned())));
        }
        let placed = |word: &String| if word == OWN_PLACE { place.to_owned() } else { word.clone() };
        let arguments = Vec::from_iter(self.arguments.iter().map(placed));
        let input_keys = Vec::from_iter(self.inputs.iter().map(|source| source.key.clone()));
        let earlier =
            || steps.iter().filter_map(|step| if let Step::Command(command) = step { Some(command) } else { None });
        // One command may have made an image and a table, which are both inputs.
        if earlier().any(|command| command.arguments == arguments && command.input_keys == input_keys) {
            return;
        }
        let overwrites = arguments != self.arguments && earlier().any(|command| command.place == place);
        let version = self.version.clone();
        steps.push(Step::Command(RecordedCommand {
            version,
            arguments,
            overwrites,
            place: place.to_owned(),
            input_keys,
        }));
    }
}
