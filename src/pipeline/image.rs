//! Writing a whole OME-Zarr image: its first level, any coarser ones, and last its metadata.

use super::dense::{Dense, Operation, Origin};
use super::write::{Content, Writing, Written};
use crate::session::{Output, Session};
use segtools_base::{Result, ensure, error, text};
use segtools_blockwise::Engine;
use segtools_grid::{Index, Space};
use segtools_kernels::downsample::Method;
use segtools_volume::image::Image;
use segtools_volume::store::Node;
use segtools_volume::write::ArraySpec;
use segtools_volume::write::metadata::{self, ImageKind};
use serde_json::json;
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

/// An output image, checked against its input.
#[derive(Clone, Debug)]
pub(crate) struct ImagePlan {
    pub array: ArraySpec,
    pub coarser: Vec<Level>,
    pub kind: ImageKind,
}

/// The levels to add to `existing` ones, the last of which has `space`. `count` is `--num-levels`.
pub(crate) fn halvings(space: &Space, existing: usize, count: &str, method: Method) -> Result<Vec<Level>> {
    let parsed = count
        .parse()
        .ok()
        .filter(|count| (1..=MOST_LEVELS).contains(count))
        .or((count == "auto").then_some(MOST_LEVELS));
    let wanted = parsed.ok_or_else(|| error!(Usage, "--num-levels is auto, or a number from 1 to {MOST_LEVELS}"))?;
    let (mut levels, mut space) = (Vec::new(), space.clone());
    let longest = if count == "auto" { LONGEST_COARSE_AXIS } else { 1 };
    while existing + levels.len() < wanted
        && space.shape().iter().any(|&len| len > longest)
        && !space.lens().contains(&0)
    {
        let (shape, size) = (space.shape(), space.voxel_size());
        let finest = (0..3).filter(|&axis| shape[axis] > 1).map(|axis| size[axis]).fold(f64::INFINITY, f64::min);
        let factors =
            from_fn(|axis| if shape[axis] > 1 && size[axis] < 2.0 * finest * (1.0 - 1e-9) { 2.0 } else { 1.0 });
        for axis in (0..3).filter(|&axis| factors[axis] > 1.0) {
            space.edit(axis + 2, |axis| {
                axis.origin += if method == Method::Nearest { 0.0 } else { axis.scale / 2.0 };
                (axis.len, axis.scale) = (axis.len.div_ceil(2), 2.0 * axis.scale);
            });
        }
        levels.push(Level { space: space.clone(), factors });
    }
    Ok(levels)
}

/// The levels of the image whose `labels/` an output goes under, which viewers expect the labels to share.
pub(crate) fn levels_of_image(
    space: &mut Space,
    image: &segtools_volume::image::ome::Multiscale,
) -> Result<Vec<Level>> {
    let spaces = (0..image.levels.len())
        .map(|level| Space::try_from(Image::open(&image.node, level)?.axes))
        .collect::<Result<Vec<_>>>()?;
    let [ours, theirs] =
        [&*space, &spaces[0]].map(|space| text::join(space.spatial().map(|(_, axis)| axis.len), " x "));
    ensure!(
        space.shape() == spaces[0].shape(),
        Refused,
        "labels of {ours} cannot go under {}, which has {theirs}; write them elsewhere",
        image.node
    );
    let place = |space: &Space, like: &Space| {
        let mut space = space.clone();
        like.spatial().for_each(|(axis, like)| {
            space.edit(axis + 2, |axis| *axis = segtools_grid::Axis { name: axis.name.clone(), ..like.clone() })
        });
        space
    };
    if !space.has_coordinates() {
        *space = place(space, &spaces[0]);
    }
    let level = |pair: &[Space]| {
        let factors = from_fn(|axis| {
            // A whole factor whose result was rounded either way, or else the ratio of the lengths.
            let [finer, coarser] = [0, 1].map(|level| pair[level].shape()[axis].max(1) as f64);
            let whole = [pair[1].voxel_size()[axis] / pair[0].voxel_size()[axis], finer / coarser].map(f64::round);
            whole.into_iter().find(|factor| (finer / factor - coarser).abs() < 1.0).unwrap_or(finer / coarser)
        });
        Level { space: place(space, &pair[1]), factors }
    };
    Ok(spaces.windows(2).map(level).collect())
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

/// The box that a dense source is read in at a time: whole chunks of the input and of the output, where those fit.
pub(crate) fn dense_piece(dense: &Dense, array: &ArraySpec, engine: &Engine) -> Index {
    let (resources, shape) = (engine.task_resources(), array.space.shape());
    let most = resources.usable()
        / resources.threads.min(4) as u64
        / 3
        / array.dtype.size().max(dense.volume.dtype().size()) as u64;
    let both = from_fn(|axis| dense.read_unit()[axis].min(shape[axis]).max(1).next_multiple_of(array.chunks[axis]));
    super::blocks::grow(
        if array.space.grid(both).cell_voxels() <= most { both } else { array.chunks },
        shape,
        1 << 20,
        most.min(1 << 21).max(array.space.grid(both).cell_voxels().min(most)),
    )
}

/// Writes an image to the output's staging folder. `block` is about the box to read at a time.
pub(crate) fn write_image(
    session: &mut Session,
    content: Content,
    block: Index,
    plan: &ImagePlan,
    output: &Output,
) -> Result<(Node, Written)> {
    let first = Writing::new(content, block, plan.array.clone(), &session.engine)?;
    let staged = session.staging(output, &first.key(&json!(plan.coarser)))?;
    let written = first.run("write", &staged, "0", session)?;
    let (mut arrays, method) =
        (vec![plan.array.clone()], if plan.kind.is_labels { Method::Mode } else { Method::Mean });
    for (finer, Level { space, factors }) in plan.coarser.iter().enumerate() {
        let (location, array) = (staged.child(&finer.to_string()).to_string(), coarser_array(&arrays[finer], space));
        let origin = Origin::Written { location, array: arrays[finer].clone(), access: session.access.clone() };
        let dense = Dense::open(origin, Operation::Downsample(*factors, method), session.engine.task_resources())?;
        let piece = dense_piece(&dense, &array, &session.engine);
        let level = (finer + 1).to_string();
        Writing::new(Content::Voxels(&dense), piece, array.clone(), &session.engine)?.run(
            &format!("level{level}"),
            &staged,
            &level,
            session,
        )?;
        arrays.push(array);
    }
    metadata::write_image(
        &staged,
        output.name(),
        &arrays,
        &ImageKind { has_source: output.labels_of.is_some(), ..plan.kind.clone() },
    )?;
    Ok((staged, written))
}

/// Writes an array for a later stage to read, into the work folder.
pub(crate) fn write_temporary(
    session: &mut Session,
    name: &str,
    content: Content,
    block: Index,
    array: ArraySpec,
) -> Result<Origin> {
    let writing = Writing::new(content, block, array.clone(), &session.engine)?;
    let root = session.temporary(name, &writing.key(&json!(null)))?;
    metadata::write_array(&root, &array, false)?;
    writing.run(name, &root, "", session)?;
    Ok(Origin::Written { location: root.to_string(), array, access: session.access.clone() })
}
