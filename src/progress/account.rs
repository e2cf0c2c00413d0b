//! What is said of stages while they run, and once they have ended.

use crate::activity::{Activity, Role};
use indicatif::HumanDuration;
use segtools_base::text::count;
use std::time::Duration;

/// What is over sooner leaves no line.
const INSTANT: Duration = Duration::from_millis(100);

/// How far a stage has come.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub activity: Activity,
    pub done: u64,
    pub total: Option<u64>,
    pub elapsed: Duration,
}

impl Reading {
    pub fn is_shown(&self) -> bool {
        self.elapsed >= INSTANT && self.elapsed.as_secs_f64() >= self.activity.seconds_unshown()
    }

    /// `left` counts as an estimate only once some steps are done, and others are not.
    pub fn running(&self, left: Duration) -> String {
        let elapsed = HumanDuration(self.elapsed);
        let has_estimate = |total| (1..total).contains(&self.done) && left.as_secs() > 0;
        let counts = match self.total {
            Some(total @ 2..) if has_estimate(total) => {
                return format!("{} of {}, {} left", count(self.done), count(total), HumanDuration(left));
            }
            Some(total @ 2..) => format!("{} of {}", count(self.done), count(total)),
            None if self.done > 0 => format!("{} done", count(self.done)),
            _ => "running".to_owned(),
        };
        if self.elapsed.as_secs() == 0 { counts } else { format!("{counts} after {elapsed}") }
    }

    /// The total, if the stage has not reached it.
    fn unreached(&self) -> Option<u64> {
        self.total.filter(|&total| self.done < total)
    }

    pub fn ended(&self) -> String {
        match self.unreached() {
            Some(total) => format!("stopped at {} of {}", count(self.done), count(total)),
            None => format!("done in {:.1} s", self.elapsed.as_secs_f64()),
        }
    }
}

/// Decides which ended stages leave a line. The passes of one activity share theirs, so that comes late.
#[derive(Default)]
pub(super) struct Account {
    passes_so_far: Option<Reading>,
}

impl Account {
    /// The line that is due as an activity begins.
    pub fn begin(&mut self, activity: Activity) -> Option<Reading> {
        let goes_on = self.passes_so_far.is_some_and(|passes| passes.activity == activity);
        if goes_on || activity.role == Role::Chore { None } else { self.close() }
    }

    /// The line that is due as a stage ends.
    pub fn end(&mut self, mut stage: Reading) -> Option<Reading> {
        if stage.activity.role == Role::Passes {
            stage.elapsed += self.passes_so_far.take().map_or(Duration::ZERO, |passes| passes.elapsed);
            if stage.unreached().is_none() {
                self.passes_so_far = Some(stage);
                return None;
            }
        }
        stage.is_shown().then_some(stage)
    }

    /// The line that is still owed.
    pub fn close(&mut self) -> Option<Reading> {
        self.passes_so_far.take().filter(Reading::is_shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(stage: &str, done: u64, total: Option<u64>, seconds: f64) -> Reading {
        Reading { activity: Activity::of(stage), done, total, elapsed: Duration::from_secs_f64(seconds) }
    }

    fn lines_of(stages: &[Reading]) -> Vec<String> {
        let mut account = Account::default();
        let mut lines = Vec::new();
        for &stage in stages {
            lines.extend(account.begin(stage.activity));
            lines.extend(account.end(stage));
        }
        lines.extend(account.close());
        lines.iter().map(|line| format!("{}: {}", line.activity.name, line.ended())).collect()
    }

    #[test]
    fn instant_stages_and_short_chores_leave_no_line() {
        let stages = [("list", 0.9), ("blocks", 0.3), ("merge", 0.01), ("write", 0.2), ("cleanup", 40.0)];
        assert_eq!(
            lines_of(&stages.map(|(stage, seconds)| reading(stage, 4, Some(4), seconds))),
            ["labelling: done in 0.3 s", "writing: done in 0.2 s", "cleaning up: done in 40.0 s"]
        );
    }

    #[test]
    fn passes_share_a_line() {
        let stages = ["minima-1", "list", "minima-2", "flood-1", "flood", "origins"];
        assert_eq!(
            lines_of(&stages.map(|stage| reading(stage, 2, None, 0.5))),
            ["finding seeds: done in 1.0 s", "flooding: done in 1.5 s"]
        );
    }

    #[test]
    fn a_stage_that_fails_says_where() {
        let stages = [reading("flood-1", 8, Some(8), 2.0), reading("flood-2", 3, Some(8), 0.0)];
        assert_eq!(lines_of(&stages), ["flooding: stopped at 3 of 8"]);
    }

    #[test]
    fn no_time_left_is_given_before_there_is_an_estimate() {
        let running = |done, total, left| reading("blocks", done, total, 5.0).running(Duration::from_secs(left));
        assert_eq!(running(0, Some(4), 15), "0 of 4 after 5 seconds");
        assert_eq!(running(1, Some(4), 0), "1 of 4 after 5 seconds");
        assert_eq!(running(1, Some(4), 15), "1 of 4, 15 seconds left");
        assert_eq!(running(4, Some(4), 15), "4 of 4 after 5 seconds");
        assert_eq!(running(7, None, 15), "7 done after 5 seconds");
        assert_eq!(running(0, Some(1), 15), "running after 5 seconds");
    }
}
