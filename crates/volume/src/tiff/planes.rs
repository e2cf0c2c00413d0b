//! Finding the page that holds each plane of a file.

use super::axis;
use super::description::Stack;
use super::file::{MOST_PAGES, TiffFile};
use super::page::PlaneShape;
use crate::store::Node;
use segtools_base::{Result, ensure};

/// Where a plane is in its file.
#[derive(Clone, Copy)]
pub(super) struct PlaneLocation {
    pub page_offset: u64,
    /// The planes that lie before this one's data, where ImageJ gives a whole stack one page.
    pub planes_before: u64,
}

/// A file with its planes, in the C order of the stack's axes.
pub(super) struct StackFile {
    pub file: TiffFile,
    pub planes: Vec<PlaneLocation>,
}

impl StackFile {
    /// Opens a file whose planes must be like those of `first`, from which `stack` and `shape` are taken.
    pub fn open(node: Node, stack: &Stack, shape: PlaneShape, first: &Node) -> Result<Self> {
        let file = TiffFile::open(node)?;
        let planes = locate_planes(&file, stack)?;
        for plane in planes.iter().filter(|plane| plane.planes_before == 0) {
            let found = file.page(plane.page_offset)?.plane_shape()?;
            let node = &file.node;
            ensure!(found == shape, Input, "{node} has a plane of {found}, but {first} has {shape}; all must be alike");
        }
        Ok(Self { file, planes })
    }
}

fn locate_planes(file: &TiffFile, stack: &Stack) -> Result<Vec<PlaneLocation>> {
    let offsets = file.page_offsets()?;
    let plane_count = axis::count(&stack.axes);
    if let [page_offset] = offsets[..]
        && stack.may_be_truncated
        && plane_count < MOST_PAGES as u64
        && file.page(page_offset)?.is_plain()?
    {
        return Ok((0..plane_count).map(|planes_before| PlaneLocation { page_offset, planes_before }).collect());
    }
    let page_count = offsets.len() as u64;
    let mismatch = || file.fault(format!("it has {page_count} pages, where {plane_count} are expected"));
    if page_count < plane_count || (page_count > plane_count && !stack.has_more_images) {
        return Err(mismatch());
    }
    let mut planes = Vec::new();
    for plane in 0..plane_count as usize {
        let page = stack.page_order.get(plane).copied().unwrap_or(plane);
        let page_offset = *offsets.get(page).ok_or_else(mismatch)?;
        planes.push(PlaneLocation { page_offset, planes_before: 0 });
    }
    Ok(planes)
}
