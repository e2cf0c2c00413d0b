//! Progress on stderr: a bar on a terminal, and timestamped lines anywhere else.

mod account;

use crate::activity::Activity;
use account::{Account, Reading};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use segtools_blockwise::Observer;
use segtools_system::process;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, SystemTime};

const BAR_INTERVAL: Duration = Duration::from_millis(120);
const LINE_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Quiet,
    Bars,
    Lines,
}

/// Shows progress and warnings, and cancels the run on Ctrl-C or SIGTERM.
pub(crate) struct Terminal {
    mode: Mode,
    stages: Mutex<Stages>,
    is_cancelled: Arc<AtomicBool>,
}

#[derive(Default)]
struct Stages {
    current: Option<Stage>,
    ended: Account,
}

struct Stage {
    activity: Activity,
    /// It keeps the counts and the times even where it is not drawn.
    bar: ProgressBar,
}

impl Stage {
    fn reading(&self) -> Reading {
        let Self { activity, bar } = self;
        Reading { activity: *activity, done: bar.position(), total: bar.length(), elapsed: bar.elapsed() }
    }
}

impl Terminal {
    pub fn start(quiet: bool) -> Arc<Self> {
        let mode = match (quiet, io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden()) {
            (true, _) => Mode::Quiet,
            (_, true) => Mode::Bars,
            (_, false) => Mode::Lines,
        };
        let terminal = Arc::new(Self { mode, stages: Mutex::default(), is_cancelled: Arc::default() });
        if mode != Mode::Quiet {
            let watched = Arc::downgrade(&terminal);
            let interval = if mode == Mode::Bars { BAR_INTERVAL } else { LINE_INTERVAL };
            let _ = std::thread::Builder::new().spawn(move || Self::keep_showing(&watched, interval));
        }
        terminal
    }

    /// A second Ctrl-C ends the process at once, which is safe too. Without handlers the first one would.
    pub fn cancel_on_signals(&self) {
        process::note_interrupts(&self.is_cancelled);
    }

    fn keep_showing(terminal: &Weak<Self>, interval: Duration) {
        loop {
            std::thread::sleep(interval);
            let Some(terminal) = terminal.upgrade() else { return };
            terminal.show_current_stage();
        }
    }

    fn show_current_stage(&self) {
        let stages = self.stages();
        let Some(stage) = stages.current.as_ref().filter(|stage| stage.reading().is_shown()) else { return };
        let state = stage.reading().running(stage.bar.eta());
        if self.mode == Mode::Lines {
            return self.line(stage.activity, &state);
        }
        if stage.bar.is_hidden() {
            stage.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        stage.bar.set_message(state);
    }

    fn show_ended(&self, ended: Option<Reading>) {
        if let Some(stage) = ended {
            self.line(stage.activity, &stage.ended());
        }
    }

    /// Writes a line that stays.
    fn line(&self, Activity { name, .. }: Activity, state: &str) {
        let line = match self.mode {
            Mode::Quiet => return,
            Mode::Bars => format!("{name:>19} {state}\n"),
            Mode::Lines => format!("[{}] {name}: {state}\n", time_of_day()),
        };
        let _ = io::stderr().write_all(line.as_bytes());
    }

    fn print(&self, kind: &str, message: &str) {
        let print = || drop(writeln!(io::stderr(), "{kind}: {message}"));
        self.stages().current.as_ref().map_or_else(print, |stage| stage.bar.suspend(print));
    }

    fn stages(&self) -> MutexGuard<'_, Stages> {
        self.stages.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let owed = self.stages().ended.close();
        self.show_ended(owed);
    }
}

fn time_of_day() -> String {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("{:02}:{:02}:{:02}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

/// A bar that is not drawn yet, since its stage may be over in an instant.
fn hidden_bar(activity: Activity, total: Option<u64>) -> ProgressBar {
    let template = match total {
        Some(2..) => "{prefix:>19} [{bar:24}] {msg}",
        _ => "{prefix:>19} {msg}",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
        .with_style(style.progress_chars("=> "))
        .with_prefix(activity.name)
}

impl Observer for Terminal {
    fn stage_started(&self, name: &str, total: Option<u64>) {
        let activity = Activity::of(name);
        let mut stages = self.stages();
        self.show_ended(stages.ended.begin(activity));
        stages.current = Some(Stage { activity, bar: hidden_bar(activity, total) });
    }

    fn advanced(&self, steps: u64) {
        if let Some(stage) = &self.stages().current {
            stage.bar.inc(steps);
        }
    }

    fn stage_ended(&self) {
        let mut stages = self.stages();
        let Some(stage) = stages.current.take() else { return };
        let reading = stage.reading();
        stage.bar.finish_and_clear();
        self.show_ended(stages.ended.end(reading));
    }

    fn warning(&self, message: &str) {
        self.print("warning", message);
    }

    fn note(&self, message: &str) {
        if self.mode != Mode::Quiet {
            self.print("note", message);
        }
    }

    fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}
