//! `split`: cutting objects apart at their necks.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, unit_of};
use crate::job::{Operation, Setup, Stages};
use crate::options::{ImageOptions, Setting, SizeOptions, length_in_unit};
use crate::sources::id_map::Mapped;
use crate::sources::runs::SharedRuns;
use crate::stages::blocks::BlockCounts;
use crate::stages::flood::{Basins, Effort, Flood, Land, Terrain, find_minima};
use crate::stages::pieces::Pieces;
use crate::stages::write::Content;
use segtools_base::text::{count, plural};
use segtools_base::{Result, error};
use segtools_grid::{Connectivity, DataType};
use segtools_kernels::flood::{FloodRule, Goal};
use segtools_macros::options;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Splits each object at its necks, by a watershed from the peaks of its distance to anything else.
///
/// No voxel is lost. The piece with the object's first voxel keeps its id. The others get ids above the largest, in
/// the order of their first voxels, in a wider type if need be.
#[options(Split)]
pub struct SplitOptions {
    /// Split where a neck is thinner than the parts on both sides by more than this. Default: one of the finest voxels.
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    min_depth: Option<Setting>,
    /// Join a smaller piece to the piece of its object with which it shares the most area. In voxels, or physical.
    #[arg(long, value_name = "SIZE")]
    min_size: Option<Setting>,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(SplitOptions => SplitReport, labels);

/// What [`Split`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SplitReport {
    /// The number of objects in the result.
    pub objects: u64,
    /// The number of the input's objects that were split.
    pub split: u64,
    /// The rounds of flooding that it took until the blocks agreed.
    pub rounds: u64,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
    /// The voxel size along each spatial axis, in `unit`; `None` if sizes are in voxels.
    pub voxel_size: Option<Vec<f64>>,
    /// The unit of length.
    pub unit: Option<String>,
}

impl Report for SplitReport {
    fn summary(&self) -> String {
        let objects = plural(self.objects, "object");
        let coordinates = coordinates(self.voxel_size.as_deref(), self.unit.as_deref());
        let effort = format!("{}, {}", plural(self.rounds, "round"), effort(self.blocks, &self.seconds));
        format!("{objects} in {}, after splitting {}\n{coordinates}\n{effort}", self.output, count(self.split))
    }
}

impl OperationReport for SplitReport {
    const COUNTS: &[&str] = &["objects", "split", "rounds"];
}

impl Operation for SplitOptions {
    const SIGNATURE: Signature = Signature {
        name: "split",
        about: "Split objects that are fused, at their necks",
        examples: &["nuclei.zarr single.zarr", "nuclei.zarr single.zarr --min-depth 0.5um --min-size 20um3"],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = SplitReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, SplitReport>> {
        let input = setup.open_labels()?;
        let space = input.space().clone();
        let depth = length_in_unit("--min-depth", self.min_depth.as_ref().map_or("1", |depth| &depth.0), &space)?;
        let least_voxels = SizeOptions { min_size: self.min_size.clone(), max_size: None }.range(&space)?.min;
        let mut target = setup.plan_image(&input.template, Contents::Ids(input.dtype()))?;
        setup.blocks_depend_on("min_depth", &self.min_depth);
        setup.needs_work_folder();

        Ok(Box::new(move |job| {
            let objects: SharedRuns = Arc::new(input.labels());
            let heights = job.store_depths(input.voxels(), input.template.chunks)?;
            let terrain = Terrain { heights, land: Land::Objects(objects.clone()) };
            let block = job.block_shape(&space, |engine| Ok(terrain.choose_block(None, engine)))?;
            let rule = FloodRule { goal: Goal::Basins, connectivity: Connectivity::FULL, from_peaks: true };
            let unseeded = Flood { terrain, seeds: None, rule, block };
            let mut effort = Effort::default();
            let peaks = find_minima(&unseeded, depth, &mut effort, &job.engine)?;
            let flood = Flood { seeds: Some(Arc::new(peaks)), ..unseeded };
            let pieces = Arc::new(Basins::find(flood, [DataType::Uint64; 2], &mut effort, &job.engine)?);

            let numbering = Pieces { objects: &*objects, pieces: &*pieces, block }.number(
                input.dtype(),
                least_voxels,
                &job.engine,
            )?;
            if let Some(largest) = numbering.largest_new_id() {
                let no_room = |_| error!(Refused, "no ids are left above the largest; run `filter --renumber` first");
                target.make_room_for(largest.try_into().map_err(no_room)?)?;
            }
            let report = SplitReport {
                objects: numbering.objects(),
                split: numbering.split,
                rounds: effort.rounds,
                blocks: effort.blocks,
                voxel_size: space.stated_voxel_size(),
                unit: unit_of(&space),
                ..SplitReport::default()
            };
            let map = numbering.into_map(target.array.dtype, &job.engine)?;
            job.write_image(Content::Runs(&Mapped::new(pieces, DataType::Uint64, map)), block, &target)?;
            Ok(report)
        }))
    }
}
