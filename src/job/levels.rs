//! The coarser levels of an image.

use crate::sources::downsample::Downsample;
use crate::sources::voxels::Transform;
use segtools_base::{Result, ensure, error, text};
use segtools_grid::{Axis, Index, Space, units};
use segtools_kernels::downsample::Method;
use segtools_volume::image::Image;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::write::ArraySpec;
use segtools_volume::{Selection, Volume};
use std::array::from_fn;

/// `auto` adds levels until no axis is longer than this.
const LONGEST_COARSE_AXIS: u64 = 256;
const MOST_LEVELS: usize = 64;

/// A coarser level, and how many of the level before each of its voxels stands for.
#[derive(Clone, Debug, serde::Serialize)]
pub(crate) struct Level {
    pub space: Space,
    pub factors: [f64; 3],
}

/// The levels to add to `existing` ones, the last of which has `space`. `count` is `--num-levels`.
pub(crate) fn halvings(space: &Space, existing: usize, count: &str, method: Method) -> Result<Vec<Level>> {
    let parsed = count
        .parse()
        .ok()
        .filter(|count| (1..=MOST_LEVELS).contains(count))
        .or((count == "auto").then_some(MOST_LEVELS));
    let wanted = parsed.ok_or_else(|| error!(Usage, "--num-levels is auto, or a number from 1 to {MOST_LEVELS}"))?;
    let mut levels = Vec::new();
    let mut space = space.clone();
    let longest = if count == "auto" { LONGEST_COARSE_AXIS } else { 1 };
    while existing + levels.len() < wanted
        && space.shape().iter().any(|&len| len > longest)
        && !space.lens().contains(&0)
    {
        let shape = space.shape();
        let size = space.voxel_size();
        let finest = (0..3).filter(|&axis| shape[axis] > 1).map(|axis| size[axis]).fold(f64::INFINITY, f64::min);
        let factors =
            from_fn(|axis| if shape[axis] > 1 && size[axis] < 2.0 * finest * (1.0 - 1e-9) { 2.0 } else { 1.0 });
        space = Downsample { factors, method }.space(&space);
        levels.push(Level { space: space.clone(), factors });
    }
    Ok(levels)
}

/// The axes of one of an image's levels, in its own coordinate system, or without coordinates if that cannot be read.
pub(crate) fn space_of_level(image: &Multiscale, level: usize) -> Result<Space> {
    let selection = Selection { coordinates: image.own_system(), ..Selection::any_level(level) };
    let volume = Volume::new(Image::open_selected(&image.node, &selection)?, &selection)?;
    if !volume.selection().ignores_faults {
        return Ok(volume.space);
    }
    Vec::from_iter(volume.space.axes().iter().map(|axis| Axis::new(&axis.name, axis.kind, axis.len))).try_into()
}

/// The levels that follow `space` as those of an image follow its first.
pub(crate) fn following(space: &Space, of_image: &[Space], method: Method) -> Vec<Level> {
    let mut space = space.clone();
    let level = |pair: &[Space]| {
        let factors = from_fn(|axis| factor_between(&pair[0], &pair[1], axis));
        space = Downsample { factors, method }.space(&space);
        (0..3).for_each(|place| space.edit(place + 2, |axis| axis.len = pair[1].shape()[place]));
        Level { space: space.clone(), factors }
    };
    of_image.windows(2).map(level).collect()
}

/// How many voxels of one of an image's levels each of the next stands for, along an axis.
fn factor_between(finer: &Space, coarser: &Space, axis: usize) -> f64 {
    let [finer_len, coarser_len] = [finer, coarser].map(|space| space.shape()[axis].max(1) as f64);
    let of_lengths = finer_len / coarser_len;
    let of_sizes = coarser.voxel_size()[axis] / finer.voxel_size()[axis];
    // ome-zarr-py stretches each level over the whole image, and states the size that follows.
    if (of_sizes / of_lengths - 1.0).abs() < 1e-9 {
        return of_lengths;
    }
    // Other writers take a whole factor, and round the length either way.
    let whole = [of_sizes, of_lengths].map(f64::round);
    whole.into_iter().find(|factor| (finer_len / factor - coarser_len).abs() < 1.0).unwrap_or(of_lengths)
}

/// Whether two volumes of one shape have coordinates that put their voxels in different places.
pub(crate) fn lie_apart(one: &Space, other: &Space) -> bool {
    let factor = one.unit().zip(other.unit()).and_then(|(from, to)| units::convert(1.0, from, to, 1)).unwrap_or(1.0);
    let differs = |axis: usize, index: u64| {
        let [ours, theirs] = [one, other].map(|space| space.origin()[axis] + index as f64 * space.steps()[axis]);
        (ours * factor - theirs).abs() >= other.voxel_size()[axis] / 2.0
    };
    other.has_coordinates()
        && other.spatial().any(|(axis, along)| differs(axis, 0) || differs(axis, along.len.max(1) - 1))
}

/// The levels of the image whose `labels/` an output goes under, which viewers expect the labels to share.
/// Labels without coordinates take the image's.
pub(crate) fn levels_of_image(space: &mut Space, image: &Multiscale) -> Result<Vec<Level>> {
    let spaces = (0..image.levels.len()).map(|level| space_of_level(image, level)).collect::<Result<Vec<_>>>()?;
    let [ours, theirs] =
        [&*space, &spaces[0]].map(|space| text::join(space.spatial().map(|(_, axis)| axis.len), " x "));
    ensure!(
        space.shape() == spaces[0].shape(),
        Refused,
        "labels of {ours} cannot go under {}, which has {theirs}; write them elsewhere",
        image.node
    );
    if !space.has_coordinates() {
        *space = placed_like(space, &spaces[0]);
    }
    let mut levels = following(space, &spaces, Method::Mode);
    // Labels that lie as the image does share its levels' coordinates too, where it has any.
    if *space == placed_like(space, &spaces[0]) {
        for (level, like) in levels.iter_mut().zip(&spaces[1..]).filter(|(_, like)| like.steps() != spaces[0].steps()) {
            level.space = placed_like(space, like);
        }
    }
    Ok(levels)
}

/// The same axes, with the lengths and coordinates that another has in space.
fn placed_like(space: &Space, like: &Space) -> Space {
    let mut space = space.clone();
    for (place, like) in like.spatial() {
        space.edit(place + 2, |axis| *axis = Axis { name: axis.name.clone(), ..like.clone() });
    }
    space
}

/// A coarser level's array. Its chunks and shards are the finer one's, cut to its shape.
pub(crate) fn coarser_array(finer: &ArraySpec, space: &Space) -> ArraySpec {
    let chunks: Index = from_fn(|axis| finer.chunks[axis].min(space.shape()[axis].max(1)));
    let shards = finer.shards.map(|shards| {
        from_fn(|axis| {
            (shards[axis] / finer.chunks[axis]).min(space.shape()[axis].div_ceil(chunks[axis])).max(1) * chunks[axis]
        })
    });
    ArraySpec { space: space.clone(), chunks, shards, ..finer.clone() }
}
