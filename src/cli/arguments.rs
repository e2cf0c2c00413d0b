//! The commands and their paths. Options are declared with the library's structs.

use crate::options::RunOptions;
use crate::{
    ApplyField, Cleanup, Convert, Distance, FillHoles, Filter, Info, Label, Measure, Merge, Preview, Pyramid, Stitch,
};
use clap::{Parser, Subcommand};
use std::path::PathBuf;

/// Exact, fast post-processing of Zarr and OME-Zarr segmentations that are too large for memory.
#[derive(Parser)]
#[command(name = "segtools", bin_name = "segtools", version, max_term_width = 110)]
#[command(after_help = "Examples:
  segtools demo
  segtools label probs.zarr mito.zarr --threshold 0.7 --min-size 1e7nm3

Exit status: 0 done, 1 failed, 2 wrong usage, 130 interrupted.")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON object instead of the summary.
    #[arg(long, global = true, help_heading = "Printing")]
    pub json: bool,
    /// Print only warnings and errors.
    #[arg(long, short, global = true, help_heading = "Printing")]
    pub quiet: bool,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant)]
pub(super) enum Command {
    /// Find connected objects, numbered as scipy.ndimage.label numbers them.
    #[command(mut_arg("condition", |argument| argument.hide(true)))]
    #[command(after_help = "Examples:
  segtools label probs.zarr mito.zarr --threshold 0.7 --min-size 1e7nm3
  segtools label cells.zarr cells.zarr/labels/nuclei --channel Dapi --threshold 900
  segtools label neurons.zarr pieces.zarr --multilabel --connectivity 6
  segtools label probs.zarr --work job --no-merge --threshold 0.7 --cluster slurm --workers 200

Running an interrupted command again resumes it.")]
    Label {
        /// An array or OME-Zarr image.
        #[arg(value_name = "IN")]
        input: PathBuf,
        /// The OME-Zarr label image to write.
        #[arg(value_name = "OUT", required_unless_present_any = ["no_merge", "labels_name"])]
        output: Option<PathBuf>,
        /// Stop after the blocks, and leave them in --work for `segtools merge`.
        #[arg(long, conflicts_with = "output", requires = "work")]
        no_merge: bool,
        /// For an HCS plate: write every field's `labels/NAME`.
        #[arg(long, value_name = "NAME", conflicts_with_all = ["output", "no_merge"])]
        labels_name: Option<String>,
        #[command(flatten)]
        options: Label,
    },
    /// Join the blocks in a work folder into a label image, without reading the input again.
    #[command(mut_arg("condition", |argument| argument.hide(true)))]
    #[command(after_help = "Examples:
  segtools merge job mito.zarr --min-size 100
  segtools merge job mito.zarr --min-size 500 --overwrite")]
    Merge {
        /// The work folder of `label --no-merge` or `label --keep-work`.
        #[arg(id = "folder", value_name = "WORK")]
        work: PathBuf,
        /// The OME-Zarr label image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: Merge,
    },
    /// Write a table with one row for each object.
    #[command(after_help = "Examples:
  segtools measure mito.zarr mito.parquet
  segtools measure nuclei.zarr nuclei.csv --intensity cells.zarr --properties all
  segtools measure mito.zarr - --properties volume --where 'volume >= 0.05um3 and not touches_border'")]
    Measure {
        /// A volume of integer ids.
        labels: PathBuf,
        /// A file that ends in .csv, .tsv or .parquet, or - for CSV on stdout.
        table: PathBuf,
        /// For an HCS plate: measure every field's `labels/NAME`.
        #[arg(long, value_name = "NAME")]
        labels_name: Option<String>,
        #[command(flatten)]
        options: Measure,
    },
    /// Keep only the objects that pass every given test.
    #[command(after_help = "Examples:
  segtools filter mito.zarr round.zarr --where 'sphericity > 0.8'
  segtools filter mito.zarr checked.zarr --drop-ids false_positives.csv --renumber")]
    Filter {
        /// A volume of integer ids.
        labels: PathBuf,
        /// The OME-Zarr label image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: Filter,
    },
    /// Fill each hole with the one label around it.
    #[command(after_help = "Example:\n  segtools fill-holes cells.zarr solid.zarr")]
    FillHoles {
        /// A volume of integer ids.
        #[arg(value_name = "LABELS")]
        labels: PathBuf,
        /// The OME-Zarr image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: FillHoles,
    },
    /// Join the ids of a segmentation that was made tile by tile.
    #[command(after_help = "Example:\n  segtools stitch tiled.zarr cells.zarr --tile-shape 64,512,512")]
    Stitch {
        /// A volume of integer ids.
        #[arg(value_name = "LABELS")]
        labels: PathBuf,
        /// The OME-Zarr image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: Stitch,
    },
    /// Compute the exact distance from the foreground to the background.
    #[command(
        after_help = "Example:\n  segtools distance probs.zarr depth.zarr --threshold 0.5 --signed --max-distance 200nm"
    )]
    Distance {
        /// An array or OME-Zarr image.
        #[arg(value_name = "IN")]
        input: PathBuf,
        /// The OME-Zarr image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: Distance,
    },
    /// Correct an image by a coarse field, such as a bias field.
    #[command(after_help = "Example:\n  segtools apply-field brain.zarr bias.zarr even.zarr --op divide")]
    ApplyField {
        /// An array or OME-Zarr image.
        #[arg(value_name = "IMAGE")]
        input: PathBuf,
        /// The field, at any resolution.
        #[arg(value_name = "FIELD")]
        field: PathBuf,
        /// The OME-Zarr image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: ApplyField,
    },
    /// Write any input, TIFF too, as OME-Zarr. It also rechunks and shards.
    #[command(after_help = "Examples:
  segtools convert stack.tif stack.zarr --num-levels auto
  segtools convert 'planes/img_{c}_{z}.tif' brain.zarr --voxel-size 4,1,1 --unit um
  segtools convert planes.zarr cubes.zarr --chunks 64,64,64 --shards 512,512,512")]
    Convert {
        /// An array, an image, a TIFF file, a folder of planes, or a pattern with {t}, {c}, {z}, {row} and {col}.
        #[arg(value_name = "IN")]
        input: PathBuf,
        /// The OME-Zarr image to write.
        #[arg(value_name = "OUT")]
        output: PathBuf,
        #[command(flatten)]
        options: Convert,
    },
    /// Add coarser levels to an image, in place.
    #[command(after_help = "Examples:
  segtools pyramid mito.zarr
  segtools pyramid em.zarr --num-levels 5 --method nearest")]
    Pyramid {
        /// An OME-Zarr image.
        image: PathBuf,
        #[command(flatten)]
        options: Pyramid,
    },
    /// Draw three orthogonal slices in label colours.
    #[command(after_help = "Examples:
  segtools preview mito.zarr mito.png
  segtools preview mito.zarr mito.png --image em.zarr --roi :,0:2000,0:2000")]
    Preview {
        /// A volume of integer ids.
        labels: PathBuf,
        /// The picture to write.
        #[arg(value_name = "OUT.png")]
        picture: PathBuf,
        #[command(flatten)]
        options: Preview,
    },
    /// Delete a work folder, quickly and with progress.
    #[command(after_help = "Examples:
  segtools cleanup job --estimate
  segtools cleanup job
  segtools cleanup other_tool_tmp.zarr --force")]
    Cleanup {
        /// The folder to delete.
        work: PathBuf,
        #[command(flatten)]
        options: Cleanup,
    },
    /// Say how far the run in a work folder is.
    #[command(after_help = "Example:\n  segtools status mito.zarr.work")]
    Status {
        /// The work folder.
        work: PathBuf,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Do a share of a stage. The driver starts this on the cluster.
    #[command(hide = true)]
    Worker { attempt: PathBuf, number: usize },
    /// Run a worker's script, whose path is in hexadecimal.
    #[command(hide = true)]
    WorkerScript { path: String, number: usize },
    /// Show the shape, type, chunks, axes and coordinates of an array or image.
    #[command(after_help = "Examples:
  segtools info cells.zarr
  segtools info cells.zarr --level 2 --stats --json")]
    Info {
        /// An array or OME-Zarr image.
        path: PathBuf,
        #[command(flatten)]
        options: Info,
    },
    /// Make a sample volume, and run the main job on it.
    #[command(after_help = "Example:\n  segtools demo")]
    Demo {
        /// A new folder for the sample and the results.
        #[arg(value_name = "DIR", default_value = "segtools-demo")]
        folder: PathBuf,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Print a shell's completion script.
    #[command(
        after_help = "Example:\n  segtools completions bash > ~/.local/share/bash-completion/completions/segtools"
    )]
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether stdout carries a table, and so nothing else.
    pub fn prints_table(&self) -> bool {
        let table = match self {
            Self::Measure { table, .. } => Some(table),
            Self::Label { options, .. } => options.table.table.as_ref(),
            Self::Merge { options, .. } => options.table.table.as_ref(),
            _ => None,
        };
        table.is_some_and(|table| table.as_os_str() == "-")
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_arguments_are_consistent() {
        super::Arguments::command().debug_assert();
    }
}
