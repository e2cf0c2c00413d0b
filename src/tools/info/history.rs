//! The lines of `info` that say how something was made.

use crate::job::provenance::{Provenance, RecordedCommand, Step};
use segtools_base::text::join;
use segtools_system::shell;
use serde::Deserialize;
use serde_json::Value;

/// The commands that made what lies at `place`, the earliest first, as a shell takes them.
pub(super) fn lines(record: &Value, place: &str) -> Vec<String> {
    let Ok(record) = Provenance::deserialize(record) else { return Vec::new() };
    // Metadata may come from anywhere, and must not steer the terminal or add lines.
    let printable = |text: String| text.replace(char::is_control, "\u{fffd}");
    let line = |step: Step| match step {
        Step::Command(RecordedCommand { version, mut arguments, overwrites, .. }) => {
            arguments.extend(overwrites.then(|| "--overwrite".to_owned()));
            let command = join(arguments.iter().map(|word| shell::quote(word)), " ");
            let other_version =
                if version == record.version { String::new() } else { format!("  # version {version}") };
            format!("  segtools {command}{other_version}")
        }
        Step::Omitted(path) => format!("  # for the earlier steps: segtools info {}", shell::quote(&path)),
    };
    let heading = format!("made by     segtools {}", record.version);
    [heading].into_iter().chain(record.steps(place).into_iter().map(line)).map(printable).collect()
}
