//! What a TIFF's description says about its pages: OME-XML, ImageJ's settings, or tifffile's shape.

use super::page::{Page, Plane};
use crate::image::ome::unit_name;
use segtools_grid::Result;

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
    pub is_imagej: bool,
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
    Some(Stack { pages: pages.collect(), axes, spacing, channel_names, is_imagej: false, has_more_images })
}

fn from_imagej(text: &str, [y, x]: [Option<f64>; 2], plane: Plane) -> Stack {
    let setting = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
    let count = |name: &str| setting(name).and_then(|count| count.trim().parse::<u64>().ok()).unwrap_or(1).max(1);
    let mut axes = vec![
        ('t', count("frames")),
        ('z', count("slices")),
        ('c', if plane.samples > 1 { 1 } else { count("channels") }),
    ];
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
    Stack { axes, spacing, is_imagej: true, ..Stack::default() }
}

/// tifffile's own description, which gives the array's shape and perhaps its axes.
fn from_shape(text: &str, plane: Plane, pages: u64) -> Option<Vec<(char, u64)>> {
    let description = crate::json::parse(text.as_bytes()).ok()?;
    let mut shape = crate::json::extents(&description["shape"])?;
    shape.truncate(shape.len().checked_sub(2 + usize::from(plane.samples > 1))?);
    let names = description["axes"]
        .as_str()
        .map(str::to_lowercase)
        .filter(|names| names.chars().take(shape.len()).all(|name| "tcz".contains(name)));
    let usual = if plane.samples > 1 { "tz" } else { "tcz" };
    let names = names.or_else(|| Some(usual[usual.len().checked_sub(shape.len())?..].to_owned()))?;
    (shape.iter().try_fold(1_u64, |count, &len| count.checked_mul(len)) == Some(pages))
        .then(|| names.chars().zip(shape).collect())
}

impl Stack {
    /// Reads the first of a file's `pages`.
    pub fn describe(page: &Page, plane: Plane, pages: u64) -> Result<Self> {
        let (text, pixel) = (page.description()?, page.pixel_size()?);
        let mut stack = match from_ome(&text, plane) {
            Some(stack) => stack,
            None if text.starts_with("ImageJ=") => from_imagej(&text, pixel, plane),
            // A resolution in inches is a printer's, and says nothing about the specimen.
            None => {
                let [y, x] = if page.number(296, 2)? == 3 {
                    pixel.map(|size| Some((size?, unit_name("cm"))))
                } else {
                    [None, None]
                };
                Self {
                    axes: from_shape(&text, plane, pages).unwrap_or(vec![('z', pages)]),
                    spacing: [None, y, x],
                    ..Self::default()
                }
            }
        };
        stack.axes.retain(|axis| axis.1 > 1);
        if stack.axes.is_empty() && pages > 1 && !stack.has_more_images {
            stack.axes = vec![('z', pages)];
        }
        Ok(stack)
    }
}
