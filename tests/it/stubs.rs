//! The one file that follows from the registry, and is kept in the repository.

use crate::support::Sandbox;

#[test]
fn the_python_stubs_are_current() {
    const PATH: &str = "crates/python/python/segtools/_commands.pyi";
    let kept = std::fs::read_to_string(format!("{}/{PATH}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert!(Sandbox::new().run("python-stubs").stdout == kept, "run: cargo run -- python-stubs > {PATH}");
}
