//! `stitch`: `label`'s stages, with another rule for what belongs together.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::{OperationReport, Report, Seconds, effort};
use crate::job::{Operation, Setup, Stages};
use crate::options::{ImageOptions, SizeRange};
use crate::stages::blocks::BlockCounts;
use crate::stages::components::{Grouping, MergedLabels};
use crate::stages::write::Content;
use clap::ArgAction;
use segtools_base::text::plural;
use segtools_base::{Result, ensure};
use segtools_macros::options;
use serde::{Deserialize, Serialize};

const USUAL_MIN_IOU: f64 = 0.25;

/// Joins ids that are local to each tile, as a tiled Cellpose or StarDist run leaves them. `tile_shape` must be set.
///
/// Two join when they are each other's best match by IoU on the two planes beside a seam, so cells that merely touch
/// there stay apart. The result is numbered as [`Label`](crate::Label) numbers.
#[options(Stitch)]
pub struct StitchOptions {
    /// The shape of the tiles that were segmented one by one.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set, required = true)]
    tile_shape: Vec<u64>,
    /// The least intersection over union for a join. Default: 0.25.
    #[arg(long, value_name = "IOU")]
    min_iou: Option<f64>,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(StitchOptions => StitchReport, labels);

/// What [`Stitch`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StitchReport {
    /// The number of objects in the result.
    pub objects: u64,
    /// By how many the joins across seams reduced the number of objects.
    pub joined: u64,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
}

impl Report for StitchReport {
    fn summary(&self) -> String {
        let objects = plural(self.objects, "object");
        let joins = plural(self.joined, "join");
        format!("{objects} in {}, after {joins} across seams\n{}", self.output, effort(self.blocks, &self.seconds))
    }
}

impl OperationReport for StitchReport {
    const COUNTS: &[&str] = &["objects", "joined"];
}

impl Operation for StitchOptions {
    const SIGNATURE: Signature = Signature {
        name: "stitch",
        about: "Join the ids of a segmentation that was made tile by tile",
        examples: &["tiled.zarr cells.zarr --tile-shape 64,512,512"],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = StitchReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, StitchReport>> {
        let input = setup.open_labels()?;
        let min_iou = self.min_iou.unwrap_or(USUAL_MIN_IOU);
        ensure!((0.0..=1.0).contains(&min_iou), Usage, "--min-iou must be from 0 to 1");
        let tile = input.space().spatial_shape("--tile-shape", &self.tile_shape)?;
        if (0..3).any(|axis| !input.volume().offset[axis + 2].is_multiple_of(tile[axis])) {
            setup.warn("tiles count from the start of --roi, which is not at a multiple of --tile-shape");
        }
        setup.blocks_depend_on("tile_shape", &self.tile_shape);
        setup.blocks_depend_on("min_iou", &min_iou);
        let mut target = setup.plan_image(&input.template, Contents::NewIds)?;
        Ok(Box::new(move |job| {
            let labels = input.labels();
            let pieces = job.label_blocks(&labels, Grouping::Tiles { tile, min_iou }, target.stored_chunks())?;
            let blocks = pieces.counts();
            let stitched = MergedLabels::merge(pieces, SizeRange::ALL, &job.engine)?;
            target.make_room_for(stitched.objects())?;
            job.write_image(Content::Runs(&stitched), stitched.block_shape(), &target)?;
            Ok(StitchReport {
                objects: stitched.objects(),
                joined: stitched.changes(),
                blocks,
                ..StitchReport::default()
            })
        }))
    }
}
