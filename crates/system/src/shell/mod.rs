//! Commands that the system's shell runs, and words for people to paste into theirs.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod native;

pub use native::{Running, become_program, plain_script_command, quote_for_pasting as quote, quote_for_running};

/// One word of a POSIX shell that stands for exactly this text.
pub fn posix_quote(text: &str) -> String {
    if is_plain(text, "_-./,:+@") { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Whether a text is a word of letters, digits and these signs.
fn is_plain(text: &str, signs: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || signs.contains(letter))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, File};
    use std::time::Duration;

    fn wait_for_end(running: &mut Running) {
        while running.is_alive() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    #[test]
    fn a_command_writes_to_its_log() {
        let folder = tempfile::tempdir().unwrap();
        let [log, file] = ["log", "a b & é"].map(|name| folder.path().join(name));
        let line = format!("echo out && echo in > {}", quote_for_running(file.to_str().unwrap()));
        wait_for_end(&mut Running::start(&line, File::create(&log).unwrap()).unwrap());
        assert_eq!(fs::read_to_string(log).unwrap().trim(), "out");
        assert_eq!(fs::read_to_string(file).unwrap().trim(), "in");
    }

    #[test]
    fn cancelling_ends_a_command_that_would_run_for_ever() {
        let endless = if cfg!(windows) { "for /l %n in (0,0,1) do @rem" } else { "while sleep 1; do :; done" };
        let mut running = Running::start(endless, tempfile::tempfile().unwrap()).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        assert!(running.is_alive());
        running.cancel();
        wait_for_end(&mut running);
    }
}
