//! TIFF files as images.
//!
//! A *series* is the files that are read together. A file has *pages*, each with the tags of one *plane* of pixels,
//! and its description says how those make up a *stack*. A plane is stored in *segments*: strips or tiles.

mod array;
mod axis;
mod compression;
mod description;
mod file;
pub(crate) mod note;
mod numbering;
mod page;
pub(crate) mod pattern;
mod pixels;
mod planes;
mod series;
pub(crate) mod single;
mod suggestion;
pub(crate) mod tags;

use crate::Selection;
use crate::array::Array;
use crate::geometry::{Doubt, Geometry, Spacing};
use crate::image::{Image, check_level, describe_channel};
use crate::store::Node;
use array::{Arrangement, TiffArray};
use description::{IMAGEJ, Length, Stack, Subject};
use file::TiffFile;
use segtools_base::{Result, bail, ensure};
use series::Series;
use std::sync::Arc;

pub(crate) use axis::Dimension;
pub(crate) use numbering::natural_order;
pub(crate) use pattern::is_pattern;
pub(crate) use series::is_tiff;

/// How many files of a series have their voxel size compared with the first's. A description can take megabytes.
const MOST_COMPARED_FILES: usize = 16;

/// Opens the TIFF files that a node stands for, if any.
pub(crate) fn open(node: &Node, selection: &Selection) -> Result<Option<Image>> {
    if is_pattern(node) {
        return open_matches(node, &pattern::Matches::find(node)?, selection).map(Some);
    }
    Series::at(node)?.map(|series| open_series(node, series, selection)).transpose()
}

/// Opens some of the files that match a pattern, as the image at a node.
pub(crate) fn open_matches(node: &Node, matches: &pattern::Matches, selection: &Selection) -> Result<Image> {
    open_series(node, matches.series()?, selection)
}

/// The axes are in the order `tczyx`. But a user who names them thinks of the array that was saved, whatever the writer
/// called its axes, so with `--axes` they are in that order.
fn open_series(node: &Node, mut series: Series, selection: &Selection) -> Result<Image> {
    let are_axes_given = selection.axes.is_some();
    let first = TiffFile::open(series.nodes[0].clone())?;
    let mut stack = describe_files(&first, &mut series, are_axes_given)?;
    // OME-XML does not tell a volume of one plane from an image without z.
    if series.axes.is_empty() && !are_axes_given && stack.own_note.as_deref().is_some_and(note::is_of_one_plane) {
        let z = axis::StackAxis::new(axis::Dimension::Z, 1);
        stack.axes.extend(axis::len_along(&stack.axes, z.dimension).is_none().then_some(z));
    }
    let mut warnings = series.check_names(&stack)?;
    warnings.extend_from_slice(&stack.warnings);

    let planes = planes::locate(&series.nodes, &stack)?;
    let page = planes[0].page()?;
    let plane = page.plane_shape()?;
    let arrangement = Arrangement {
        file_axes: series.axes.clone(),
        page_axes: stack.axes.clone(),
        sample_dimension: stack.sample_dimension,
        are_samples_separate: page.are_samples_separate()?,
        is_in_saved_order: are_axes_given,
        plane,
        segment: page.decoding_unit(plane)?,
    };
    let segment_bytes = planes::check_alike(&planes, plane)?;
    check_axes_are_distinct(&arrangement, &series, &stack)?;
    let letters = arrangement.letters();
    if !arrangement.is_in_usual_order() {
        let saved = String::from_iter(&letters);
        warnings.push(format!("--axes names the axes of {node} in the order in which they were saved, {saved}"));
    }
    let array = TiffArray::new(arrangement, planes, segment_bytes).map_err(|cause| cause.about(node))?;

    if stack.has_more_images {
        warnings.push(format!("{} holds several images; only the first is read", first.node));
    }
    check_level(node, selection.level, 1)?;
    let mut geometry = describe_axes(&array.layout().shape, &letters, &stack);
    stack.own_note.iter().for_each(|text| note::apply(text, &mut geometry));
    geometry.doubts.extend(other_voxel_size(&series, &stack)?);
    let channel_names = if series.channel_names.is_empty() { stack.channel_names } else { series.channel_names };
    let channels = channel_names.iter().map(|name| describe_channel(name, None)).collect();
    // One file's record does not speak for a series.
    let provenance =
        stack.own_note.as_deref().filter(|_| series.nodes.len() == 1).map(note::provenance).unwrap_or_default();
    Ok(Image { channels, provenance, warnings, ..Image::bare(Arc::new(array), node.clone(), geometry) })
}

/// The stack in each file of a series. A folder of one OME-TIFF becomes its first file, which leads to the rest.
fn describe_files(first: &TiffFile, series: &mut Series, are_axes_given: bool) -> Result<Stack> {
    let pages = first.pages()?;
    let subject = Subject { file: first, pages: &pages, is_listed: series.is_listed(), are_axes_given };
    let mut stack = Stack::describe(&subject)?;
    if series.is_folder_of(&stack.file_names) {
        *series = Series::of_file(&first.node);
        return Stack::describe(&Subject { is_listed: false, ..subject });
    }
    let (listed, described) = (series.nodes.len(), stack.file_names.len());
    if series.is_listed() && listed < described {
        stack.warnings.push(format!("{} is of an OME-TIFF of {described} files; only {listed} are read", first.node));
    }
    // Each plane of a stack that was cut up may still describe the whole.
    if series.nodes.len() > 1 && pages.full.len() == 1 && !stack.may_be_truncated {
        stack.keep_one_plane();
    }
    Ok(stack)
}

/// Looks for a file that states another voxel size than the first, among some that are spread over the series.
fn other_voxel_size(series: &Series, first: &Stack) -> Result<Option<Doubt>> {
    let others = &series.nodes[1..];
    let stride = others.len().div_ceil(MOST_COMPARED_FILES).max(1);
    for node in others.iter().rev().step_by(stride) {
        let file = TiffFile::open(node.clone())?;
        let subject = Subject { file: &file, pages: &file.pages()?, is_listed: true, are_axes_given: true };
        // Its pixels are read as the first file's are, so its own description need not make sense.
        if Stack::describe(&subject).is_ok_and(|stack| stack.voxel_size.contradicts(&first.voxel_size)) {
            return Ok(Some(Doubt::OtherVoxelSize(node.name().to_owned())));
        }
    }
    Ok(None)
}

/// Checks that files, pages and samples run over different dimensions.
fn check_axes_are_distinct(arrangement: &Arrangement, series: &Series, stack: &Stack) -> Result<()> {
    let first = &series.nodes[0];
    let mut in_file = Vec::from_iter(stack.axes.iter().map(|axis| axis.dimension));
    if arrangement.plane.samples > 1 {
        let of_samples = stack.sample_dimension.unwrap_or(Dimension::Channel);
        ensure!(
            of_samples != Dimension::Channel || axis::len_along(&series.axes, of_samples).is_none(),
            Input,
            "the pixels of {first} have several samples, so the files cannot be the channels too; \
             write one channel's name in place of {{c}}"
        );
        in_file.push(of_samples);
    }
    if let Some(shared) = series.axes.iter().find(|axis| in_file.contains(&axis.dimension)) {
        let letter = shared.dimension.letter();
        bail!(Input, "{first} is a stack along {letter}, which the files are too; {}", series.remedy(&in_file));
    }
    Ok(())
}

fn describe_axes(shape: &[u64], letters: &[char], stack: &Stack) -> Geometry {
    let voxel_size = &stack.voxel_size;
    let spacing = |length: &Option<Length>| Spacing {
        step: length.as_ref().map(|length| length.value),
        origin: None,
        unit: length.as_ref().and_then(|length| length.unit.clone()),
    };
    let mut geometry = Geometry::unstated(shape);
    geometry.doubts = stack.doubts.clone();
    for (axis, letter) in geometry.axes.iter_mut().zip(letters) {
        axis.name = Some(letter.to_string()).filter(|name| name != "z" || !stack.has_guessed_axes);
        match letter {
            'y' => axis.spacing = spacing(&voxel_size.y),
            'x' => axis.spacing = spacing(&voxel_size.x),
            _ => {}
        }
    }
    let mut along_z = spacing(&voxel_size.z);
    // ImageJ's one unit holds for z too, whether or not it states the spacing.
    if stack.convention == IMAGEJ && voxel_size.z.is_none() {
        along_z.unit = spacing(&voxel_size.x).unit;
    }
    geometry.set_z(along_z);
    let has_size = [&voxel_size.z, &voxel_size.y, &voxel_size.x].into_iter().any(Option::is_some);
    geometry.convention = has_size.then(|| stack.convention.to_owned());
    geometry.lacks_origin = has_size;
    geometry
}
