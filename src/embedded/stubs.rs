//! The Python package's `_commands.pyi`, which tells editors and type checkers of its functions.

use super::functions::{self, Function, Parameter};

const HEAD: &str = "\
# Written by `cargo run -- python-stubs`. To change it, change the command's options in Rust.

from collections.abc import Sequence
from typing import Any

from ._types import Ids, Named, Path, Report, Setting, Source, Table, Text
";

pub(crate) fn text() -> String {
    let functions = functions::all();
    let mut lines = vec![HEAD.to_owned(), "__all__ = [".to_owned()];
    lines.extend(functions.iter().map(|function| format!("    \"{}\",", function.name)));
    lines.push("]".to_owned());
    lines.extend(functions.iter().flat_map(definition));
    lines.join("\n")
}

fn definition(function: &Function) -> Vec<String> {
    let mut lines = vec![format!("\ndef {}(", function.name)];
    lines.extend(function.inputs.iter().chain(&function.output).map(declaration));
    lines.push("    *,".to_owned());
    lines.extend(function.keywords.iter().map(declaration));
    lines.push(format!(") -> {}:", function.returns));
    lines.push(format!("    \"\"\"{}.\"\"\"", function.about));
    lines
}

fn declaration(Parameter { name, annotation, is_required, default, .. }: &Parameter) -> String {
    match default {
        Some(default) => format!("    {name}: {annotation} = \"{default}\","),
        None if *is_required => format!("    {name}: {annotation},"),
        None => format!("    {name}: {annotation} | None = None,"),
    }
}
