//! `-h` is one screen, `--help` has everything, and both list the commands by task.

use crate::support::Sandbox;
use segtools::embedded;
use serde_json::Value;

const SCREEN_LINES: usize = 30;
const SCREEN_COLUMNS: usize = 100;

/// The registry's, and the one that only the shell has.
fn commands() -> Vec<String> {
    let functions: Vec<Value> = serde_json::from_str(&embedded::functions::as_json()).unwrap();
    let names = functions.iter().map(|function| function["command"].as_str().unwrap());
    names.filter(|&name| name != "objects").chain(["completions"]).map(str::to_owned).collect()
}

fn help(arguments: &str) -> String {
    let output = Sandbox::new().command(arguments).env("COLUMNS", "200").output().unwrap();
    assert!(output.status.success(), "{arguments}");
    String::from_utf8(output.stdout).unwrap()
}

fn flags_in(help: &str) -> Vec<&str> {
    help.lines().filter(|line| line.starts_with("      --")).filter_map(|line| line.split_whitespace().next()).collect()
}

#[test]
fn the_short_help_is_one_screen_and_points_to_the_full_one() {
    for command in commands().iter().map(|name| format!("{name} ")).chain([String::new()]) {
        let short = help(&format!("{command}-h"));
        assert!(short.lines().count() <= SCREEN_LINES, "{short}");
        assert!(short.lines().all(|line| line.chars().count() <= SCREEN_COLUMNS), "{short}");
        assert!(short.contains("\nExample") && short.ends_with(&format!("`segtools {command}--help`.\n")), "{short}");
    }
}

#[test]
fn the_short_help_has_what_most_runs_need_and_the_full_one_the_rest() {
    for command in commands() {
        let short = help(&format!("{command} -h"));
        let full = help(&format!("{command} --help"));
        let [few, all] = [flags_in(&short), flags_in(&full)];
        assert!(few.iter().all(|flag| all.contains(flag)) && few.len() < all.len(), "{short}");
        for flag in ["--overwrite", "--dry-run", "--radius", "--sigma", "--threshold", "--seeds"] {
            assert_eq!(few.contains(&flag), all.contains(&flag), "{command} {flag}");
        }
        assert_eq!(few.contains(&"--memory"), embedded::operations().contains(&&*command), "{command}");
        assert!(!few.contains(&"--block-shape") && !few.contains(&"--merge-memory"), "{short}");
    }
}

#[test]
fn every_command_is_listed_under_one_task() {
    let short = help("-h");
    let full = help("--help");
    let tasks = short.split("\n\n").find(|paragraph| paragraph.starts_with("Commands:")).unwrap();
    for command in commands() {
        assert_eq!(tasks.split([' ', ',', '\n']).filter(|&word| word == command).count(), 1, "{command}");
        assert_eq!(full.matches(&format!("\n  {command}  ")).count(), 1, "{command}");
    }
    assert!(full.contains("\nFind objects:\n  label  "), "{full}");
    assert!(Sandbox::new().run("").stderr.contains(tasks));
}

#[test]
fn a_value_that_looks_like_the_flag_hides_no_option_from_the_parser() {
    Sandbox::new().fails(
        "label absent.zarr out.zarr --cluster slurm --workers 1 --cluster-arg -h",
        1,
        "does not exist",
    );
}
