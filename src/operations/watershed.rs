//! `watershed`: flooding an image from seeds.

use super::smooth;
use crate::builder::{Builder, image_methods, mask_methods};
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::{Contents, ImageTarget};
use crate::job::report::{OperationReport, Report, Seconds, coordinates, effort, thresholds, unit_of};
use crate::job::threshold::ChosenThreshold;
use crate::job::{Job, OpenedInput, Operation, Setup, Stages};
use crate::options::choices::Neighbours;
use crate::options::{
    AlignOptions, ForegroundOptions, ImageOptions, MaskOptions, Setting, VolumePath, parse_connectivity,
};
use crate::sources::aligned::Alignment;
use crate::sources::runs::{RunSource, SharedRuns};
use crate::sources::second_labels::SecondLabels;
use crate::sources::shapes;
use crate::sources::voxels::SharedVoxels;
use crate::stages::blocks::{self, BlockCounts};
use crate::stages::flood::{Basins, Effort, Flood, Land, Terrain, find_minima};
use crate::stages::write::Content;
use segtools_base::text::plural;
use segtools_base::{Result, bail, ensure, error};
use segtools_grid::{DataType, Index};
use segtools_kernels::flood::{FloodRule, Goal};
use segtools_macros::options;
use segtools_volume::write::ArraySpec;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use std::array::from_fn;
use std::sync::Arc;

/// Heights whose chunks are cut into more blocks than this are stored anew, or every round would decode them as often.
const MOST_BLOCKS_PER_CHUNK: u64 = 2;
const NO_SEED: &str = "no seed lies where the flood may go";

/// Floods an image from seeds, as `skimage.segmentation.watershed` does, whatever the blocks.
///
/// Voxels are flooded in the order of the water's level, the steps taken at that level, and their position.
///
/// ```
/// let heights = ndarray::array![[1_u8, 2, 9, 3, 4, 0]];
/// let basins = segtools::Watershed::new().min_depth(2).to_array::<u32>(&heights)?;
/// assert_eq!(basins, ndarray::array![[1, 1, 1, 2, 2, 2]].into_dyn());
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Watershed)]
pub struct WatershedOptions {
    /// Flood from these labels, which keep their ids and type. They may have another resolution.
    #[arg(long, value_name = "S")]
    seeds: Option<VolumePath>,
    /// Or flood from the basins that are deeper than this, in the heights' own unit.
    #[arg(long, value_name = "H", allow_hyphen_values = true)]
    min_depth: Option<Setting>,
    /// Negate the heights, so that the flood starts where they are high.
    #[arg(long)]
    from_peaks: bool,
    /// Which voxels are neighbours: 1 (the default), 2 or 3; or 4, 8 in 2D and 6, 18, 26 in 3D.
    #[arg(long, value_name = "N")]
    connectivity: Option<u8>,
    /// Whether all that touch are neighbours without a `connectivity`, whose number for that depends on the rank.
    #[arg(skip)]
    #[no_setter]
    usual_is_full: bool,
    /// Smooth the heights with a Gaussian of this standard deviation first, as `smooth --sigma` does.
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    smooth: Option<Setting>,
    /// Flood only heights of at least this value: a number, `otsu`, `multiotsu`, `triangle`, or a percentile.
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    threshold: Option<Setting>,
    /// Flood only heights below this value.
    #[arg(long, value_name = "U", allow_hyphen_values = true)]
    threshold_max: Option<Setting>,
    #[command(flatten)]
    masks: MaskOptions,
    #[command(flatten)]
    second: AlignOptions,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(WatershedOptions => WatershedReport, height);
mask_methods!(WatershedOptions);

impl Builder<'_, WatershedOptions> {
    /// Sets `connectivity` by what neighbours share.
    #[must_use]
    pub fn neighbours(mut self, neighbours: Neighbours) -> Self {
        self.options.connectivity = neighbours.connectivity();
        self.options.usual_is_full = true;
        self
    }
}

/// What [`Watershed`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WatershedReport {
    /// The number of basins that `min_depth` found; `None` if the seeds were given.
    pub objects: Option<u64>,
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
    /// The number that an automatic `threshold` stood for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Number>,
    /// The same for `threshold_max`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold_max: Option<Number>,
}

impl Report for WatershedReport {
    fn summary(&self) -> String {
        let basins = self.objects.map_or("the seeds' basins".to_owned(), |objects| plural(objects, "basin"));
        let mut lines = vec![format!("{basins} in {}", self.output)];
        lines.extend(thresholds(self.threshold.as_ref(), self.threshold_max.as_ref()));
        lines.push(coordinates(self.voxel_size.as_deref(), self.unit.as_deref()));
        lines.push(format!("{}, {}", plural(self.rounds, "round"), effort(self.blocks, &self.seconds)));
        lines.join("\n")
    }
}

impl OperationReport for WatershedReport {
    const COUNTS: &[&str] = &["objects", "rounds"];
}

/// Where the flood starts.
enum Seeds<'a> {
    Given(SecondLabels<'a>),
    /// In the basins that are deeper than this.
    Minima(f64),
}

impl Seeds<'_> {
    fn given(&self) -> Option<&dyn RunSource> {
        if let Self::Given(seeds) = self { Some(seeds) } else { None }
    }
}

impl Operation for WatershedOptions {
    const SIGNATURE: Signature = Signature {
        name: "watershed",
        about: "Flood an image from seeds, or from its own deep basins",
        examples: &[
            "boundaries.zarr cells.zarr --seeds nuclei.zarr --mask tissue.zarr",
            "boundaries.zarr fragments.zarr --min-depth 0.1",
            "dapi.zarr nuclei.zarr --from-peaks --smooth 1um --min-depth 50 --threshold otsu",
        ],
        inputs: &[Operand::new("height", "HEIGHT", Operand::VOLUME.help)],
        product: Product::Image,
    };

    type Report = WatershedReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, WatershedReport>> {
        let limits = ForegroundOptions {
            threshold: self.threshold.clone(),
            threshold_max: self.threshold_max.clone(),
            invert: false,
        };
        let threshold = limits.parse()?;
        let input = setup.open_input()?;
        let seeds = self.open_seeds(&input, setup)?;
        if self.usual_is_full && self.connectivity.is_none() {
            setup.record_option("connectivity", &input.space().ndim());
        }
        let given = self.connectivity.or((!self.usual_is_full).then_some(1));
        let connectivity = parse_connectivity(given, input.space())?;
        if !threshold.is_unset() {
            setup.check_threshold(&threshold, &input);
        }
        let heights = smooth::if_asked(self.smooth.as_ref(), &input, setup)?;
        let masks = setup.open_masks(&self.masks, self.second.align.as_deref(), &input)?;
        let contents = match &seeds {
            Seeds::Given(seeds) => Contents::Ids(seeds.dtype()),
            Seeds::Minima(_) => Contents::NewIds,
        };
        let target = setup.plan_image(&input.template, contents)?;
        setup.blocks_depend_on_all(&threshold);
        setup.blocks_depend_on("from_peaks", &self.from_peaks);
        setup.blocks_depend_on("connectivity", &connectivity);
        setup.needs_work_folder();
        // One empty field is no reason to give up a plate.
        let may_be_empty = setup.is_on_field();

        Ok(Box::new(move |job| {
            let ChosenThreshold { threshold, found } = job.choose_threshold(&threshold, &heights, &masks)?;
            let mut terrain = Terrain { heights, land: Land::Within { threshold, masks } };
            let block = job.block_shape(input.space(), |engine| Ok(terrain.choose_block(seeds.given(), engine)))?;
            terrain.heights = in_chunks_that_suit(terrain.heights, block, job)?;
            let rule = FloodRule { goal: Goal::Basins, connectivity, from_peaks: self.from_peaks };
            let report = flood(Flood { terrain, seeds: None, rule, block }, seeds, target, may_be_empty, job)?;
            Ok(WatershedReport { threshold: found.min, threshold_max: found.max, ..report })
        }))
    }
}

impl WatershedOptions {
    fn open_seeds<'a>(&self, input: &OpenedInput, setup: &mut Setup<'a>) -> Result<Seeds<'a>> {
        let seeds = match (&self.seeds, &self.min_depth) {
            (Some(path), None) => {
                let alignment = Alignment::new(&input.template.placement, self.second.align.as_deref())?;
                let overlay = setup.open_overlay(&path.0, alignment.one_of(1 + self.masks.count()))?;
                setup.blocks_depend_on("seeds", &overlay.spec.source.path);
                Seeds::Given(SecondLabels { overlay, space: input.space().clone() })
            }
            (None, Some(Setting(text))) => {
                let depth = text.trim().parse().ok().filter(|depth: &f64| depth.is_finite() && *depth >= 0.0);
                let unusable = || error!(Usage, "--min-depth {text} must be a number of 0 or more, such as 0.1");
                Seeds::Minima(depth.ok_or_else(unusable)?)
            }
            (Some(_), Some(_)) => bail!(Usage, "--seeds and --min-depth each give the seeds; pass only one of them"),
            (None, None) => bail!(Usage, "the flood needs seeds; pass --seeds LABELS, or --min-depth H to find them"),
        };
        setup.blocks_depend_on("min_depth", &self.min_depth);
        Ok(seeds)
    }
}

fn in_chunks_that_suit<'a>(heights: SharedVoxels<'a>, block: Index, job: &mut Job) -> Result<SharedVoxels<'a>> {
    let space = heights.space();
    let unit: Index = from_fn(|axis| heights.locality().unit[axis].min(space.shape()[axis]).max(1));
    if shapes::voxels(from_fn(|axis| unit[axis].div_ceil(block[axis]))) <= MOST_BLOCKS_PER_CHUNK {
        return Ok(heights);
    }
    let chunks = from_fn(|axis| unit[axis].min(block[axis]));
    let piece = blocks::for_voxels(&*heights, chunks, &job.engine);
    let shards = Some(from_fn(|axis| piece[axis].next_multiple_of(chunks[axis])));
    let array = ArraySpec { shards, ..ArraySpec::temporary(space, heights.dtype(), chunks) };
    job.write_temporary("rechunk", Content::Voxels(&*heights), piece, array)
}

/// Gives a flood its seeds, runs it, and writes the result.
fn flood<'a>(
    unseeded: Flood<'a>,
    seeds: Seeds<'a>,
    mut target: ImageTarget,
    may_be_empty: bool,
    job: &mut Job,
) -> Result<WatershedReport> {
    let space = unseeded.terrain.space().clone();
    let block = unseeded.block;
    let mut effort = Effort::default();
    let mut objects = None;
    let mut dtype = DataType::Uint64;
    let seeds: SharedRuns = match seeds {
        Seeds::Given(seeds) => {
            dtype = seeds.dtype();
            Arc::new(seeds)
        }
        Seeds::Minima(depth) => {
            let minima = find_minima(&unseeded, depth, &mut effort, &job.engine)?;
            target.make_room_for(minima.objects())?;
            objects = Some(minima.objects());
            Arc::new(minima)
        }
    };
    let flood = Flood { seeds: Some(seeds), ..unseeded };
    let basins = Basins::find(flood, [dtype, target.array.dtype], &mut effort, &job.engine)?;
    if basins.is_empty() {
        ensure!(may_be_empty, Input, "{NO_SEED}; check the seeds, masks and thresholds, and pass --restart");
        job.warn(format!("in a field, {NO_SEED}, so its result is empty"));
    }
    job.write_image(Content::Runs(&basins), block, &target)?;
    let Effort { blocks, rounds } = effort;
    let voxel_size = space.stated_voxel_size();
    Ok(WatershedReport { objects, rounds, blocks, voxel_size, unit: unit_of(&space), ..WatershedReport::default() })
}
