//! Finding the page that holds each plane.

use super::axis;
use super::description::Stack;
use super::file::{MOST_PAGES, Page, PageList, TiffFile};
use super::page::PlaneShape;
use super::tags;
use crate::store::Node;
use rayon::prelude::*;
use segtools_base::{Result, ensure};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Where a plane is.
pub(super) struct PlaneLocation {
    pub file: Arc<TiffFile>,
    pub page_offset: u64,
    /// The planes that lie before this one's data, where ImageJ gives a whole stack one page.
    pub planes_before: u64,
}

impl PlaneLocation {
    pub fn page(&self) -> Result<Page<'_>> {
        self.file.page(self.page_offset)
    }
}

/// The planes of some files that are each a `stack`, in the C order of the files and then of the stack's axes.
pub(super) fn locate(files: &[Node], stack: &Stack) -> Result<Vec<PlaneLocation>> {
    let of_file = |node: &Node| {
        let file = OpenFile::open(node)?;
        if stack.runs.is_empty() { file.planes_in_order(stack) } else { file.listed_planes(stack) }
    };
    let planes: Vec<Vec<_>> = files.par_iter().map(of_file).collect::<Result<_>>()?;
    Ok(planes.into_iter().flatten().collect())
}

/// Checks that all planes have a shape. Returns the most bytes that are decoded at a time in any of them.
pub(super) fn check_alike(planes: &[PlaneLocation], shape: PlaneShape) -> Result<u64> {
    let check = |plane: &PlaneLocation| {
        let page = plane.page()?;
        let found = page.plane_shape()?;
        let [node, first] = [plane, &planes[0]].map(|plane| &plane.file.node);
        ensure!(found == shape, Input, "{node} has a plane of {found}, but {first} has {shape}; all must be alike");
        page.check_segments(shape)?;
        let unit = page.decoding_unit(shape)?;
        Ok(unit.height * unit.width * shape.pixel_bytes())
    };
    let with_own_page = planes.par_iter().filter(|plane| plane.planes_before == 0);
    Ok(with_own_page.map(check).collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or(0))
}

struct OpenFile {
    file: Arc<TiffFile>,
    pages: PageList,
}

impl OpenFile {
    fn open(node: &Node) -> Result<Self> {
        let file = TiffFile::open(node.clone())?;
        Ok(Self { pages: file.pages()?, file: Arc::new(file) })
    }

    fn plane(&self, page_offset: u64, planes_before: u64) -> PlaneLocation {
        PlaneLocation { file: self.file.clone(), page_offset, planes_before }
    }

    fn planes_in_order(&self, stack: &Stack) -> Result<Vec<PlaneLocation>> {
        let offsets = &self.pages.full;
        let page_count = offsets.len() as u64;
        let plane_count = axis::count(&stack.axes);
        let has_one_page = page_count == 1 || stack.has_more_images;
        if stack.may_be_truncated && has_one_page && plane_count > 1 && self.has_data_for(plane_count)? {
            return Ok((0..plane_count).map(|planes_before| self.plane(offsets[0], planes_before)).collect());
        }
        let has_too_many = page_count > plane_count && !stack.has_more_images;
        if page_count < plane_count || has_too_many || stack.may_be_truncated && stack.has_more_images {
            return Err(self.file.fault(format!("it has {page_count} pages, where {plane_count} are expected")));
        }
        Ok(offsets[..plane_count as usize].iter().map(|&offset| self.plane(offset, 0)).collect())
    }

    /// Whether the first page is such that other planes can follow its own. It fails if the file ends before they do.
    fn has_data_for(&self, plane_count: u64) -> Result<bool> {
        let page = self.file.page(self.pages.full[0])?;
        if !page.is_plain()? || page.is_tiled() || plane_count >= MOST_PAGES as u64 {
            return Ok(false);
        }
        let bytes = page.plane_bytes(page.plane_shape()?)?.saturating_mul(plane_count);
        self.file.bytes(page.number_or(tags::STRIP_OFFSETS, 0)?.saturating_add(bytes - 1), 1)?;
        Ok(true)
    }

    fn listed_planes(&self, stack: &Stack) -> Result<Vec<PlaneLocation>> {
        let runs = &stack.runs;
        let listed: u64 = runs.iter().map(|run| run.len).sum();
        let plane_count = axis::count(&stack.axes);
        if listed != plane_count {
            return Err(self.file.fault(format!("its OME-XML lists {listed} of its {plane_count} planes")));
        }
        let others = BTreeMap::from_iter(runs.iter().flat_map(|run| &run.file).map(|node| (node.to_string(), node)));
        let open = |(name, node)| Ok((name, self.open_other(node)?));
        let others: BTreeMap<String, Self> = others.into_par_iter().map(open).collect::<Result<_>>()?;
        let mut planes = Vec::new();
        for run in runs {
            let holder = run.file.as_ref().map_or(self, |node| &others[&node.to_string()]);
            let offsets = holder.pages.listed(run.first_page, run.len, &holder.file)?;
            planes.extend(offsets.iter().map(|&offset| holder.plane(offset, 0)));
        }
        Ok(planes)
    }

    fn open_other(&self, other: &Node) -> Result<Self> {
        ensure!(
            other.stamp()?.is_some(),
            Input,
            "{} is one file of several of an OME-TIFF, of which {other} is missing; restore that, or to read this \
             file alone, put it in a folder of its own and name the folder",
            self.file.node
        );
        Self::open(other)
    }
}
