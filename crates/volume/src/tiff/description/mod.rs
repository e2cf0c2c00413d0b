//! What a TIFF's description says about its pages: OME-XML, ImageJ's settings, or tifffile's shape.

mod imagej;
mod ome_xml;
mod tifffile;

use super::axis::{self, Dimension, StackAxis};
use super::file::Page;
use super::page::{PixelSize, PlaneShape};
use super::tags;
use crate::codec::Fault;
use crate::image::ome::unit_name;
use segtools_base::Result;

const MICROMETRES_IN_CENTIMETRE: f64 = 1e4;

/// The size of a voxel along one axis.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Length {
    pub value: f64,
    pub unit: Option<String>,
}

/// The size of a voxel, as far as it is stated.
#[derive(Clone, Debug, Default)]
pub(super) struct VoxelSize {
    pub z: Option<Length>,
    pub y: Option<Length>,
    pub x: Option<Length>,
}

/// How a file's pages make up a stack.
#[derive(Clone, Debug, Default)]
pub(super) struct Stack {
    /// The axes that the pages run over, the slowest first.
    pub axes: Vec<StackAxis>,
    /// The page of each plane, where the pages are not in the order of the axes.
    pub page_order: Vec<usize>,
    pub voxel_size: VoxelSize,
    /// The name of each channel, empty where it has none.
    pub channel_names: Vec<String>,
    /// Whether one page may stand for all the planes, whose data then follow its own.
    pub may_be_truncated: bool,
    /// Whether the axes are those of a series of files, of which this is one.
    pub is_series: bool,
    /// What a pixel's samples run over, if not the channels.
    pub sample_dimension: Option<Dimension>,
    pub has_more_images: bool,
}

impl Stack {
    /// Reads the description in the first of a file's pages.
    pub fn describe(page: &Page, plane: PlaneShape, page_count: u64) -> Result<Self> {
        let text = page.text(tags::IMAGE_DESCRIPTION)?;
        let stack = Self::parse(&text, page.pixel_size()?, plane, page_count);
        let mut stack = stack.map_err(|cause| page.file.fault(cause))?;
        stack.axes.retain(|axis| axis.len > 1);
        if stack.axes.is_empty() && page_count > 1 && !stack.has_more_images {
            stack.axes = vec![StackAxis::new(Dimension::Z, page_count)];
        }
        Ok(stack)
    }

    fn parse(text: &str, pixel: PixelSize, plane: PlaneShape, page_count: u64) -> Result<Self, Fault> {
        if let Some(stack) = ome_xml::parse(text, plane)? {
            return Ok(stack);
        }
        if text.starts_with("ImageJ=") {
            return Ok(imagej::parse(text, pixel, plane));
        }
        let along_z = || Self { axes: vec![StackAxis::new(Dimension::Z, page_count)], ..Self::default() };
        let mut stack = tifffile::parse(text, plane, page_count)?.unwrap_or_else(along_z);
        // A resolution in inches is a printer's, and says nothing about the specimen.
        if pixel.is_in_centimetres {
            let in_micrometres = |size| Length { value: size * MICROMETRES_IN_CENTIMETRE, unit: unit_name("um") };
            stack.voxel_size.y = pixel.y.map(in_micrometres);
            stack.voxel_size.x = pixel.x.map(in_micrometres);
        }
        Ok(stack)
    }

    /// Cuts the description of a whole series to one file's pages. The files themselves run over `file_axes`.
    pub fn keep_one_file(&mut self, page_count: u64, file_axes: &[StackAxis]) {
        self.page_order.clear();
        self.axes.retain(|axis| axis::len_along(file_axes, axis.dimension).is_none());
        if axis::count(&self.axes) == page_count {
            return;
        }
        // The pages run over one axis that has their number, and over z if several have.
        let candidates = self.axes.iter().copied().filter(|axis| axis.len == page_count);
        let kept = candidates.max_by_key(|axis| axis.dimension == Dimension::Z);
        if kept.is_none() && page_count > 1 {
            return;
        }
        let drops_channels = self.axes.iter().any(|&axis| axis.dimension == Dimension::Channel && Some(axis) != kept);
        if drops_channels {
            self.channel_names.clear();
        }
        self.axes = kept.as_slice().to_vec();
    }
}
