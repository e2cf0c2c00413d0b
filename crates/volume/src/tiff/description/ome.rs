//! OME-TIFF: finding a file's image in the OME-XML, and the pages of its planes, which may be in other files.

use super::letters::{self, LetteredAxis};
use super::ome_xml::{OmeImage, OmeXml, TiffData};
use super::{PageRun, Stack, Subject};
use crate::array::unravel;
use crate::store::{Node, Span};
use crate::tiff::axis::{self, Dimension};
use crate::tiff::file::{MOST_PAGES, MOST_TEXT_BYTES, TiffFile};
use crate::tiff::page::PlaneShape;
use crate::tiff::series::is_tiff;
use crate::xml::decode_text;
use segtools_base::{Error, Result, ensure, error};
use segtools_system::paths::stays_inside;
use std::collections::BTreeSet;

/// The stack, if this is OME-XML. It is the first image that has planes in this file.
pub(super) fn parse(text: &str, subject: &Subject) -> Result<Option<Stack>> {
    let embedded = parse_xml(text, &subject.file.node)?;
    let uuid = embedded.uuid.clone();
    let Some(name) = embedded.metadata_file.as_ref().filter(|_| embedded.images.is_empty()) else {
        return Set { xml: embedded, holder: None, uuid, subject }.stack();
    };
    if let Some(holder) = beside(&subject.file.node, name)
        && holder.stamp()?.is_some()
    {
        let set = Set { xml: read_xml(&holder)?, holder: Some(holder), uuid, subject };
        return set.stack()?.map(Some).ok_or_else(|| set.unlisted());
    }
    let problem = format!("{} is a BinaryOnly OME-TIFF, whose metadata file '{name}' is missing", subject.file.node);
    ensure!(
        subject.page_count() == 1 || subject.are_axes_given,
        Input,
        "{problem}; put that beside it, or say what the pages run over with --axes"
    );
    Ok(Some(Stack { warnings: vec![problem], voxel_size: subject.tagged_size()?, ..subject.guessed_stack() }))
}

fn parse_xml(text: &str, holder: &Node) -> Result<OmeXml> {
    OmeXml::parse(text).map_err(|cause| {
        error!(
            Input,
            "cannot read {holder}: its OME-XML is malformed ({cause}); restore it, or save it as a plain TIFF"
        )
    })
}

/// Reads a companion file, or the description of another TIFF.
fn read_xml(holder: &Node) -> Result<OmeXml> {
    if is_tiff(holder.name()) {
        let file = TiffFile::open(holder.clone())?;
        return parse_xml(file.first_page()?.descriptions()?.first().map_or("", String::as_str), holder);
    }
    let mut bytes = Vec::new();
    holder.read(Span::Whole { limit: MOST_TEXT_BYTES }, &mut bytes)?;
    parse_xml(&decode_text(&bytes), holder)
}

/// The file that another names, unless that would lead out of its folder.
fn beside(file: &Node, name: &str) -> Option<Node> {
    file.parent().filter(|_| !name.is_empty() && stays_inside(name)).map(|folder| folder.child(name))
}

/// OME-XML, and one of the files that it describes.
struct Set<'a> {
    xml: OmeXml,
    /// The file that has the text, if that is another.
    holder: Option<Node>,
    /// That of the described file.
    uuid: Option<String>,
    subject: &'a Subject<'a>,
}

/// A [`TiffData`] with its place among the planes.
struct Run<'a> {
    /// The file's name, as [`Set::name_in`] gives it.
    file: &'a str,
    first_plane: u64,
    first_page: u64,
    len: u64,
}

impl Set<'_> {
    fn node(&self) -> &Node {
        &self.subject.file.node
    }

    /// What tells the file that an element refers to from the others.
    fn name_in<'a>(&'a self, data: &'a TiffData) -> &'a str {
        let holder = self.holder.as_ref().unwrap_or(self.node());
        data.file_name.as_deref().or(data.uuid.as_deref()).unwrap_or(holder.name())
    }

    /// What the text calls the described file, which may have been renamed since.
    fn own_name(&self) -> Option<&str> {
        let all = || self.xml.images.iter().flat_map(|image| &image.tiff_data);
        let has_uuid = |data: &&TiffData| self.uuid.is_some() && data.uuid == self.uuid;
        let has_name = |data: &&TiffData| self.name_in(data).eq_ignore_ascii_case(self.node().name());
        let is_only = |data: &&TiffData| all().all(|other| self.name_in(other) == self.name_in(data));
        let own = all().filter(has_uuid).find(has_name).or_else(|| all().find(has_uuid));
        let own = own.or_else(|| all().find(has_name)).or_else(|| all().next().filter(is_only));
        own.map(|data| self.name_in(data))
    }

    fn unlisted(&self) -> Error {
        error!(Input, "{} is none of the files that its OME-XML lists; give it back its name", self.node())
    }

    fn stack(&self) -> Result<Option<Stack>> {
        let Some(first_image) = self.xml.images.first() else { return Ok(None) };
        let known_name = self.own_name();
        let Some(any_data) = self.xml.images.iter().find_map(|image| image.tiff_data.first()) else {
            let plane = self.subject.first_page()?.plane_shape()?;
            return Ok(Some(Stack {
                has_more_images: self.xml.images.len() > 1,
                ..self.describe(first_image, plane)?
            }));
        };
        // The files of a folder or a pattern are alike, so any of them will do in place of a renamed one.
        let own =
            known_name.or(self.subject.is_listed.then(|| self.name_in(any_data))).ok_or_else(|| self.unlisted())?;
        let own_data = |image| OmeImage::data_where(image, |data| self.name_in(data) == own).map(|data| (image, data));
        let (image, data) = self.xml.images.iter().find_map(own_data).ok_or_else(|| self.unlisted())?;
        let plane = self.page_shape(data.first_page().unwrap_or(0))?;
        let mut stack = self.describe(image, plane)?;
        let runs = self.runs(image, plane)?;

        let names = BTreeSet::from_iter(runs.iter().map(|run| run.file));
        // Only UUIDs show that files of these names belong together. tifffile opens no others either.
        let is_linked = image.tiff_data.iter().any(|data| data.uuid.is_some());
        if names.len() > 1 && is_linked {
            stack.file_names = names.iter().map(|&name| name.to_owned()).collect();
        }
        if names.len() > 1 && (self.subject.is_listed || !is_linked) {
            self.keep_own_planes(&mut stack, &runs, own)?;
            if known_name.is_none() && stack.beyond_file.contains(&Dimension::Channel) {
                stack.channel_names.clear();
            }
        } else {
            stack.runs = self.all_planes(&runs, own)?;
        }
        let own_pages = stack.runs.iter().filter(|run| run.file.is_none()).map(|run| run.len).sum::<u64>();
        stack.has_more_images = own_pages < self.subject.page_count();
        Ok(Some(stack))
    }

    fn page_shape(&self, page: u64) -> Result<PlaneShape> {
        let Subject { file, pages, .. } = self.subject;
        file.page(pages.listed(page, 1, file)?[0])?.plane_shape()
    }

    /// All but where the planes are.
    fn describe(&self, image: &OmeImage, plane: PlaneShape) -> Result<Stack> {
        let axes = self.xml.unfolded_axes(image, plane.samples);
        let mut stack = letters::stack(&axes, (plane.samples > 1).then_some(Dimension::Channel), self.subject)?;
        stack.voxel_size = image.voxel_size();
        stack.own_note = self.xml.own_note.clone();
        let names = image.channel_names();
        let channel_count = axis::len_along(&stack.axes, Dimension::Channel).unwrap_or(plane.samples);
        // The channels may be those of a further axis, and an RGB image has one name for three.
        let are_stated = image.len_along('C').unwrap_or(1) == channel_count;
        if are_stated && (plane.samples == 1 || names.len() as u64 == channel_count) {
            stack.channel_names = names;
        }
        if let Some((height, width)) = image.len_along('Y').zip(image.len_along('X'))
            && (height, width) != (plane.height, plane.width)
        {
            stack.warnings.push(format!(
                "the OME-XML of {} describes planes of {height} x {width}, but they are {} x {}; check the voxel size",
                self.node(),
                plane.height,
                plane.width
            ));
        }
        Ok(stack)
    }

    /// An image's runs in the order of their planes, none of which is in two.
    fn runs<'a>(&'a self, image: &'a OmeImage, plane: PlaneShape) -> Result<Vec<Run<'a>>> {
        let axes = image.axes(plane.samples);
        let plane_count = axes.iter().map(|axis| axis.len).fold(1, u64::saturating_mul);
        if plane_count > MOST_PAGES as u64 {
            return Err(self.subject.file.fault("its OME-XML describes more than 2^22 planes"));
        }
        // Some writers count from 1.
        let counts_from_one = |axis: &LetteredAxis| image.data_where(|data| data.first(axis.letter) == 0).is_none();
        let bases = Vec::from_iter(axes.iter().map(|axis| u64::from(counts_from_one(axis))));
        let mut runs = Vec::new();
        for data in &image.tiff_data {
            let index_along = |(axis, base): (&LetteredAxis, &u64)| {
                Some(data.first(axis.letter) - base).filter(|&index| index < axis.len).zip(Some(axis.len))
            };
            // Cropping in ImageJ leaves the elements of planes that are gone.
            let Some(position) = axes.iter().zip(&bases).map(index_along).collect::<Option<Vec<_>>>() else { continue };
            let first_plane = position.into_iter().fold(0, |number, (index, len)| number * len + index);
            let first_page = data.first_page().unwrap_or(0);
            let is_open_ended = data.first_page().is_none() || first_page == 0 && image.tiff_data.len() == 1;
            let len = data.plane_count().unwrap_or(if is_open_ended { plane_count } else { 1 });
            runs.push(Run { file: self.name_in(data), first_plane, first_page, len });
        }
        runs.sort_by_key(|run| run.first_plane);
        let mut next_start = plane_count;
        for run in runs.iter_mut().rev() {
            run.len = run.len.min(next_start - run.first_plane);
            next_start = run.first_plane;
        }
        runs.retain(|run| run.len > 0);
        Ok(runs)
    }

    fn all_planes(&self, runs: &[Run], own: &str) -> Result<Vec<PageRun>> {
        if runs.is_empty() {
            return Err(self.subject.file.fault("its OME-XML lists none of its planes"));
        }
        let holder = self.holder.as_ref().unwrap_or(self.node());
        let place = |run: &Run| {
            let outside = || self.subject.file.fault(format!("it has planes in '{}', outside its folder", run.file));
            let file = (run.file != own).then(|| beside(holder, run.file).ok_or_else(outside)).transpose()?;
            Ok(PageRun { file, first_page: run.first_page, len: run.len })
        };
        runs.iter().map(place).collect()
    }

    /// Cuts a stack to the planes in the described file.
    fn keep_own_planes(&self, stack: &mut Stack, runs: &[Run], own: &str) -> Result<()> {
        let lens = Vec::from_iter(stack.axes.iter().map(|axis| axis.len));
        let mut indices = vec![BTreeSet::new(); lens.len()];
        for run in runs.iter().filter(|run| run.file == own) {
            self.subject.pages.listed(run.first_page, run.len, self.subject.file)?;
            for plane in run.first_plane..run.first_plane + run.len {
                for (found, index) in indices.iter_mut().zip(unravel(plane, &lens)) {
                    found.insert(index);
                }
            }
            stack.runs.push(PageRun { file: None, first_page: run.first_page, len: run.len });
        }
        for (axis, found) in stack.axes.iter_mut().zip(indices).filter(|(axis, found)| (found.len() as u64) < axis.len)
        {
            axis.len = found.len() as u64;
            stack.beyond_file.push(axis.dimension);
            if axis.dimension == Dimension::Channel {
                let name_of = |&channel: &u64| stack.channel_names.get(channel as usize).cloned();
                stack.channel_names = found.iter().filter_map(name_of).collect();
            }
        }
        let node = self.node();
        let own_count: u64 = stack.runs.iter().map(|run| run.len).sum();
        ensure!(
            own_count > 0 && own_count == axis::count(&stack.axes),
            Input,
            "{node} is one file of several of an OME-TIFF, and its planes make no stack by themselves; \
             name that file in place of a folder or pattern"
        );
        if !self.subject.is_listed {
            stack.warnings.push(format!(
                "{node} is one file of several of an OME-TIFF without UUIDs, so only its own planes are read"
            ));
        }
        Ok(())
    }
}
