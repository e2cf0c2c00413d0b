//! What a TIFF's description says about its pages: OME-XML, ImageJ's settings, or tifffile's shape.

use super::page::{Page, Plane};
use crate::image::ome::unit_name;
use segtools_base::Result;
use serde_json::Value;
use std::collections::BTreeSet;

const MICROMETRES_IN_CENTIMETRE: f64 = 1e4;

/// How a file's pages make up a stack.
#[derive(Clone, Debug, Default)]
pub(super) struct Stack {
    /// The axes that the pages run over, the slowest first: `t`, `c` or `z`, each with its length.
    pub axes: Vec<(char, u64)>,
    /// The page of each plane, where the pages are not in the order of the axes.
    pub pages: Vec<usize>,
    /// The voxel size and its unit along z, y and x.
    pub spacing: [Option<(f64, Option<String>)>; 3],
    pub channel_names: Vec<String>,
    /// Whether one page may stand for all the planes, whose data then follow its own.
    pub may_be_truncated: bool,
    /// Whether the axes are those of a series of files, of which this is one.
    pub is_series: bool,
    /// The axis that a pixel's samples run over, if not the channels.
    pub sample_axis: Option<char>,
    pub has_more_images: bool,
}

/// The insides of the start tags of a name.
fn elements<'a>(xml: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let is_named = move |tag: &&str| {
        tag.split([' ', '\n', '\t', '\r', '/']).next().and_then(|tag| tag.rsplit(':').next()) == Some(name)
    };
    xml.split('<').filter_map(|tag| tag.split('>').next()).filter(is_named)
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let at = tag.match_indices(&format!("{name}=")).find(|(at, _)| tag[..*at].ends_with(char::is_whitespace))?.0;
    let rest = &tag[at + name.len() + 1..];
    let value = rest.split(rest.chars().next().filter(|quote| "\"'".contains(*quote))?).nth(1)?.to_owned();
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&apos;", "'"),
        ("&#181;", "µ"),
        ("&#xB5;", "µ"),
        ("&amp;", "&"),
    ];
    Some(entities.iter().fold(value, |value, (entity, letter)| value.replace(entity, letter)))
}

fn from_ome(xml: &str, plane: Plane) -> Option<Stack> {
    let pixels = elements(xml, "Pixels").next()?;
    let image = xml.split_once("Pixels>").map_or(xml, |(first, _)| first);
    let number = |tag: &str, name: String| attribute(tag, &name)?.parse::<u64>().ok();
    let len = |axis: char| {
        (number(pixels, format!("Size{axis}")).unwrap_or(1) / if axis == 'C' { plane.samples } else { 1 }).max(1)
    };
    let order = attribute(pixels, "DimensionOrder")?;
    let axes: Vec<_> = order
        .chars()
        .rev()
        .filter(|axis| "TCZ".contains(*axis))
        .map(|axis| (axis.to_ascii_lowercase(), len(axis)))
        .collect();
    let place = |tag: &str| {
        axes.iter().fold(0_u64, |place, (axis, len)| {
            place
                .saturating_mul(*len)
                .saturating_add(number(tag, format!("First{}", axis.to_ascii_uppercase())).unwrap_or(0))
        })
    };
    let mut listed: Vec<_> = elements(image, "TiffData")
        .map(|tag| (place(tag), number(tag, "IFD".into()).unwrap_or(0), number(tag, "PlaneCount".into()).unwrap_or(1)))
        .collect();
    listed.sort_unstable();
    let pages = listed
        .iter()
        .flat_map(|&(_, page, count)| page as usize..page.saturating_add(count) as usize)
        .take(if listed.len() > 1 { 1 << 22 } else { 0 });
    let spacing = ['Z', 'Y', 'X'].map(|axis| {
        let unit = attribute(pixels, &format!("PhysicalSize{axis}Unit")).unwrap_or_else(|| "um".to_owned());
        Some((attribute(pixels, &format!("PhysicalSize{axis}"))?.parse().ok()?, unit_name(&unit)))
    });
    let channel_names = elements(image, "Channel").filter_map(|tag| attribute(tag, "Name")).collect();
    let has_more_images = elements(xml, "Pixels").nth(1).is_some();
    let files = BTreeSet::from_iter(elements(image, "UUID").filter_map(|tag| attribute(tag, "FileName")));
    let is_series = files.len() > 1;
    Some(Stack { pages: pages.collect(), axes, spacing, channel_names, is_series, has_more_images, ..Stack::default() })
}

fn from_imagej(text: &str, pixel: [Option<f64>; 2], is_in_centimetres: bool, plane: Plane) -> Stack {
    let setting = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let count = |name: &str| setting(name).and_then(|count| count.trim().parse::<u64>().ok()).unwrap_or(1).max(1);
    let mut axes = vec![
        ('t', count("frames")),
        ('z', count("slices")),
        ('c', if plane.samples > 1 { 1 } else { count("channels") }),
    ];
    if let Some(fastest_first) = setting("order") {
        axes.sort_by_key(|axis| std::cmp::Reverse(fastest_first.find(axis.0)));
    }
    // Micro-Manager gives the resolution in the tag's unit, and only the spacing in the description's.
    let factor = if is_in_centimetres && setting("unit") == Some("um") { MICROMETRES_IN_CENTIMETRE } else { 1.0 };
    let [y, x] = pixel.map(|size| Some(size? * factor));
    if axes.iter().all(|axis| axis.1 == 1) {
        axes = vec![('z', count("images"))];
    }
    let unit = |name: &str| {
        setting(name)
            .or(setting("unit"))
            .filter(|unit| !unit.starts_with("pixel"))
            .and_then(|unit| unit_name(&unit.replace("\\u00B5", "µ")))
    };
    let z = setting("spacing")
        .and_then(|spacing| spacing.trim().parse::<f64>().ok())
        .map(f64::abs)
        .or(unit("zunit").map(|_| 1.0));
    let spacing = [(z, "zunit"), (y, "yunit"), (x, "unit")].map(|(size, name)| Some((size?, unit(name))));
    Stack { axes, spacing, may_be_truncated: true, ..Stack::default() }
}

/// tifffile's own description, which gives the array's shape and perhaps its axes. It fails if those cannot be kept.
fn from_shape(description: &Value, plane: Plane, pages: u64) -> Option<Result<Stack, String>> {
    let (shape, Plane { height, width, samples, .. }) = (crate::json::extents(&description["shape"])?, plane);
    let layouts = [(vec![height, width], 0), (vec![height, width, samples], 0), (vec![samples, height, width], 1)];
    let fits = |lens: &[u64]| shape.ends_with(lens) && (samples == 1 || lens.len() == 3);
    let (in_page, y_place) = layouts.into_iter().find(|(lens, _)| fits(lens))?;
    let count = shape.len() - in_page.len();
    let given = description["axes"].as_str().filter(|names| names.is_ascii() && names.len() == shape.len());
    let given = given.map(str::to_lowercase).unwrap_or_default();
    let (of_pages, of_page) = given.split_at_checked(count).unwrap_or_default();
    if given.contains("yx") && of_page.find("yx") != Some(y_place) {
        return Some(Err(format!("its axes are {}, but its pages are not planes of YX", given.to_uppercase())));
    }
    let sample_axis = of_page.chars().find(|name| samples > 1 && "tz".contains(*name));
    let usual = if samples > 1 { "tz" } else { "tcz" };
    let is_named = !given.is_empty() && of_pages.chars().all(|name| "tcz".contains(name));
    let names = if is_named { of_pages } else { &usual[usual.len().checked_sub(count)?..] };
    let may_be_truncated = description["truncated"] == true;
    let planes = shape[..count].iter().try_fold(1_u64, |planes, &len| planes.checked_mul(len))?;
    let stack = Stack { axes: names.chars().zip(shape).collect(), may_be_truncated, sample_axis, ..Stack::default() };
    (planes == pages || may_be_truncated).then_some(Ok(stack))
}

impl Stack {
    /// Reads the first of a file's `pages`.
    pub fn describe(page: &Page, plane: Plane, pages: u64) -> Result<Self> {
        let (text, pixel, is_in_centimetres) = (page.description()?, page.pixel_size()?, page.number(296, 2)? == 3);
        let mut stack = match from_ome(&text, plane) {
            Some(stack) => stack,
            None if text.starts_with("ImageJ=") => from_imagej(&text, pixel, is_in_centimetres, plane),
            None => {
                let shaped = crate::json::parse(text.as_bytes()).ok().and_then(|json| from_shape(&json, plane, pages));
                let shaped = shaped.transpose().map_err(|cause| page.file.fault(cause))?;
                // A resolution in inches is a printer's, and says nothing about the specimen.
                let [y, x] = pixel.map(|size| {
                    size.filter(|_| is_in_centimetres).map(|size| (size * MICROMETRES_IN_CENTIMETRE, unit_name("um")))
                });
                Self { spacing: [None, y, x], ..shaped.unwrap_or(Self { axes: vec![('z', pages)], ..Self::default() }) }
            }
        };
        stack.axes.retain(|axis| axis.1 > 1);
        if stack.axes.is_empty() && pages > 1 && !stack.has_more_images {
            stack.axes = vec![('z', pages)];
        }
        Ok(stack)
    }

    /// Cuts the description of a whole series to one file's `pages`. The files themselves run over `file_axes`.
    pub fn keep_one_file(&mut self, pages: u64, file_axes: &[(char, u64)]) {
        self.pages.clear();
        self.axes.retain(|axis| file_axes.iter().all(|other| other.0 != axis.0));
        let count = self.axes.iter().fold(1_u64, |count, axis| count.saturating_mul(axis.1));
        let only = self.axes.iter().copied().filter(|axis| axis.1 == pages).max_by_key(|axis| axis.0 == 'z');
        if count != pages && (pages == 1 || only.is_some()) {
            if self.axes.iter().any(|&axis| axis.0 == 'c' && Some(axis) != only) {
                self.channel_names.clear();
            }
            self.axes = Vec::from_iter(only);
        }
    }
}
