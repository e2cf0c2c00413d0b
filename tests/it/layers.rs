//! Imports go only downward. Between crates, Cargo sees to that; this does between the library's own modules.

use std::fs;
use std::path::Path;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src");

/// The modules as `lib.rs` lists them, from the lowest.
fn layers() -> Vec<String> {
    let library = fs::read_to_string(format!("{SOURCE}/lib.rs")).unwrap();
    let module = |line: &str| Some(line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';')?.to_owned());
    library.lines().filter_map(module).collect()
}

/// The paths from the crate's root in a file that go to no layer in `allowed`. Its module is `depth` below the root.
fn forbidden_paths(text: &str, depth: usize, allowed: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    let mut depth = depth;
    for line in text.lines().map(|line| line.split("//").next().unwrap()) {
        // Tests come last in a file, and lie one deeper.
        depth += usize::from(line.ends_with("mod tests {"));
        for root in ["crate::".to_owned(), "super::".repeat(depth)] {
            for rest in line.split(&root).skip(1) {
                let name = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap();
                if !allowed.iter().any(|layer| layer == name) {
                    found.push(format!("{root}{rest}"));
                }
            }
        }
    }
    found
}

#[test]
fn no_module_imports_from_one_above_it() {
    let layers = layers();
    let mut checked = 0;
    for entry in walkdir::WalkDir::new(SOURCE).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(SOURCE).unwrap().with_extension("");
        if !entry.file_type().is_file() || path == Path::new("lib") || path == Path::new("main") {
            continue;
        }
        let layer = layers.iter().position(|layer| path.starts_with(layer)).unwrap();
        let depth = path.components().count() - usize::from(path.ends_with("mod"));
        let forbidden = forbidden_paths(&fs::read_to_string(entry.path()).unwrap(), depth, &layers[..=layer]);
        assert!(forbidden.is_empty(), "{path:?} may import only from {:?}, but has {forbidden:?}", &layers[..=layer]);
        checked += 1;
    }
    assert!(checked > layers.len());
}

#[test]
fn only_the_system_crate_knows_which_system_it_is() {
    let root = Path::new(SOURCE).parent().unwrap();
    let files = ["src", "crates"].into_iter().flat_map(|folder| walkdir::WalkDir::new(root.join(folder)));
    for path in files.map(|entry| entry.unwrap().into_path()).filter(|path| path.extension() == Some("rs".as_ref())) {
        if path.starts_with(root.join("crates/system")) || path.to_string_lossy().ends_with("tests.rs") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("mod tests {").next().unwrap();
        for sign in [
            "std::os::",
            "cfg(unix",
            "cfg!(unix",
            "cfg(windows",
            "cfg!(windows",
            "target_os",
            "/proc/",
            "fs::rename",
            "sync_all",
            "sync_data",
        ] {
            assert!(!code.contains(sign), "{path:?} has {sign}");
        }
    }
}

#[test]
fn every_way_of_naming_a_higher_module_is_noticed() {
    let count = |text: &str| forbidden_paths(text, 2, &["sources".to_owned()]).len();
    assert_eq!(count("use crate::sources::halo; // not crate::job\nuse super::runs;"), 0);
    for upward in [
        "use crate::job::Job;",
        "crate::job::run()",
        "use super::super::job;",
        "use crate::{job, sources};",
        "use crate::Label;",
    ] {
        assert_eq!(count(upward), 1, "{upward}");
    }
}
