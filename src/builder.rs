//! A command's options in Rust, and the methods that run it.

use crate::input::{Arrays, Element, Input, dtype_of};
use crate::job::command::{Call, Command, Destination, Finished};
use crate::job::dry_run::RunEstimate;
use crate::job::settings::Settings;
use ndarray::ArrayD;
use segtools_base::{Error, Result, error};
use segtools_table::Table;
use std::path::Path;

/// A command's options. Each command has an alias, such as [`Label`](crate::Label), whose page lists its methods.
///
/// `'a` is how long it borrows the arrays that it was given as masks or images. It is inferred, and only has to be
/// written to return or store such a builder: `Builder<'a, LabelOptions>`.
#[derive(Clone, Debug, Default)]
pub struct Builder<'a, O> {
    pub(crate) options: O,
    pub(crate) arrays: Arrays<'a>,
}

impl<O: Default> Builder<'_, O> {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }
}

/// What a builder's methods say beside its options.
#[derive(Default)]
pub(crate) struct Operands<'a, 'b> {
    pub inputs: Vec<Input<'a>>,
    pub destination: Destination<'b>,
    pub labels_name: Option<String>,
    pub out_name: Option<String>,
}

impl<'a, 'b> Operands<'a, 'b> {
    pub fn new(inputs: impl Into<Vec<Input<'a>>>, destination: Destination<'b>) -> Self {
        Self { inputs: inputs.into(), destination, ..Self::default() }
    }

    pub fn to_path(inputs: impl Into<Vec<Input<'a>>>, path: impl AsRef<Path>) -> Self {
        Self::new(inputs, Destination::Path(path.as_ref().to_owned()))
    }

    /// For an image that goes under every field of a plate.
    pub fn to_fields(inputs: impl Into<Vec<Input<'a>>>, out_name: &str) -> Self {
        Self { out_name: Some(out_name.to_owned()), ..Self::new(inputs, Destination::Unnamed) }
    }

    /// For a command that takes one path, and has no product.
    pub fn only(path: impl AsRef<Path>) -> Self {
        Self::new([path.as_ref().into()], Destination::Unnamed)
    }
}

/// Makes a call of a builder and operands, and hands it to `then`.
pub(crate) fn with_call<C: Command, T>(builder: &Builder<C>, operands: Operands, then: impl FnOnce(Call) -> T) -> T {
    let mut arrays = builder.arrays.borrowed();
    let inputs = operands.inputs.into_iter().map(|input| arrays.keep(input)).collect();
    let mut settings = Settings::of(&builder.options);
    settings.labels_name = operands.labels_name.or(settings.labels_name);
    settings.out_name = operands.out_name;
    then(Call { inputs, arrays: &arrays, destination: operands.destination.shortened(), settings })
}

fn execute<C: Command>(builder: &Builder<C>, operands: Operands) -> Result<Finished<C::Report>> {
    with_call(builder, operands, |call| builder.options.execute(call))
}

pub(crate) fn report<C: Command>(builder: &Builder<C>, operands: Operands) -> Result<C::Report> {
    Ok(execute(builder, operands)?.report)
}

pub(crate) fn estimate<C: Command>(builder: &Builder<C>, operands: Operands) -> Result<RunEstimate> {
    Ok(with_call(builder, operands, |call| builder.options.dry_run(call))?.estimate)
}

pub(crate) fn array<C: Command, T: Element + bytemuck::Pod>(
    builder: &Builder<C>,
    inputs: Vec<Input>,
) -> Result<ArrayD<T>> {
    let finished = execute(builder, Operands::new(inputs, Destination::Array(Some(dtype_of::<T>()))))?;
    finished.array.ok_or_else(|| error!(Usage, "these options give no array; write to a path"))?.into_array()
}

/// Joins the batches of rows that `run` sends to the destination that it is given.
pub(crate) fn collect_rows(run: impl FnOnce(Destination) -> Result<()>) -> Result<Table> {
    let mut batches = Vec::new();
    run(Destination::Rows(&mut |batch| {
        batches.push(batch);
        Ok(())
    }))?;
    let empty = batches.first().cloned().ok_or_else(|| error!(Usage, "these options give no table"))?;
    Table::concat(&empty, batches.split_off(1))
}

/// Has `run` call a visitor whose errors are of the caller's own type. The first one ends the run, and is returned.
pub(crate) fn visiting<T, E: From<Error>>(
    mut visit: impl FnMut(T) -> Result<(), E>,
    run: impl FnOnce(&mut dyn FnMut(T) -> Result<()>) -> Result<()>,
) -> Result<(), E> {
    let mut visited = Ok(());
    let ran = run(&mut |item| {
        visited = visit(item);
        if visited.is_ok() { Ok(()) } else { Err(Error::interrupted()) }
    });
    visited?;
    Ok(ran?)
}

/// Gives the builder of an operation that makes an image its methods. The names are those of its inputs.
macro_rules! image_methods {
    ($options:ty => $report:ty, $first:ident $(, $other:ident)*) => {
        impl crate::builder::Builder<'_, $options> {
            /// Writes the result as an OME-Zarr image at `output`. Running it again after an interruption resumes it.
            ///
            /// # Errors
            /// If an option does not suit the input, an input cannot be read, the output may not be written, the job
            /// does not fit in memory, or the observer cancels it.
            pub fn run<'i>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
                output: impl AsRef<std::path::Path>,
            ) -> segtools_base::Result<$report> {
                crate::builder::report(self, crate::builder::Operands::to_path([$first.into() $(, $other.into())*], output))
            }

            /// What [`Self::run`] would take, from a sample of the blocks. Nothing is written.
            ///
            /// # Errors
            /// As [`Self::run`].
            pub fn estimate<'i>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
                output: impl AsRef<std::path::Path>,
            ) -> segtools_base::Result<crate::job::dry_run::RunEstimate> {
                let operands = crate::builder::Operands::to_path([$first.into() $(, $other.into())*], output);
                crate::builder::estimate(self, operands)
            }

            /// Gives the result as an array in memory, which does not count towards `memory`.
            ///
            /// # Errors
            /// As [`Self::run`], and if `T` does not suit the result.
            pub fn to_array<'i, T: crate::input::Element + bytemuck::Pod>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
            ) -> segtools_base::Result<ndarray::ArrayD<T>> {
                crate::builder::array(self, vec![$first.into() $(, $other.into())*])
            }

            /// Writes `labels/OUT_NAME` of every field of an HCS plate, from its image or from the labels that
            /// `labels_name` names.
            ///
            /// # Errors
            /// As [`Self::run`], and if this is no plate.
            pub fn run_plate(
                &self,
                plate: impl AsRef<std::path::Path>,
                $($other: impl AsRef<std::path::Path>,)*
                out_name: &str,
            ) -> segtools_base::Result<$report> {
                let inputs = [plate.as_ref().into() $(, $other.as_ref().into())*];
                crate::builder::report(self, crate::builder::Operands::to_fields(inputs, out_name))
            }

            /// What [`Self::run_plate`] would take, from a sample of the fields. Nothing is written.
            ///
            /// # Errors
            /// As [`Self::run_plate`].
            pub fn estimate_plate(
                &self,
                plate: impl AsRef<std::path::Path>,
                $($other: impl AsRef<std::path::Path>,)*
                out_name: &str,
            ) -> segtools_base::Result<crate::job::dry_run::RunEstimate> {
                let inputs = [plate.as_ref().into() $(, $other.as_ref().into())*];
                crate::builder::estimate(self, crate::builder::Operands::to_fields(inputs, out_name))
            }
        }
    };
}

/// The same for an operation that makes a table.
macro_rules! table_methods {
    ($options:ty => $report:ty, $first:ident $(, $other:ident)*) => {
        impl crate::builder::Builder<'_, $options> {
            /// Writes the table to a file that ends in `.csv`, `.tsv` or `.parquet`, or as CSV to stdout for `-`.
            ///
            /// # Errors
            /// If an option does not suit the input, an input cannot be read, the table may not be written, the job
            /// does not fit in memory, or the observer cancels it.
            pub fn run<'i>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
                table: impl AsRef<std::path::Path>,
            ) -> segtools_base::Result<$report> {
                crate::builder::report(self, crate::builder::Operands::to_path([$first.into() $(, $other.into())*], table))
            }

            /// What [`Self::run`] would take, from a sample of the blocks. Nothing is written.
            ///
            /// # Errors
            /// As [`Self::run`].
            pub fn estimate<'i>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
                table: impl AsRef<std::path::Path>,
            ) -> segtools_base::Result<crate::job::dry_run::RunEstimate> {
                let operands = crate::builder::Operands::to_path([$first.into() $(, $other.into())*], table);
                crate::builder::estimate(self, operands)
            }

            /// Gives the table in memory, where it does not count towards `memory`.
            ///
            /// # Errors
            /// As [`Self::run`].
            pub fn to_table<'i>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
            ) -> segtools_base::Result<segtools_table::Table> {
                crate::builder::collect_rows(|rows| {
                    let operands = crate::builder::Operands::new([$first.into() $(, $other.into())*], rows);
                    crate::builder::report(self, operands).map(drop)
                })
            }

            /// Calls `visit` with each row in order, without holding the table. The first error ends the loop.
            ///
            /// # Errors
            /// As [`Self::run`], and whatever `visit` returns.
            pub fn for_each_row<'i, E: From<segtools_base::Error>>(
                &self,
                $first: impl Into<crate::input::Input<'i>>,
                $($other: impl Into<crate::input::Input<'i>>,)*
                mut visit: impl FnMut(segtools_table::Row) -> Result<(), E>,
            ) -> Result<(), E> {
                crate::builder::visiting(|batch: segtools_table::Table| batch.rows().try_for_each(&mut visit), |visit| {
                    let rows = crate::job::command::Destination::Rows(visit);
                    let operands = crate::builder::Operands::new([$first.into() $(, $other.into())*], rows);
                    crate::builder::report(self, operands).map(drop)
                })
            }

            /// Writes one table, with `well` and `field` columns, for `labels/LABELS_NAME` of every field of an HCS
            /// plate. A second volume that is a plate gives each field its own image.
            ///
            /// # Errors
            /// As [`Self::run`], and if this is no plate.
            pub fn run_plate(
                &self,
                plate: impl AsRef<std::path::Path>,
                $($other: impl AsRef<std::path::Path>,)*
                labels_name: &str,
                table: impl AsRef<std::path::Path>,
            ) -> segtools_base::Result<$report> {
                let inputs = [plate.as_ref().into() $(, $other.as_ref().into())*];
                let mut operands = crate::builder::Operands::to_path(inputs, table);
                operands.labels_name = Some(labels_name.to_owned());
                crate::builder::report(self, operands)
            }
        }
    };
}

/// Gives the builder of an operation that has `masks` the method that `#[options]` cannot.
macro_rules! mask_methods {
    ($options:ty) => {
        impl crate::builder::Builder<'_, $options> {
            /// Takes as the masks only the voxels that have one of these values.
            #[must_use]
            pub fn mask_ids(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
                self.options.masks.mask_ids = ids.into_iter().map(Into::into).collect();
                self
            }
        }
    };
}

pub(crate) use {image_methods, mask_methods, table_methods};
