//! tifffile's own description: JSON that gives the array's shape, and perhaps its axes.

use super::Stack;
use crate::codec::Fault;
use crate::json;
use crate::tiff::axis::{self, Dimension, StackAxis};
use crate::tiff::page::PlaneShape;

/// Which of the array's last axes lie within a page.
struct PageAxes {
    count: usize,
    /// The index of y among them.
    y_index: usize,
}

impl PageAxes {
    fn find(shape: &[u64], plane: PlaneShape) -> Option<Self> {
        let PlaneShape { height, width, samples, .. } = plane;
        if samples == 1 && shape.ends_with(&[height, width]) {
            Some(Self { count: 2, y_index: 0 })
        } else if shape.ends_with(&[height, width, samples]) {
            Some(Self { count: 3, y_index: 0 })
        } else if shape.ends_with(&[samples, height, width]) {
            Some(Self { count: 3, y_index: 1 })
        } else {
            None
        }
    }
}

/// The stack, if this is such a description and suits the pages. It fails if the stated axes cannot be kept.
pub(super) fn parse(text: &str, plane: PlaneShape, page_count: u64) -> Result<Option<Stack>, Fault> {
    let Ok(description) = json::parse(text.as_bytes()) else { return Ok(None) };
    let Some(shape) = json::extents(&description["shape"]) else { return Ok(None) };
    let Some(page_axes) = PageAxes::find(&shape, plane) else { return Ok(None) };
    let stacked_rank = shape.len() - page_axes.count;

    let letters = description["axes"].as_str().filter(|letters| letters.is_ascii() && letters.len() == shape.len());
    let letters = letters.unwrap_or_default().to_lowercase();
    let (stacked_letters, page_letters) = letters.split_at_checked(stacked_rank).unwrap_or_default();
    if letters.contains("yx") && page_letters.find("yx") != Some(page_axes.y_index) {
        return Err(format!("its axes are {}, but its pages are not planes of YX", letters.to_uppercase()).into());
    }
    let Some(dimensions) = dimensions(stacked_letters, stacked_rank, plane) else { return Ok(None) };
    let mut stack = Stack {
        axes: dimensions.into_iter().zip(shape).map(|(dimension, len)| StackAxis { dimension, len }).collect(),
        may_be_truncated: description["truncated"] == true,
        ..Stack::default()
    };
    if plane.samples > 1 {
        let mut in_page = page_letters.chars().filter_map(Dimension::from_letter);
        stack.sample_dimension = in_page.find(|&dimension| dimension != Dimension::Channel);
    }
    let suits_pages = axis::count(&stack.axes) == page_count || stack.may_be_truncated;
    Ok(suits_pages.then_some(stack))
}

/// What the `rank` axes outside a page run over: as their letters say, or else the last of the usual ones.
fn dimensions(letters: &str, rank: usize, plane: PlaneShape) -> Option<Vec<Dimension>> {
    let named: Vec<_> = letters.chars().filter_map(Dimension::from_letter).collect();
    if named.len() == rank {
        return Some(named);
    }
    let usual: &[_] = if plane.samples > 1 { &[Dimension::Time, Dimension::Z] } else { &Dimension::STACKED };
    let unused = usual.len().checked_sub(rank)?;
    Some(usual[unused..].to_vec())
}
