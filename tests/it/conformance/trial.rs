//! One use of an operation, and what it makes. What follows `./` in a word is a path in the sandbox.

use crate::support::*;
use segtools::embedded::{self, Returned};
use segtools::{Input, Observer, Table, Values};
use serde_json::Value;
use std::fs;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Image,
    Table,
    /// A new level of the input.
    InPlace,
    /// Only the report.
    Scores,
}

#[derive(Clone, Copy)]
pub struct Trial {
    pub operation: &'static str,
    pub product: Product,
    flags: &'static str,
    has_second_operand: bool,
    /// What stands between the inputs and the result's path.
    before_result: &'static str,
    /// What reads the input in this operation's place, and leaves it a work folder.
    pub before: Option<Before>,
}

#[derive(Clone, Copy)]
pub struct Before {
    operation: &'static str,
    flags: &'static str,
}

#[derive(Debug, PartialEq)]
pub enum Made {
    /// Each voxel's bits.
    Voxels(Labels),
    /// The header, and then each row, with every number spelt in one way.
    Rows(Vec<Vec<String>>),
    Scores(Value),
}

impl Made {
    /// A report, without what it says of the run.
    pub fn scores(mut report: Value) -> Self {
        report.as_object_mut().unwrap().retain(|name, _| !["blocks", "seconds", "guesses"].contains(&name.as_str()));
        Self::Scores(report)
    }
}

impl Trial {
    pub const fn image(operation: &'static str, flags: &'static str) -> Self {
        Self { operation, product: Product::Image, flags, has_second_operand: false, before_result: "", before: None }
    }

    pub const fn table(operation: &'static str, flags: &'static str) -> Self {
        Self { product: Product::Table, ..Self::image(operation, flags) }
    }

    pub const fn scores(operation: &'static str, flags: &'static str) -> Self {
        Self { product: Product::Scores, ..Self::image(operation, flags) }
    }

    pub const fn in_place(operation: &'static str, flags: &'static str) -> Self {
        Self { product: Product::InPlace, ..Self::image(operation, flags) }
    }

    pub const fn with_second_operand(self) -> Self {
        Self { has_second_operand: true, ..self }
    }

    /// For an image that is written beside a table.
    pub const fn named_by(self, before_result: &'static str) -> Self {
        Self { before_result, ..self }
    }

    pub const fn after(self, operation: &'static str, flags: &'static str) -> Self {
        Self { before: Some(Before { operation, flags }), ..self }
    }

    /// The command for an input, without its output.
    pub fn reading(&self, input: &str) -> String {
        let input = if self.before.is_some() { "./blocks" } else { input };
        let second = if self.has_second_operand { "./second.zarr" } else { "" };
        format!("{} {} {input} {second}", self.operation, self.flags)
    }

    /// Does what must come before, and returns the command. `blocks` are flags for whichever reads the input.
    pub fn prepare(&self, sandbox: &Sandbox, blocks: &str) -> String {
        self.prepare_with(blocks, |before| drop(sandbox.ok(before)))
    }

    /// The same, where `run` runs what must come before.
    pub fn prepare_with(&self, blocks: &str, run: impl FnOnce(&str)) -> String {
        let output = match self.product {
            Product::Image => "./out.zarr",
            Product::Table => "./out.csv",
            Product::InPlace => "",
            Product::Scores => "--work ./job",
        };
        let command = format!("{} {} {output}", self.reading("./in.zarr"), self.before_result);
        let Some(Before { operation, flags }) = self.before else { return format!("{command} {blocks}") };
        run(&format!("{operation} ./in.zarr --work ./blocks {flags} {blocks}"));
        command
    }

    /// What a plate needs in place of an output, where its fields have the labels `copy`.
    pub fn naming_on_plate(&self) -> &'static str {
        match self.product {
            Product::Image => "--labels-name copy --out-name made",
            Product::Table => "--labels-name copy ./out.csv",
            Product::Scores => "--labels-name copy",
            Product::InPlace => "",
        }
    }

    /// Where the result is.
    pub fn result(&self) -> &'static str {
        match self.product {
            Product::Image => "out.zarr/0",
            Product::Table => "out.csv",
            Product::InPlace => "in.zarr/s2",
            Product::Scores => "nowhere",
        }
    }

    /// What a run with this report has made.
    pub fn load(&self, sandbox: &Sandbox, report: Value) -> Made {
        match self.product {
            Product::Scores => Made::scores(report),
            Product::Table => Made::Rows(read_csv(sandbox, self.result())),
            Product::Image | Product::InPlace => Made::Voxels(sandbox.load(self.result())),
        }
    }

    pub fn run(&self, sandbox: &Sandbox, blocks: &str, flags: &str) -> Made {
        self.load(sandbox, sandbox.ok(&format!("{} {flags}", self.prepare(sandbox, blocks))))
    }
}

pub fn read_csv(sandbox: &Sandbox, name: &str) -> Vec<Vec<String>> {
    let respell = |cell: &str| cell.parse().map_or(cell.to_lowercase(), |number: f64| number.to_string());
    let text = fs::read_to_string(sandbox.path(name)).unwrap();
    text.lines().map(|line| line.split(',').map(respell).collect()).collect()
}

/// Runs a command in this process, as the Python package does.
pub fn call(
    sandbox: &Sandbox,
    command: &str,
    arrays: Vec<Input>,
    observer: Arc<dyn Observer>,
) -> segtools::Result<Option<Made>> {
    let resolve = |word: &str| word.replacen("./", &sandbox.path("").display().to_string(), 1);
    Ok(match embedded::call(command.split_whitespace().map(resolve).collect(), arrays, observer.into())? {
        Returned::Report(report) if report.contains("vi_split") => Some(Made::scores(report.parse().unwrap())),
        Returned::Report(_) => None,
        Returned::Table(table) => Some(Made::Rows(rows_of(&table))),
        Returned::Volume(volume) if volume.dtype().size() == 1 => {
            Some(Made::Voxels(volume.into_array::<u8>()?.mapv(u64::from)))
        }
        Returned::Volume(volume) if volume.dtype().size() == 2 => {
            Some(Made::Voxels(volume.into_array::<u16>()?.mapv(u64::from)))
        }
        Returned::Volume(volume) => Some(Made::Voxels(volume.into_array::<u32>()?.mapv(u64::from))),
    })
}

fn rows_of(table: &Table) -> Vec<Vec<String>> {
    let cell = |row: usize, values: Values| match values {
        Values::Int(values) => values[row].to_string(),
        Values::Float(values) => values[row].to_string(),
        Values::Bool(values) => values.get(row).unwrap().to_string(),
        other => panic!("no trial has a column like {other:?}"),
    };
    let header = table.columns().map(|(name, _)| name.to_owned()).collect();
    let rows = (0..table.len()).map(|row| table.columns().map(|(_, values)| cell(row, values)).collect());
    [header].into_iter().chain(rows).collect()
}
