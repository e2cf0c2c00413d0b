//! The levels that one image gets.

use crate::job::levels::{Level, coarser_array};
use crate::job::output::Output;
use crate::job::{Job, OpenedInput, Setup};
use crate::sources::downsample::Downsample;
use crate::sources::voxels::{Transform, Transformed};
use crate::stages::blocks::BlockCounts;
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_kernels::downsample::Method;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::write::{ArraySpec, Codec, ome};
use serde::{Deserialize, Serialize};

/// An image, and the levels that it is to get.
pub(super) struct Growth<'a> {
    /// With only the levels that stay.
    pub image: Multiscale,
    /// The last of those.
    pub last: OpenedInput<'a>,
    pub added: Vec<NewLevel>,
    /// The number of levels that its metadata lists.
    listed: usize,
    /// Goes before the names of its stages and notes, to tell them from another image's.
    prefix: String,
}

pub(super) struct NewLevel {
    downsample: Downsample,
    pub array: ArraySpec,
    output: Output,
}

impl<'a> Growth<'a> {
    pub fn open(mut image: Multiscale, prefix: &str, setup: &mut Setup<'a>) -> Result<Self> {
        let listed = image.levels.len();
        let has_axes = image.entry()["axes"].is_array() || image.own_system().is_some();
        ensure!(
            has_axes && image.level_transforms(listed - 1).is_array(),
            Input,
            "{} is older than OME-Zarr 0.4, and does not say how its levels lie; use \
             `segtools convert --num-levels auto`",
            image.node
        );
        image.levels.truncate(count_current_levels(&image, &format!("{prefix}base"), setup)?);
        let last = setup.open_level(&image.node, image.levels.len() - 1)?;
        Ok(Self { image, last, added: Vec::new(), listed, prefix: prefix.to_owned() })
    }

    /// The number of levels in the end.
    pub fn count(&self) -> usize {
        self.image.levels.len() + self.added.len()
    }

    /// Names the levels that follow the last.
    pub fn plan(&mut self, levels: Vec<Level>, method: Method, setup: &mut Setup) -> Result<()> {
        let Self { image, last, listed, .. } = self;
        let existing = image.levels.len();
        ensure!(
            existing + levels.len() >= *listed,
            Refused,
            "the levels that an interrupted run added no longer hold; pass --num-levels {listed} to redo them"
        );
        let mut array = array_like(last);
        // A level's own transform leaves out the group's, which applies to the new levels too.
        let mut own = image.own_transform(existing - 1, last.space())?;
        if !levels.is_empty() && own.steps().iter().any(|&step| step < 0.0) {
            setup.warn(format!(
                "{} will not be valid OME-Zarr: the scales of its levels must grow, and negative ones do not; for one \
                 that is valid, use `segtools convert --num-levels auto`",
                image.node
            ));
        }
        for (number, level) in (existing..).zip(levels) {
            let downsample = Downsample { factors: level.factors, method };
            own = downsample.space(&own);
            array = coarser_array(&array, &level.space);
            let path = next_path(&image.levels[existing - 1], number + 1 - existing, number);
            ensure!(!image.levels.contains(&path), Refused, "{} lists a level {path} already; rename it", image.node);
            let output = Output::level(image, &path, ome::dataset(&path, &own, image.own_system().as_deref()));
            self.added.push(NewLevel { downsample, array: array.clone(), output });
        }
        self.added.iter().for_each(|level| setup.add_output(&level.output));
        Ok(())
    }

    pub fn add_levels(&self, job: &mut Job) -> Result<BlockCounts> {
        let mut finer = self.last.voxels();
        let mut blocks = BlockCounts::default();
        for (number, level) in (self.image.levels.len()..).zip(&self.added) {
            let coarser = Transformed::share(finer, level.downsample);
            let stage = format!("{}level{number}", self.prefix);
            blocks = blocks.plus(job.write_level(&stage, &*coarser, &level.array, &level.output)?.blocks);
            finer = job.open_own_level(&self.image.node, number)?;
        }
        Ok(blocks)
    }
}

fn array_like(level: &OpenedInput) -> ArraySpec {
    let layout = &level.volume().layout;
    ArraySpec {
        space: level.space().clone(),
        dtype: layout.dtype,
        fill: layout.fill,
        zarr_format: level.template.zarr_format,
        chunks: level.template.chunks,
        shards: level.template.shards,
        codec: layout.codecs.iter().find_map(|name| name.parse().ok()).unwrap_or(Codec::Zstd),
    }
}

/// The image as it was when the run first began. The work folder keeps this.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Base {
    levels: usize,
    /// Of the last of those levels, from which the new ones follow.
    stamp: Option<u64>,
}

/// All the levels, unless an interrupted run added some that no longer hold: their voxels have changed, they have lost
/// files, or `--restart` discards them.
fn count_current_levels(image: &Multiscale, note: &str, setup: &mut Setup) -> Result<usize> {
    let listed = image.levels.len();
    let noted = match setup.note_of_interrupted_run::<Base>(note)?.filter(|base| (1..listed).contains(&base.levels)) {
        // Otherwise the image has been written anew, with levels of its own.
        Some(base) if setup.has_published(image, &image.levels[base.levels])? => Some(base),
        _ => None,
    };
    let levels = noted.map_or(listed, |base| base.levels);
    let last = setup.open_level(&image.node, levels - 1)?;
    let metadata = last.volume().metadata_checksum();
    let now = Base { levels, stamp: last.volume().whole_stamp()?.map(|chunks| mix([metadata, chunks])) };
    setup.note(note, &noted.unwrap_or(now));
    let is_current = noted == Some(now) && !setup.settings.work.restart;
    Ok(if is_current && !setup.has_lost_files(&image.node, &image.levels)? { listed } else { levels })
}

/// The last level's path with its number raised, such as `s2` for `s1`; or else just the new level's number.
fn next_path(last: &str, steps: usize, number: usize) -> String {
    let stem = last.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let raised = last[stem.len()..]
        .parse::<usize>()
        .ok()
        .filter(|_| !stem.contains('/'))
        .and_then(|last| last.checked_add(steps));
    raised.map_or_else(|| number.to_string(), |raised| format!("{stem}{raised}"))
}
