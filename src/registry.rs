//! Every command. The command line, the help, the workers, the Python package and the library's exports follow from
//! this list.

use crate::job::command::{Call, Command, Finished, Signature};
use crate::job::report::Report;
use crate::job::settings::Settings;
use crate::job::{Operation, parts_of};
use crate::operations::objects::ObjectsOptions;
use crate::sources::rebuild::{Part, to_json};
use crate::stages::paint::Painted;
use segtools_base::{Result, error};
use serde_json::Value;

/// Each line names a module, the options that are its command, and what else the library exports of it.
macro_rules! registry {
    (
        operations { $($operations:ident::{$operation:ident $(, $operation_export:ident)*},)+ }
        tools { $($(#[$hidden:meta])? $tools:ident::{$tool:ident $(, $tool_export:ident)*},)+ }
    ) => {
        $(pub use crate::operations::$operations::{$operation $(, $operation_export)*};)+
        $($(#[$hidden])? pub use crate::tools::$tools::{$tool $(, $tool_export)*};)+

        pub(crate) const COMMANDS: &[Entry] = &[$(Entry::operation::<$operation>(),)+ $(Entry::tool::<$tool>(),)+];
    };
}

registry! {
    operations {
        label::{LabelOptions, Label},
        merge::{MergeOptions, Merge, LabelReport},
        measure::{MeasureOptions, Measure, MeasureReport},
        filter::{FilterOptions, Filter, FilterReport},
        fill_holes::{FillHolesOptions, FillHoles, FillHolesReport},
        stitch::{StitchOptions, Stitch, StitchReport},
        morphology::{DilateOptions, Dilate},
        morphology::{ErodeOptions, Erode},
        morphology::{OpeningOptions, Opening},
        morphology::{ClosingOptions, Closing},
        watershed::{WatershedOptions, Watershed, WatershedReport},
        split::{SplitOptions, Split, SplitReport},
        overlap::{OverlapOptions, Overlap, OverlapReport},
        contacts::{ContactsOptions, Contacts, ContactsReport},
        compare::{CompareOptions, Compare, CompareReport, Mistake},
        relabel::{RelabelOptions, Relabel, RelabelReport},
        smooth::{SmoothOptions, Smooth},
        distance::{DistanceOptions, Distance},
        apply_field::{ApplyFieldOptions, ApplyField},
        convert::{ConvertOptions, Convert},
        pyramid::{PyramidOptions, Pyramid},
    }
    tools {
        preview::{PreviewOptions, Preview, PreviewReport},
        cleanup::{CleanupOptions, Cleanup, CleanupReport, Estimate},
        status::{StatusOptions, Status, StatusReport, StageStatus},
        info::{InfoOptions, Info, InfoReport, Statistics, ChannelHistogram},
        #[doc(hidden)]
        demo::{DemoOptions, Demo},
    }
}

/// What only the libraries have.
pub(crate) const OBJECTS: Entry = Entry::tool::<ObjectsOptions>();

/// A command, without its types.
pub(crate) struct Entry {
    pub signature: Signature,
    pub is_operation: bool,
    pub add_flags: fn(clap::Command) -> clap::Command,
    pub parse: fn(&clap::ArgMatches) -> Result<Box<dyn Parsed>>,
    /// What workers may have to rebuild for it.
    pub parts: fn() -> Vec<Part>,
}

impl Entry {
    const fn tool<C: Command>() -> Self {
        Self {
            signature: C::SIGNATURE,
            is_operation: false,
            add_flags: C::augment_args,
            parse: parse::<C>,
            parts: Vec::new,
        }
    }

    const fn operation<O: Operation>() -> Self {
        Self { is_operation: true, parts: parts_of::<O>, ..Self::tool::<O>() }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        COMMANDS.iter().find(|entry| entry.signature.name == name)
    }
}

fn parse<C: Command>(flags: &clap::ArgMatches) -> Result<Box<dyn Parsed>> {
    Ok(Box::new(C::from_arg_matches(flags).map_err(|usage| error!(Usage, "{usage}"))?))
}

/// Any command's options.
pub(crate) trait Parsed {
    fn settings(&self) -> Settings;

    fn run(&self, call: Call) -> Result<Outcome>;
}

/// What any command gave.
pub(crate) struct Outcome {
    pub report: Value,
    pub summary: String,
    /// See [`Report::IS_ANSWER`].
    pub is_answer: bool,
    pub array: Option<Painted>,
}

impl Outcome {
    fn of<R: Report>(Finished { report, array }: Finished<R>) -> Self {
        Self { report: to_json(&report), summary: report.summary(), is_answer: R::IS_ANSWER, array }
    }
}

impl<C: Command> Parsed for C {
    fn settings(&self) -> Settings {
        Settings::of(self)
    }

    fn run(&self, call: Call) -> Result<Outcome> {
        let guesses = call.settings.guesses.clone();
        let mut outcome = match call.settings.is_dry_run {
            true => Outcome::of(self.dry_run(call)?.into()),
            false => Outcome::of(self.execute(call)?),
        };
        let guesses = Vec::from_iter(guesses.all().iter().filter(|remark| remark.is_guess()).map(ToString::to_string));
        if !guesses.is_empty() {
            outcome.summary.extend(guesses.iter().map(|guess| format!("\nguessed: {guess}")));
            outcome.report["guesses"] = guesses.into();
        }
        Ok(outcome)
    }
}
