//! TIFF stacks as arrays. A chunk is a rectangle of one plane, whatever strips, tiles and files lie behind it.

mod description;
mod files;
mod page;

use crate::array::{Array, ChunkBuffers, Format, Layout, ravel};
use crate::image::{Image, name_axes};
use crate::store::{Node, Stamp};
use description::Stack;
use files::Files;
use page::{File, Plane};
use rayon::prelude::*;
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_grid::Region;
use std::sync::Arc;

/// About how much a chunk holds.
const CHUNK_BYTES: u64 = 1 << 20;

struct Tiff {
    layout: Layout,
    /// Each file, with the offset of each plane's page and the planes to skip after that.
    files: Vec<(File, Vec<(u64, u64)>)>,
    /// The array's axes before y and x, those that the files run over, and those that a file's pages run over.
    leading: Vec<char>,
    file_axes: Vec<(char, u64)>,
    page_axes: Vec<(char, u64)>,
    y_axis: usize,
    plane: Plane,
    segment_bytes: u64,
}

pub(crate) fn is_pattern(node: &Node) -> bool {
    Files::is_pattern(node)
}

/// Opens the TIFF files that a node stands for, if any.
pub(crate) fn open(node: &Node) -> Result<Option<Image>> {
    let Some(Files { axes: file_axes, nodes, channel_names, mut warnings }) = Files::find(node)? else {
        return Ok(None);
    };
    let first = File::open(nodes[0].clone())?;
    let offsets = first.pages()?;
    let page = first.page(offsets[0])?;
    let plane = page.plane()?;
    let mut stack = Stack::describe(&page, plane, offsets.len() as u64)?;
    // Each file of a series may describe the whole series, and hold a part of it.
    if stack.is_series || nodes.len() > 1 && offsets.len() == 1 && !stack.may_be_truncated {
        let (is_pattern, is_one_stack) = (is_pattern(node), stack.axes.iter().all(|axis| axis.0 == 'z'));
        ensure!(
            is_pattern || is_one_stack || nodes.len() == 1,
            Input,
            "the files in {node} are of several channels or time points; use a pattern such as img_{{c}}_{{z}}.tif"
        );
        stack.keep_one_file(offsets.len() as u64, &file_axes);
    }
    let files = nodes
        .into_par_iter()
        .map(|node| list_planes(File::open(node)?, &stack, plane, &first))
        .collect::<Result<Vec<_>>>()?;

    let len = |name: char| file_axes.iter().chain(&stack.axes).find(|axis| axis.0 == name).map(|axis| axis.1);
    let leading: Vec<char> = "tcz".chars().filter(|&name| len(name).is_some()).collect();
    ensure!(
        plane.samples == 1 || !leading.contains(&stack.sample_axis.unwrap_or('c')),
        Input,
        "{node} has several channels whose pixels have several samples each; convert one channel's file at a time"
    );
    let is_distinct = file_axes.iter().all(|axis| stack.axes.iter().all(|other| other.0 != axis.0));
    ensure!(
        is_distinct,
        Input,
        "{} is a stack along an axis that the files are too; use a pattern such as img_{{t}}.tif",
        first.node
    );
    let mut shape: Vec<u64> = leading.iter().filter_map(|&name| len(name)).collect();
    shape.extend([plane.height * len('r').unwrap_or(1), plane.width * len('k').unwrap_or(1)]);
    let ([height, width], pixel) = (page.segment(plane)?, plane.samples * plane.dtype.size() as u64);
    let height = if page.is_plain()? && width == plane.width { 1 } else { height };
    let across = (2048_u64.next_multiple_of(width)).min(plane.width);
    let down = (CHUNK_BYTES / (across * pixel)).max(1).next_power_of_two().next_multiple_of(height).min(plane.height);
    let mut chunks = [vec![1; leading.len()], vec![down, across]].concat();
    let mut names: Vec<char> = leading.iter().copied().chain("yx".chars()).collect();
    let mut order = Vec::from_iter(0..shape.len());
    if plane.samples > 1 {
        // Samples come last in a decoded chunk, wherever their axis is.
        let place = if stack.sample_axis.is_some() { leading.len() } else { shape.len() };
        names.insert(place, stack.sample_axis.unwrap_or('c'));
        [&mut shape, &mut chunks].into_iter().for_each(|lens| lens.insert(place, plane.samples));
        order = (0..shape.len()).filter(|&axis| axis != place).chain([place]).collect();
    }
    let y_axis = leading.len() + usize::from(stack.sample_axis.is_some());
    let layout = Layout {
        format: Format::Tiff,
        order,
        shape,
        chunks,
        shards: None,
        dtype: plane.dtype,
        fill: 0,
        codecs: Vec::new(),
    };
    layout.check().map_err(|cause| cause.about(node))?;

    if names.contains(&'z') && matches!(stack.spacing, [None, _, Some((_, Some(_)))]) {
        warnings.push(format!("{node} gives a pixel size, but no step along z, so that is 1; pass --voxel-size"));
    }
    let mut axes = name_axes(&layout.shape, |axis| (Some(names[axis].into()), None));
    for (name, spacing) in ["z", "y", "x"].into_iter().zip(stack.spacing) {
        if let Some((axis, spacing)) = axes.iter_mut().find(|axis| axis.name == name).zip(spacing) {
            (axis.scale, axis.unit) = spacing;
        }
    }
    let channels = if channel_names.is_empty() { stack.channel_names } else { channel_names };
    let channels = channels.into_iter().map(|name| serde_json::json!({"label": name})).collect();
    warnings
        .extend(stack.has_more_images.then(|| format!("{} holds several images; only the first is read", first.node)));
    let array = Tiff {
        layout,
        files,
        leading,
        y_axis,
        file_axes,
        page_axes: stack.axes,
        plane,
        segment_bytes: height * width * pixel,
    };
    Ok(Some(Image { array: Arc::new(array), node: node.clone(), axes, multiscale: None, channels, warnings }))
}

/// Finds a file's planes, which must be like those of the first.
fn list_planes(file: File, stack: &Stack, plane: Plane, first: &File) -> Result<(File, Vec<(u64, u64)>)> {
    let (offsets, count) = (file.pages()?, stack.axes.iter().fold(1_u64, |count, axis| count.saturating_mul(axis.1)));
    let is_one_page_for_all =
        stack.may_be_truncated && offsets.len() == 1 && count < 1 << 22 && file.page(offsets[0])?.is_plain()?;
    let planes: Option<Vec<_>> = match offsets.len() as u64 {
        _ if is_one_page_for_all => Some((0..count).map(|skipped| (offsets[0], skipped)).collect()),
        pages if pages < count || pages > count && !stack.has_more_images => None,
        _ => {
            (0..count as usize).map(|at| Some((*offsets.get(stack.pages.get(at).copied().unwrap_or(at))?, 0))).collect()
        }
    };
    let planes =
        planes.ok_or_else(|| file.fault(format!("it has {} pages, where {count} are expected", offsets.len())))?;
    for &(offset, _) in planes.iter().filter(|plane| plane.1 == 0) {
        let describe = |plane: Plane| format!("{} x {} x {} {}", plane.height, plane.width, plane.samples, plane.dtype);
        let found = file.page(offset)?.plane()?;
        ensure!(
            found == plane,
            Input,
            "{} has a plane of {}, but {} has {}; all must be alike",
            file.node,
            describe(found),
            first.node,
            describe(plane)
        );
    }
    Ok((file, planes))
}

impl Tiff {
    /// A chunk's pixels within the array, and each field that it touches, with the field's file and plane.
    fn fields(&self, chunk: &[u64]) -> (Region, impl Iterator<Item = (Region, &File, (u64, u64))>) {
        let (rank, Layout { shape, chunks, .. }) = (self.y_axis, &self.layout);
        let whole = Region::whole([0; 2], [1, shape[rank], shape[rank + 1]]);
        let region = Region::cell([0; 2], [0, chunk[rank], chunk[rank + 1]], [1, chunks[rank], chunks[rank + 1]])
            .intersect(&whole);
        let (field, chunk) = ([1, self.plane.height, self.plane.width], chunk.to_vec());
        (
            region,
            region.tiles(field).map(move |part| {
                let [_, row, column] = part.cells(field).start;
                let index = |name: char| {
                    self.leading
                        .iter()
                        .position(|&other| other == name)
                        .map_or(if name == 'r' { row } else { column }, |axis| chunk[axis])
                };
                let number = |axes: &[(char, u64)]| {
                    ravel(
                        &Vec::from_iter(axes.iter().map(|axis| index(axis.0))),
                        &Vec::from_iter(axes.iter().map(|axis| axis.1)),
                    ) as usize
                };
                let (file, planes) = &self.files[number(&self.file_axes)];
                (part, file, planes[number(&self.page_axes)])
            }),
        )
    }
}

impl Array for Tiff {
    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn decode(&self, chunk: &[u64], buffers: &mut ChunkBuffers, into: &mut Vec<u8>) -> Result<bool> {
        let ((region, fields), Plane { height, width, samples, dtype }) = (self.fields(chunk), self.plane);
        let (size, row_len) = (dtype.size(), self.layout.chunks[self.y_axis + 1]);
        into.resize(self.layout.chunk_bytes() as usize, 0);
        for (part, file, (offset, skipped)) in fields {
            let (top, left) = (part.start[1] / height * height, part.start[2] / width * width);
            let inside = [part.start[1] - top..part.end[1] - top, part.start[2] - left..part.end[2] - left];
            file.page(offset)?.read(
                self.plane,
                inside,
                skipped,
                (&mut buffers.codecs, &mut buffers.encoded),
                |[y, x, sample, together], bytes| {
                    let target = &mut into[(((top + y - region.start[1]) * row_len + left + x - region.start[2])
                        * samples
                        + sample) as usize
                        * size..];
                    match together == samples {
                        true => target[..bytes.len()].copy_from_slice(bytes),
                        false => target
                            .chunks_mut(samples as usize * size)
                            .zip(bytes.chunks(size))
                            .for_each(|(pixel, value)| pixel[..size].copy_from_slice(value)),
                    }
                },
            )?;
        }
        Ok(true)
    }

    fn decode_memory(&self) -> u64 {
        2 * (self.layout.chunk_bytes() + self.segment_bytes)
    }

    fn stamp(&self, chunk: &[u64]) -> Result<Option<Stamp>> {
        self.fields(chunk)
            .1
            .try_fold(0, |stamp, (_, file, _)| Ok(mix([stamp, file.node.stamp()?.unwrap_or(0)])))
            .map(Some)
    }

    fn is_slow(&self) -> bool {
        self.files[0].0.node.is_slow()
    }
}
