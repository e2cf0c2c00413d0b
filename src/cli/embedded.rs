//! The commands for another language: arguments as words, and volumes and tables in memory.
//!
//! A path `memory:N` stands for the caller's Nth array, and an output `memory:` asks for the result in memory.

use super::arguments::{Arguments, Command};
use super::progress::Terminal;
use crate::input::Place;
use crate::options::{ClusterOptions, OWN_COMMAND, RunOptions};
use crate::{Input, Observer, Table};
use clap::Parser;
use ndarray::ArrayD;
use segtools_base::{Result, ensure, error};
use segtools_blockwise::cluster::Launcher;
use segtools_grid::DataType;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const MEMORY: &str = "memory:";

/// What a command gave.
pub enum Returned {
    /// Its report, as JSON.
    Report(String),
    /// A table.
    Table(Table),
    /// A volume's type, and its voxels as unsigned integers of that size.
    Volume(String, Bits),
}

/// Voxels of any type.
#[allow(missing_docs)]
pub enum Bits {
    One(ArrayD<u8>),
    Two(ArrayD<u16>),
    Four(ArrayD<u32>),
    Eight(ArrayD<u64>),
}

/// Calls `$options.to_array($input)` for a type that is known only at run time.
macro_rules! volume {
    ($options:expr, $input:expr, $dtype:expr) => {{
        let (options, input, dtype): (_, _, DataType) = ($options, $input, $dtype);
        Returned::Volume(
            dtype.to_string(),
            match dtype.size() {
                1 => Bits::One(options.to_bits(input, dtype)?),
                2 => Bits::Two(options.to_bits(input, dtype)?),
                4 => Bits::Four(options.to_bits(input, dtype)?),
                _ => Bits::Eight(options.to_bits(input, dtype)?),
            },
        )
    }};
}

/// An array in C order, by NumPy's name for its type.
pub fn array<'a>(bytes: &'a [u8], dtype: &str, shape: Vec<u64>) -> Result<Input<'a>> {
    let dtype: DataType = dtype.parse()?;
    let len = shape.iter().try_fold(dtype.size() as u64, |len, &extent| len.checked_mul(extent));
    ensure!(len == Some(bytes.len() as u64), Usage, "the array's bytes do not suit its shape");
    Ok(Input(Place::Memory { bytes: bytes.into(), dtype, shape }))
}

/// The command's own progress display, which leaves signals to the caller.
pub fn terminal(quiet: bool) -> Arc<dyn Observer> {
    Terminal::start(quiet)
}

/// Says how workers run the `segtools` command, since this process's program is another.
pub fn set_own_command(command: Vec<String>) {
    OWN_COMMAND.get_or_init(|| command);
}

/// What a path among the arguments stands for.
pub(super) fn resolve<'a>(path: PathBuf, arrays: &[Input<'a>]) -> Input<'a> {
    let number = path.to_str().and_then(|path| path.strip_prefix(MEMORY)?.parse::<usize>().ok());
    number.and_then(|number| arrays.get(number).cloned()).unwrap_or_else(|| path.into())
}

/// Runs a command. `launcher` starts its workers, if it has one.
pub fn call(
    words: Vec<String>,
    arrays: &[Input],
    observer: Arc<dyn Observer>,
    launcher: Option<Arc<dyn Launcher>>,
) -> Result<Returned> {
    let parsed = Arguments::try_parse_from(["segtools".to_owned()].into_iter().chain(words));
    let message = |usage: clap::Error| {
        usage.to_string().split("\n\nUsage:").next().unwrap_or_default().replacen("error: ", "", 1)
    };
    let mut command = parsed.map_err(|usage| error!(Usage, "{}", message(usage).trim()))?.command;
    for second in command.second_volumes() {
        *second = second.path().map_or(second.clone(), |path| resolve(path.to_owned(), arrays).into_owned());
    }
    if let Some((run, cluster)) = command.resources() {
        (run.observer, cluster.launcher) = (Some(observer.clone()), launcher);
    }
    let is_memory = |path: &Path| path == Path::new(MEMORY);
    let open = |path: PathBuf| {
        let input = resolve(path, arrays);
        let (dtype, voxels) = input
            .open(&Default::default(), &Default::default())
            .map(|(volume, _)| (volume.dtype(), volume.space.lens().iter().product::<u64>()))
            .unwrap_or((DataType::Uint64, 0));
        (input, dtype, if voxels > u32::MAX.into() { voxels } else { 0 })
    };
    Ok(match command {
        Command::Measure { labels, table, options, labels_name: None } if is_memory(&table) => {
            Returned::Table(options.to_table(open(labels).0)?)
        }
        Command::Label { input, output: Some(output), options, .. } if is_memory(&output) => {
            ensure!(
                options.table.table.is_none(),
                Usage,
                "a table needs an output path; or call measure on the result"
            );
            let (input, _, most_ids) = open(input);
            volume!(&options, input, options.output.label_dtype(most_ids)?)
        }
        Command::Stitch { labels, output, options } if is_memory(&output) => {
            let (input, _, most_ids) = open(labels);
            volume!(&options, input, options.output.label_dtype(most_ids)?)
        }
        Command::Filter { labels, output, options } if is_memory(&output) => {
            let (input, dtype, _) = open(labels);
            volume!(&options, input, options.output.id_dtype(dtype)?)
        }
        Command::FillHoles { labels, output, options } if is_memory(&output) => {
            let (input, dtype, _) = open(labels);
            volume!(&options, input, options.output.id_dtype(dtype)?)
        }
        Command::Convert { input, output, options } if is_memory(&output) => {
            let input = resolve(input, arrays);
            let dtype = input.open(&options.select.selection(), &options.run.access())?.0.dtype();
            volume!(&options, input, dtype)
        }
        command => Returned::Report(super::execute(command, arrays, observer)?.json.to_string()),
    })
}

impl Command {
    fn second_volumes(&mut self) -> Vec<&mut Input<'static>> {
        match self {
            Self::Label { options, .. } => options
                .mask
                .iter_mut()
                .chain(&mut options.exclude_mask)
                .chain(&mut options.measuring.intensity)
                .collect(),
            Self::Merge { options, .. } => options.measuring.intensity.iter_mut().collect(),
            Self::Measure { options, .. } => options.measuring.intensity.iter_mut().collect(),
            Self::Filter { options, .. } => options.measuring.intensity.iter_mut().collect(),
            Self::Preview { options, .. } => options.image.iter_mut().collect(),
            _ => Vec::new(),
        }
    }

    fn resources(&mut self) -> Option<(&mut RunOptions, &mut ClusterOptions)> {
        macro_rules! of {
            ($($command:ident),+) => {
                match self {
                    $(Self::$command { options, .. } => Some((&mut options.run, &mut options.cluster)),)+
                    _ => None,
                }
            };
        }
        of!(Label, Merge, Cleanup, Measure, Filter, FillHoles, Stitch, Distance, ApplyField, Convert, Pyramid)
    }
}
