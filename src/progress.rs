//! Progress on stderr: a bar on a terminal, and timestamped lines anywhere else.

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};
use segtools_base::text::count;
use segtools_blockwise::Observer;
use signal_hook::consts::{SIGINT, SIGTERM};
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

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
    /// The current stage. Its bar keeps the counts even where it is not drawn.
    bar: Mutex<Option<ProgressBar>>,
    is_cancelled: Arc<AtomicBool>,
}

impl Terminal {
    pub fn start(quiet: bool) -> Arc<Self> {
        let mode = match (quiet, io::stderr().is_terminal() && !ProgressDrawTarget::stderr().is_hidden()) {
            (true, _) => Mode::Quiet,
            (_, true) => Mode::Bars,
            (_, false) => Mode::Lines,
        };
        let terminal = Arc::new(Self { mode, bar: Mutex::default(), is_cancelled: Arc::default() });
        if mode == Mode::Lines {
            let watched = Arc::downgrade(&terminal);
            let _ = std::thread::Builder::new().spawn(move || {
                while let Some(terminal) = {
                    std::thread::sleep(LINE_INTERVAL);
                    watched.upgrade()
                } {
                    terminal.bar().iter().for_each(|bar| line(bar, &running(bar)));
                }
            });
        }
        terminal
    }

    /// A second Ctrl-C ends the process at once, which is safe too. Without handlers the first one would.
    pub fn cancel_on_signals(&self) {
        let _ = signal_hook::flag::register_conditional_shutdown(SIGINT, 130, self.is_cancelled.clone());
        for signal in [SIGINT, SIGTERM] {
            let _ = signal_hook::flag::register(signal, self.is_cancelled.clone());
        }
    }

    fn print(&self, kind: &str, message: &str) {
        let print = || drop(writeln!(io::stderr(), "{kind}: {message}"));
        self.bar().as_ref().map_or_else(print, |bar| bar.suspend(print));
    }

    fn bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn running(bar: &ProgressBar) -> String {
    match (bar.position(), bar.length()) {
        (0, _) => format!("running for {}", HumanDuration(bar.elapsed())),
        (done, None) => format!("{} so far", count(done)),
        (done, Some(total)) => {
            format!("{} of {}, {:.1}/s, {} left", count(done), count(total), bar.per_sec(), HumanDuration(bar.eta()))
        }
    }
}

fn line(bar: &ProgressBar, state: &str) {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let time = format!("{:02}:{:02}:{:02}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
    let _ = io::stderr().write_all(format!("[{time}] {}: {state}\n", bar.prefix()).as_bytes());
}

impl Observer for Terminal {
    fn stage_started(&self, name: &str, total: Option<u64>) {
        if self.mode == Mode::Quiet {
            return;
        }
        let template = match total {
            Some(2..) => "{prefix:>10} [{bar:32}] {human_pos}/{human_len}, {per_sec:0}, {eta} left",
            Some(_) => "{prefix:>10} {spinner} {elapsed}",
            None => "{prefix:>10} {spinner} {human_pos}, {elapsed}",
        };
        let target = if self.mode == Mode::Bars { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(total, target)
            .with_style(style.progress_chars("=> "))
            .with_prefix(name.to_owned());
        match total {
            _ if self.mode == Mode::Bars => bar.enable_steady_tick(Duration::from_millis(120)),
            Some(total @ 2..) => line(&bar, &format!("{} to do", count(total))),
            _ => {}
        }
        *self.bar() = Some(bar);
    }

    fn advanced(&self, steps: u64) {
        self.bar().iter().for_each(|bar| bar.inc(steps));
    }

    fn stage_ended(&self) {
        let Some(bar) = self.bar().take() else { return };
        let seconds = bar.elapsed().as_secs_f64();
        let state = match (bar.position(), bar.length()) {
            (done, Some(total)) if done < total => format!("stopped at {} of {}", count(done), count(total)),
            (done @ 2.., _) => format!("{} in {seconds:.2} s", count(done)),
            _ => format!("{seconds:.2} s"),
        };
        bar.finish_and_clear();
        match self.mode {
            Mode::Lines => line(&bar, &state),
            _ if bar.length().is_some() || seconds >= 1.0 => {
                drop(writeln!(io::stderr(), "{:>10} {state}", bar.prefix()))
            }
            _ => {}
        }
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
