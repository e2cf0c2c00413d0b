//! What every command is to the command line, to Rust and to Python.

use super::dry_run::DryRunReport;
use super::report::Report;
use super::settings::Settings;
use crate::input::Arrays;
use crate::object::Object;
use crate::options::Options;
use crate::stages::paint::Painted;
use segtools_base::{Result, ensure, error};
use segtools_grid::DataType;
use segtools_table::Table;
use std::path::{Path, PathBuf};

/// A command, whose options are the type itself.
pub(crate) trait Command: Options {
    const SIGNATURE: Signature;

    type Report: Report;

    fn execute(&self, call: Call) -> Result<Finished<Self::Report>>;

    /// Estimates what [`Self::execute`] would take.
    fn dry_run(&self, _call: Call) -> Result<DryRunReport> {
        Err(error!(Usage, "this command works on no blocks, so there is nothing to estimate; just run it"))
    }
}

/// A command's name, and what it reads and makes.
#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub name: &'static str,
    /// One line of help.
    pub about: &'static str,
    /// What follows the command's name in each example.
    pub examples: &'static [&'static str],
    pub inputs: &'static [Operand],
    pub product: Product,
}

/// A path that a command takes by its position.
#[derive(Clone, Copy)]
pub(crate) struct Operand {
    /// Its name in Python.
    pub name: &'static str,
    /// Its name in the help.
    pub value_name: &'static str,
    pub help: &'static str,
    pub default: Option<&'static str>,
}

impl Operand {
    pub const VOLUME: Self =
        Self::new("src", "IN", "An array, an OME-Zarr image, or a file such as TIFF, HDF5 or NIfTI");
    pub const LABELS: Self = Self::new("labels", "LABELS", "A volume of integer ids");

    pub const fn new(name: &'static str, value_name: &'static str, help: &'static str) -> Self {
        Self { name, value_name, help, default: None }
    }
}

/// What a command's last operand names.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Product {
    Image,
    Table,
    Picture,
    /// There is no such operand: an operation's report is its result.
    Report,
    /// There is no such operand: the command changes its input, or only reports.
    Nothing,
}

impl Product {
    pub fn operand(self) -> Option<Operand> {
        let table = "A file that ends in .csv, .tsv or .parquet, or - for CSV on stdout";
        match self {
            Self::Image => {
                Some(Operand::new("out", "OUT", "The OME-Zarr image to write, or an OME-TIFF if it ends in .tif"))
            }
            Self::Table => Some(Operand::new("table", "TABLE", table)),
            Self::Picture => Some(Operand::new("out", "OUT.png", "The picture to write")),
            Self::Report | Self::Nothing => None,
        }
    }
}

/// Is given a table in batches of rows. The first has none.
pub(crate) type RowVisitor<'a> = &'a mut dyn FnMut(Table) -> Result<()>;

/// Where the product goes.
#[derive(Default)]
pub(crate) enum Destination<'a> {
    /// The options say, or there is no product.
    #[default]
    Unnamed,
    Path(PathBuf),
    /// An array in memory, of this type if the caller needs one.
    Array(Option<DataType>),
    Rows(RowVisitor<'a>),
    Objects(&'a mut dyn FnMut(Object) -> Result<()>),
}

impl<'a> Destination<'a> {
    /// The same for a shorter time, which the compiler cannot infer through a visitor.
    pub fn shortened<'b>(self) -> Destination<'b>
    where
        'a: 'b,
    {
        match self {
            Self::Unnamed => Destination::Unnamed,
            Self::Path(path) => Destination::Path(path),
            Self::Array(dtype) => Destination::Array(dtype),
            Self::Rows(visit) => Destination::Rows(visit),
            Self::Objects(visit) => Destination::Objects(visit),
        }
    }

    /// Whether nothing is handed to the caller in memory.
    pub fn is_stored(&self) -> bool {
        matches!(self, Self::Unnamed | Self::Path(_))
    }

    pub fn path(&self) -> Result<&Path> {
        let Self::Path(path) = self else { return Err(error!(Usage, "this needs a path to write to")) };
        Ok(path)
    }
}

/// One use of a command.
pub(crate) struct Call<'a> {
    /// A path for each of the signature's inputs.
    pub inputs: Vec<PathBuf>,
    /// What those paths and the options' may stand for.
    pub arrays: &'a Arrays<'a>,
    pub destination: Destination<'a>,
    pub settings: Settings,
}

impl<'a> Call<'a> {
    /// The first input, which must be stored.
    pub fn stored_input(&self) -> Result<&Path> {
        let path = &self.inputs[0];
        ensure!(
            self.arrays.find(path).is_none(),
            Usage,
            "this needs a stored array or image, not one in memory; pass its path"
        );
        Ok(path)
    }

    /// The call that goes on with this one's work. `None` if the product goes to memory.
    pub fn resumed(&self) -> Option<Self> {
        let destination = match &self.destination {
            Destination::Unnamed => Destination::Unnamed,
            Destination::Path(path) => Destination::Path(path.clone()),
            Destination::Array(_) | Destination::Rows(_) | Destination::Objects(_) => return None,
        };
        let mut settings = self.settings.clone();
        settings.work.restart = false;
        Some(Self { inputs: self.inputs.clone(), arrays: self.arrays, destination, settings })
    }

    pub fn shortened<'b>(self) -> Call<'b>
    where
        'a: 'b,
    {
        Call {
            inputs: self.inputs,
            arrays: self.arrays,
            destination: self.destination.shortened(),
            settings: self.settings,
        }
    }
}

/// What a command gave.
pub(crate) struct Finished<R> {
    pub report: R,
    /// The product, if it was asked for as an array.
    pub array: Option<Painted>,
}

impl<R> From<R> for Finished<R> {
    fn from(report: R) -> Self {
        Self { report, array: None }
    }
}
