//! What a user would call each stage, for the progress of the command and of Python, and for `status`.
//!
//! A stage's own name cannot change: work folders, the `seconds` of reports and observers have it.

/// What the user is told of a stage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Activity {
    /// The words for it.
    pub name: &'static str,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Something that the user asked for.
    Step,
    /// The same, done by several stages that follow one another.
    Passes,
    /// Bookkeeping, which is worth naming only if it keeps the user waiting.
    Chore,
}

const SECONDS_BEFORE_CHORE_SHOWS: f64 = 1.0;

impl Activity {
    /// The activity of a stage that is running. In a debug build, and so in every test, each must have one.
    pub fn of(stage: &str) -> Self {
        let found = Self::find(stage);
        debug_assert!(found.is_some(), "the stage '{stage}' has no name for users in src/activity.rs");
        found.unwrap_or(Self { name: "working", role: Role::Chore })
    }

    /// Numbers in a stage's name, which count levels, rounds or volumes, make no difference.
    pub(crate) fn find(stage: &str) -> Option<Self> {
        use Role::{Chore, Passes, Step};
        let without_numbers = stage.replace(|letter: char| letter.is_ascii_digit(), "");
        let (name, role) = match without_numbers.trim_end_matches('-') {
            "sample" => ("making the sample", Step),
            "histogram" => ("counting values", Passes),
            "statistics" => ("reading", Step),
            "blocks" => ("labelling", Step),
            "merge" => ("joining blocks", Step),
            "hole-blocks" | "hole-merge" => ("finding holes", Passes),
            "rechunk" => ("rechunking", Step),
            "columns" | "lines" | "rows" | "depths" => ("finding distances", Passes),
            "minima" => ("finding seeds", Passes),
            "flood" | "origins" | "links" => ("flooding", Passes),
            "pieces" => ("numbering pieces", Step),
            "measure" | "properties" => ("measuring", Step),
            "objects" => ("reading objects", Step),
            "overlap" => ("finding overlaps", Step),
            "contacts" => ("finding contacts", Step),
            "centroids" => ("finding parents", Step),
            "fields" => ("processing fields", Step),
            "write" => ("writing", Step),
            "level" | "labels_level" => ("adding a level", Step),
            "tiff" => ("packing the TIFF", Step),
            "upload" => ("uploading", Step),
            "search" => ("finding the object", Step),
            "slices" => ("drawing", Step),
            "list" => ("listing chunks", Chore),
            "check" => ("checking old work", Chore),
            "replace" => ("clearing the output", Chore),
            "seams" => ("comparing blocks", Chore),
            "margin" => ("reading the rest", Chore),
            "cut" | "sort" => ("sorting", Chore),
            "group" => ("grouping ids", Chore),
            "table" | "finish" | "pairs" | "sizes" => ("adding up", Chore),
            "join" => ("writing the table", Chore),
            "survey" | "probe" => ("counting files", Chore),
            "cleanup" | "delete" => ("cleaning up", Chore),
            _ => return None,
        };
        Some(Self { name, role })
    }

    /// How long a stage runs before it is shown.
    pub fn seconds_unshown(self) -> f64 {
        if self.role == Role::Chore { SECONDS_BEFORE_CHORE_SHOWS } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_and_levels_share_a_name() {
        assert_eq!(Activity::of("flood-12").name, "flooding");
        assert_eq!(Activity::of("measure2").name, "measuring");
        assert_eq!(Activity::of("labels0_level3"), Activity::of("level1"));
    }

    #[test]
    #[cfg(debug_assertions)]
    #[should_panic(expected = "has no name for users")]
    fn a_stage_without_a_name_fails_the_test_that_runs_it() {
        Activity::of("frobnicate");
    }
}
