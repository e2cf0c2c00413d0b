//! The Python package's `_commands.pyi`, which tells editors and type checkers of its functions.

use super::functions::{self, Function, Parameter, REPORT};

const LONGEST_LINE: usize = 120;
const INDENT: &str = "    ";

const HEAD: &str = "\
# Written by `cargo run -- python-stubs`. To change it, change the command's options in Rust.
# fmt: off

from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

import pyarrow
from numpy.typing import NDArray

from ._object import Object
from ._picture import Picture
from ._types import Functions, Ids, Named, Path, Progress, Report, Setting, Source, Table, Text
";

pub(crate) fn text() -> String {
    let functions = functions::all();
    let mut lines = vec![HEAD.to_owned(), "__all__ = [".to_owned()];
    lines.extend(functions.iter().map(|function| format!("{INDENT}\"{}\",", function.name)));
    lines.push("]".to_owned());
    for function in &functions {
        lines.push(String::new());
        let overloads = overloads(function);
        for overload in &overloads {
            lines.extend((overloads.len() > 1).then(|| "@overload".to_owned()));
            lines.extend(definition(function, overload));
        }
    }
    lines.join("\n")
}

/// One way to call a function, and what that returns.
struct Overload<'a> {
    /// The parameter that must be given.
    given: Option<&'a Parameter>,
    /// Those that must be left out.
    left_out: Vec<&'a Parameter>,
    returns: String,
}

/// A function returns its product if nothing says where that goes, and else its report.
fn overloads(function: &Function) -> Vec<Overload<'_>> {
    let any_call = Overload { given: None, left_out: Vec::new(), returns: function.returns.clone() };
    let Some(product) = function.product_in_memory else { return vec![any_call] };
    let destinations = Vec::from_iter(function.parameters().filter(|parameter| parameter.is_destination));
    let mut overloads = vec![Overload { given: None, left_out: destinations.clone(), returns: product.to_owned() }];
    for (place, &given) in destinations.iter().enumerate() {
        let left_out = destinations[..place].to_vec();
        overloads.push(Overload { given: Some(given), left_out, returns: REPORT.to_owned() });
    }
    // A `bool` that is only known at run time suits none of the others.
    if destinations.iter().any(|parameter| is_switch(parameter)) {
        overloads.push(any_call);
    }
    overloads
}

fn is_switch(parameter: &Parameter) -> bool {
    parameter.annotation == "bool"
}

fn definition(function: &Function, overload: &Overload) -> Vec<String> {
    let declare = |parameter| overload.declaration(parameter);
    let (leading, keywords) = function.keywords.split_at(function.leading_keywords);
    let positional = function.inputs.iter().chain(&function.output).chain(leading).map(declare);
    let keywords = keywords.iter().map(declare);
    let mut lines = vec![format!("def {}(", function.name)];
    lines.extend(fill_lines(positional.chain(["*".to_owned()])));
    lines.extend(fill_lines(keywords));
    lines.push(format!(") -> {}:", overload.returns));
    lines.push(format!("{INDENT}\"\"\"{}.\"\"\"", function.about));
    lines
}

impl Overload<'_> {
    fn declaration(&self, parameter: &Parameter) -> String {
        let Parameter { name, annotation, .. } = parameter;
        let is_given = self.given.is_some_and(|given| given.name == *name);
        let is_left_out = self.left_out.iter().any(|left_out| left_out.name == *name);
        match &parameter.default {
            Some(default) => format!("{name}: {annotation} = {default}"),
            None if is_given && is_switch(parameter) => format!("{name}: Literal[True]"),
            None if is_given || parameter.is_required => format!("{name}: {annotation}"),
            None if is_left_out && is_switch(parameter) => format!("{name}: Literal[False] | None = None"),
            None if is_left_out => format!("{name}: None = None"),
            None => format!("{name}: {annotation} | None = None"),
        }
    }
}

/// Puts as many declarations on each line as fit, since every overload repeats them all.
fn fill_lines(declarations: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for declaration in declarations {
        let next = format!(" {declaration},");
        match lines.last_mut() {
            Some(line) if line.len() + next.len() <= LONGEST_LINE => line.push_str(&next),
            _ => lines.push(format!("{INDENT}{declaration},")),
        }
    }
    lines
}
