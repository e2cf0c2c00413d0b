//! Making sources and stages anew from their specs, in a process that knows nothing else of the run.

use super::recorded::Recorded;
use super::runs::SharedRuns;
use super::volume::{InputVolume, VolumeSource, allow_rechunking};
use super::voxels::{SharedVoxels, Transform, Transformed, VoxelSpec};
use segtools_base::{Result, error};
use segtools_blockwise::cluster::Assignment;
use segtools_volume::Volume;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::sync::Arc;

/// Serialises specs and reports, which hold nothing that JSON cannot.
pub(crate) fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

pub(crate) fn from_json<T: DeserializeOwned>(value: &Value) -> Result<T> {
    T::deserialize(value).map_err(damaged_plan)
}

fn damaged_plan(cause: impl std::fmt::Display) -> segtools_base::Error {
    error!(Input, "the work folder's plan is damaged ({cause}); run the command that made it with --restart")
}

/// A spec under the name of the [`Part`] that rebuilds it: `{"NAME": SPEC}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Named(pub Value);

impl Named {
    pub fn new(name: &str, spec: &impl Serialize) -> Self {
        Self(json!({name: spec}))
    }

    /// The spec, if it has this name.
    pub fn spec(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }
}

/// Something that workers can rebuild. An operation lists those that it brings.
pub(crate) struct Part {
    name: String,
    make: Make,
}

type Maker<T> = Box<dyn Fn(&Value, &Rebuilder) -> Result<T>>;
type TransformMaker = Box<dyn Fn(&Value, SharedVoxels<'static>, &Rebuilder) -> Result<SharedVoxels<'static>>>;

enum Make {
    Transform(TransformMaker),
    Runs(Maker<SharedRuns<'static>>),
    Stage(Maker<()>),
}

impl Part {
    /// A transform, which `make` builds from its spec.
    pub fn transform<S: DeserializeOwned + 'static, T: Transform + 'static>(
        name: &str,
        make: fn(S, &Rebuilder) -> Result<T>,
    ) -> Self {
        let make = move |spec: &Value, input: SharedVoxels<'static>, rebuilder: &Rebuilder| {
            let transform = make(from_json(spec)?, rebuilder)?;
            Ok(Transformed::share(input, transform))
        };
        Self { name: name.to_owned(), make: Make::Transform(Box::new(make)) }
    }

    /// A source of runs.
    pub fn runs<S: DeserializeOwned + 'static>(
        name: &str,
        make: fn(S, &Rebuilder) -> Result<SharedRuns<'static>>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            make: Make::Runs(Box::new(move |spec, rebuilder| make(from_json(spec)?, rebuilder))),
        }
    }

    /// A stage, which `run` builds and passes to the rebuilder's assignment.
    pub fn stage<S: DeserializeOwned + 'static>(name: &str, run: fn(S, &Rebuilder) -> Result<()>) -> Self {
        Self {
            name: name.to_owned(),
            make: Make::Stage(Box::new(move |spec, rebuilder| run(from_json(spec)?, rebuilder))),
        }
    }
}

/// A worker's share of a stage, and every part that the stage may be made of.
pub(crate) struct Rebuilder<'a> {
    pub assignment: &'a Assignment,
    pub parts: &'a [Part],
    /// The arrays that earlier stages have written.
    pub recorded: &'a [Recorded],
}

impl Rebuilder<'_> {
    fn find<'s>(&self, named: &'s Named) -> Result<(&Make, &'s Value)> {
        let found = self.parts.iter().find_map(|part| Some((&part.make, named.spec(&part.name)?)));
        found.ok_or_else(|| unknown(named))
    }

    /// Rebuilds the assignment's stage, and does this worker's share of it.
    pub fn run_stage(&self) -> Result<()> {
        let named = Named(self.assignment.spec.clone());
        let (Make::Stage(run), spec) = self.find(&named)? else { return Err(unknown(&named)) };
        run(spec, self)
    }

    pub fn runs(&self, named: &Named) -> Result<SharedRuns<'static>> {
        let (Make::Runs(make), spec) = self.find(named)? else { return Err(unknown(named)) };
        make(spec, self)
    }

    pub fn allow_rechunking(&self, volume: &Volume) {
        allow_rechunking(volume, &self.assignment.work, &self.assignment.monitor);
    }

    pub fn voxels(&self, spec: &VoxelSpec) -> Result<SharedVoxels<'static>> {
        let resources = self.assignment.resources;
        let share = |source: VolumeSource<'static>| {
            self.allow_rechunking(&source.volume);
            Arc::new(source)
        };
        if let Some(recorded) = self.recorded.iter().rfind(|recorded| to_json(&recorded.known_as) == to_json(spec)) {
            return Ok(share(recorded.open(resources, self.assignment.patience.clone())?));
        }
        match spec {
            VoxelSpec::Input(input) => Ok(share(InputVolume::reopen(input)?.into_source(resources))),
            VoxelSpec::Written(_) => Err(damaged_plan("an earlier stage's files are not listed")),
            VoxelSpec::Transformed(transformed) => {
                let named = &transformed.operation;
                let (Make::Transform(make), spec) = self.find(named)? else { return Err(unknown(named)) };
                make(spec, self.voxels(&transformed.origin)?, self)
            }
        }
    }
}

fn unknown(named: &Named) -> segtools_base::Error {
    damaged_plan(format_args!("no operation has the part {:.40}", named.0.to_string()))
}
