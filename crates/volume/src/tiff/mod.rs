//! TIFF files as images.
//!
//! A *series* is the files that are read together. A file has *pages*, each with the tags of one *plane* of pixels,
//! and its description says how those make up a *stack*. A plane is stored in *segments*: strips or tiles.

mod array;
mod axis;
mod compression;
mod description;
mod file;
mod numbering;
mod page;
mod pattern;
mod pixels;
mod planes;
mod series;
mod tags;

use crate::array::Array;
use crate::image::{Image, name_axes};
use crate::store::Node;
use array::{Arrangement, TiffArray};
use axis::Dimension;
use description::{Stack, VoxelSize};
use file::{Page, TiffFile};
use page::{PlaneShape, SegmentShape};
use planes::StackFile;
use rayon::prelude::*;
use segtools_base::{Result, ensure};
use segtools_grid::Axis;
use serde_json::{Value, json};
use series::Series;
use std::sync::Arc;

pub(crate) use pattern::is_pattern;

/// Opens the TIFF files that a node stands for, if any.
pub(crate) fn open(node: &Node) -> Result<Option<Image>> {
    let series = if is_pattern(node) { Some(pattern::series(node)?) } else { Series::at(node)? };
    let Some(series) = series else { return Ok(None) };
    let first = TiffFile::open(series.nodes[0].clone())?;
    let page_offsets = first.page_offsets()?;
    let page_count = page_offsets.len() as u64;
    let page = first.page(page_offsets[0])?;
    let plane = page.plane_shape()?;
    let mut stack = Stack::describe(&page, plane, page_count)?;
    narrow_to_one_file(&mut stack, page_count, &series, node)?;

    let open_file = |file| StackFile::open(file, &stack, plane, &first.node);
    let files = series.nodes.into_par_iter().map(open_file).collect::<Result<_>>()?;
    let arrangement = Arrangement {
        file_axes: series.axes,
        page_axes: stack.axes,
        sample_dimension: stack.sample_dimension,
        plane,
        segment: decoding_unit(&page, plane)?,
    };
    check_axes_are_distinct(&arrangement, node, &first.node)?;
    let letters = arrangement.letters();
    let array = TiffArray::new(arrangement, files).map_err(|cause| cause.about(node))?;

    let mut warnings = series.warnings;
    let has_pixel_size = stack.voxel_size.x.as_ref().is_some_and(|length| length.unit.is_some());
    if has_pixel_size && letters.contains(&'z') && stack.voxel_size.z.is_none() {
        warnings.push(format!("{node} gives a pixel size, but no step along z, so that is 1; pass --voxel-size"));
    }
    if stack.has_more_images {
        warnings.push(format!("{} holds several images; only the first is read", first.node));
    }
    let axes = describe_axes(&array.layout().shape, &letters, &stack.voxel_size);
    let channel_names = if series.channel_names.is_empty() { stack.channel_names } else { series.channel_names };
    let channels = channel_names.iter().map(|name| describe_channel(name)).collect();
    Ok(Some(Image {
        array: Arc::new(array),
        node: node.clone(),
        description: Default::default(),
        axes,
        multiscale: None,
        channels,
        warnings,
    }))
}

/// Each file of a series may describe the whole series, and hold only a part of it.
fn narrow_to_one_file(stack: &mut Stack, page_count: u64, series: &Series, node: &Node) -> Result<()> {
    let has_several_files = series.nodes.len() > 1;
    let has_one_plane_each = has_several_files && page_count == 1 && !stack.may_be_truncated;
    if stack.is_series || has_one_plane_each {
        let is_along_z = stack.axes.iter().all(|axis| axis.dimension == Dimension::Z);
        ensure!(
            is_pattern(node) || is_along_z || !has_several_files,
            Input,
            "the files in {node} are of several channels or time points; use a pattern such as img_{{c}}_{{z}}.tif"
        );
        stack.keep_one_file(page_count, &series.axes);
    }
    Ok(())
}

/// What is decoded at a time: a segment, or one row of it where that can be read on its own.
fn decoding_unit(page: &Page, plane: PlaneShape) -> Result<SegmentShape> {
    let mut segment = page.segment_shape(plane)?;
    if page.is_plain()? && segment.width == plane.width {
        segment.height = 1;
    }
    Ok(segment)
}

/// Checks that files, pages and samples run over different dimensions.
fn check_axes_are_distinct(arrangement: &Arrangement, node: &Node, first_file: &Node) -> Result<()> {
    let sample_dimension = arrangement.sample_dimension.unwrap_or(Dimension::Channel);
    ensure!(
        arrangement.plane.samples == 1 || arrangement.len_along(sample_dimension).is_none(),
        Input,
        "{node} has several channels whose pixels have several samples each; convert one channel's file at a time"
    );
    let Arrangement { file_axes, page_axes, .. } = arrangement;
    ensure!(
        file_axes.iter().all(|axis| axis::len_along(page_axes, axis.dimension).is_none()),
        Input,
        "{first_file} is a stack along an axis that the files are too; use a pattern such as img_{{t}}.tif"
    );
    Ok(())
}

fn describe_axes(shape: &[u64], letters: &[char], voxel_size: &VoxelSize) -> Vec<Axis> {
    let mut axes = name_axes(shape, |axis| (Some(letters[axis].to_string()), None));
    for axis in &mut axes {
        let length = match axis.name.as_str() {
            "z" => &voxel_size.z,
            "y" => &voxel_size.y,
            "x" => &voxel_size.x,
            _ => continue,
        };
        if let Some(length) = length {
            axis.scale = length.value;
            axis.unit = length.unit.clone();
        }
    }
    axes
}

/// A channel as OME-Zarr describes it.
fn describe_channel(name: &str) -> Value {
    if name.is_empty() { json!({}) } else { json!({"label": name}) }
}
