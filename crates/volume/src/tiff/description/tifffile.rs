//! tifffile's own description: JSON that gives the array's shape, and perhaps its axes.

use super::letters::{self, LetteredAxis, UNNAMED};
use super::{Stack, Subject};
use crate::geometry::Doubt;
use crate::json;
use crate::tiff::axis::Dimension;
use crate::tiff::page::PlaneShape;
use segtools_base::{Result, ensure};

/// What a description says of the array that starts at its page.
struct Saved {
    shape: Vec<u64>,
    /// A capital letter for each axis.
    letters: Vec<char>,
    is_truncated: bool,
}

impl Saved {
    fn parse(text: &str) -> Option<Self> {
        // Before it wrote JSON, tifffile wrote `shape=(6, 16, 20)`.
        let as_json = text.strip_prefix("shape=(").map(|lens| format!("{{\"shape\": [{}}}", lens.replace(')', "]")));
        let description = json::parse(as_json.as_deref().unwrap_or(text).as_bytes()).ok()?;
        let shape = json::extents(&description["shape"])?;
        let letters = description["axes"].as_str().filter(|letters| letters.is_ascii() && letters.len() == shape.len());
        let letters = letters.map_or(vec![UNNAMED; shape.len()], |letters| letters.to_uppercase().chars().collect());
        Some(Self { shape, letters, is_truncated: description["truncated"] == true })
    }
}

/// Which of the array's axes lie within a page.
struct PageAxes {
    first: usize,
    y: usize,
    samples: Option<usize>,
}

impl PageAxes {
    fn find(shape: &[u64], plane: PlaneShape, are_samples_separate: bool) -> Option<Self> {
        let PlaneShape { height, width, samples, .. } = plane;
        let start_of = |last: &[u64]| shape.strip_suffix(last).map(<[u64]>::len);
        if samples == 1 {
            let first = start_of(&[height, width]).or(start_of(&[height, width, 1]))?;
            Some(Self { first, y: first, samples: None })
        } else if are_samples_separate {
            let first = start_of(&[samples, height, width])?;
            Some(Self { first, y: first + 1, samples: Some(first) })
        } else {
            let first = start_of(&[height, width, samples])?;
            Some(Self { first, y: first, samples: Some(first + 2) })
        }
    }

    /// Whether the letters call a page's rows and columns Y and X, or nothing.
    fn are_y_and_x(&self, letters: &[char]) -> bool {
        let is_in_place = |(axis, &letter): (usize, &char)| match axis.checked_sub(self.y) {
            Some(0) => matches!(letter, 'Y' | UNNAMED),
            Some(1) => matches!(letter, 'X' | UNNAMED),
            _ => !matches!(letter, 'Y' | 'X'),
        };
        letters.iter().enumerate().all(is_in_place)
    }
}

/// The stack, if this is such a description and suits the pages. It fails if the stated axes cannot be kept.
pub(super) fn parse(text: &str, subject: &Subject) -> Result<Option<Stack>> {
    let Some(mut saved) = Saved::parse(text) else { return Ok(None) };
    let node = &subject.file.node;
    let page = subject.first_page()?;
    let are_samples_separate = page.are_samples_separate()?;
    let Some(in_page) = PageAxes::find(&saved.shape, page.plane_shape()?, are_samples_separate) else {
        return Ok(None);
    };
    if saved.shape.contains(&0) {
        return Ok(None);
    }
    let plane_count = saved.shape[..in_page.first].iter().copied().fold(1, u64::saturating_mul);
    let page_count = if saved.is_truncated { 1 } else { plane_count };
    let has_more_images = page_count < subject.page_count();
    if page_count > subject.page_count() || has_more_images && !starts_an_array(subject, page_count)? {
        // Tools that copy or add pages keep the first one's description.
        let mut stack = Stack { voxel_size: subject.tagged_size()?, ..subject.guessed_stack() };
        if stack.has_guessed_axes && plane_count > 1 {
            let found = subject.page_count();
            stack.warnings.push(format!("{node} describes {page_count} pages, but has {found}; those are read"));
        }
        return Ok(Some(stack));
    }
    if !in_page.are_y_and_x(&saved.letters) {
        let letters = String::from_iter(&saved.letters);
        let remedy = if letters.chars().all(|letter| "TCZYX".contains(letter)) { letters.as_str() } else { "" };
        ensure!(
            subject.are_axes_given,
            Input,
            "{node} has the axes {letters}, but its pages are not planes of YX; to read it all the same, pass {}",
            format!("--axes {}", remedy.to_lowercase()).trim_end()
        );
        saved.letters.fill(UNNAMED);
    }

    let sample_letter = in_page.samples.map(|axis| saved.letters[axis]);
    let of_samples =
        sample_letter.map(|letter| Dimension::from_letter(letter.to_ascii_lowercase()).unwrap_or(Dimension::Channel));
    let axes = saved.letters.iter().zip(&saved.shape).map(|(&letter, &len)| LetteredAxis { letter, len });
    let mut stack = letters::stack(&Vec::from_iter(axes.take(in_page.first)), of_samples, subject)?;
    stack.sample_dimension = of_samples.filter(|&dimension| dimension != Dimension::Channel);
    // Unless it is told otherwise, tifffile saves a stack of three or four planes as colours.
    if are_samples_separate && sample_letter == Some(UNNAMED) {
        let flag = match stack.axes.iter().filter(|axis| axis.len > 1).count() {
            0 => "--axes zyx",
            1 => "--axes czyx",
            _ => "--axes tczyx",
        };
        stack.doubts.push(Doubt::PlanesAreColours { flag });
    }
    stack.may_be_truncated = saved.is_truncated;
    stack.voxel_size = subject.tagged_size()?;
    // Appending plane after plane makes an array of each. Those are left to be stacked as any pages are.
    let is_plane_by_plane = plane_count == 1 && stack.sample_dimension.is_none();
    if has_more_images && is_plane_by_plane {
        stack.warnings.push(format!("{node} holds an image in each page; they are stacked along z"));
    }
    stack.has_more_images = has_more_images && !is_plane_by_plane;
    Ok(Some(stack))
}

/// Whether one of the file's pages has a description of its own.
fn starts_an_array(subject: &Subject, page: u64) -> Result<bool> {
    let descriptions = subject.file.page(subject.pages.full[page as usize])?.descriptions()?;
    Ok(descriptions.iter().any(|text| Saved::parse(text).is_some()))
}
