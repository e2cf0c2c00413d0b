//! The OME-XML in an OME-TIFF, of which only the first image is read.

use super::{Length, Stack, VoxelSize};
use crate::codec::Fault;
use crate::image::ome::unit_name;
use crate::tiff::axis::{self, Dimension, StackAxis};
use crate::tiff::file::MOST_PAGES;
use crate::tiff::page::PlaneShape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use std::collections::BTreeSet;
use std::str::FromStr;

/// The stack that a description gives, if it is OME-XML.
pub(super) fn parse(text: &str, plane: PlaneShape) -> Result<Option<Stack>, Fault> {
    let mut elements = Elements::default();
    // Damage after the start of the image leaves its axes known, and those are checked against the pages.
    if let Err(cause) = elements.collect(text)
        && elements.pixels.is_none()
        && text.contains("DimensionOrder=")
    {
        return Err(format!("its OME-XML is malformed ({cause})").into());
    }
    let Some(pixels) = &elements.pixels else { return Ok(None) };
    let Some(axes) = axes(pixels, plane) else { return Ok(None) };
    let mut channel_names = elements.channel_names;
    if channel_names.iter().all(String::is_empty) {
        channel_names.clear();
    }
    Ok(Some(Stack {
        page_order: page_order(&elements.tiff_data, &axes),
        axes,
        voxel_size: VoxelSize { z: length(pixels, 'Z'), y: length(pixels, 'Y'), x: length(pixels, 'X') },
        channel_names,
        is_series: elements.file_names.len() > 1,
        has_more_images: elements.has_more_images,
        ..Stack::default()
    }))
}

/// The first `Pixels` element, and what matters of those within it.
#[derive(Default)]
struct Elements<'a> {
    pixels: Option<BytesStart<'a>>,
    tiff_data: Vec<BytesStart<'a>>,
    channel_names: Vec<String>,
    file_names: BTreeSet<String>,
    has_more_images: bool,
}

impl<'a> Elements<'a> {
    fn collect(&mut self, xml: &'a str) -> quick_xml::Result<()> {
        let mut reader = Reader::from_str(xml);
        // Microscopes put sloppy text into annotations, which are not read anyway.
        reader.config_mut().allow_dangling_amp = true;
        reader.config_mut().allow_unmatched_ends = true;
        reader.config_mut().check_end_names = false;
        let mut is_past_pixels = false;
        while !self.has_more_images {
            match reader.read_event()? {
                Event::Start(element) | Event::Empty(element) => self.add(element, is_past_pixels),
                Event::End(element) if element.local_name().as_ref() == b"Pixels" => is_past_pixels = true,
                Event::Eof => break,
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, element: BytesStart<'a>, is_past_pixels: bool) {
        match element.local_name().as_ref() {
            b"Pixels" if self.pixels.is_some() => self.has_more_images = true,
            b"Pixels" => self.pixels = Some(element),
            _ if self.pixels.is_none() || is_past_pixels => {}
            b"TiffData" => self.tiff_data.push(element),
            b"Channel" => self.channel_names.push(attribute(&element, "Name").unwrap_or_default()),
            b"UUID" => {
                if let Some(name) = attribute(&element, "FileName") {
                    self.file_names.insert(name);
                }
            }
            _ => {}
        }
    }
}

/// An attribute's value, if it is there and is a `T`.
fn attribute<T: FromStr>(element: &BytesStart, name: &str) -> Option<T> {
    let found = element.attributes().flatten().find(|attribute| attribute.key.as_ref() == name.as_bytes())?;
    // A bare `&` is not XML, but some writers leave it in a channel's name.
    let text = found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(String::from_utf8_lossy(&found.value));
    text.parse().ok()
}

/// The number in an attribute such as `SizeZ`, which is named by a prefix and a dimension.
fn number_along(element: &BytesStart, prefix: &str, dimension: Dimension) -> Option<u64> {
    attribute(element, &format!("{prefix}{}", dimension.letter().to_ascii_uppercase()))
}

fn axes(pixels: &BytesStart, plane: PlaneShape) -> Option<Vec<StackAxis>> {
    let fastest_first = attribute::<String>(pixels, "DimensionOrder")?.to_lowercase();
    let mut axes = Vec::new();
    for dimension in fastest_first.chars().rev().filter_map(Dimension::from_letter) {
        let mut len = number_along(pixels, "Size", dimension).unwrap_or(1);
        if dimension == Dimension::Channel {
            // The samples of a pixel count as channels, but share a page.
            len /= plane.samples;
        }
        axes.push(StackAxis::new(dimension, len.max(1)));
    }
    Some(axes)
}

fn length(pixels: &BytesStart, letter: char) -> Option<Length> {
    let value = attribute(pixels, &format!("PhysicalSize{letter}"))?;
    let unit = attribute::<String>(pixels, &format!("PhysicalSize{letter}Unit"));
    Some(Length { value, unit: unit_name(unit.as_deref().unwrap_or("um")) })
}

/// What a `TiffData` element says: that some planes in a row are in as many pages in a row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PageRun {
    first_plane: u64,
    first_page: usize,
    len: usize,
}

/// The page of each plane, or nothing if the pages are simply in order.
fn page_order(tiff_data: &[BytesStart], axes: &[StackAxis]) -> Vec<usize> {
    if tiff_data.len() < 2 {
        return Vec::new();
    }
    let parse_run = |element| PageRun {
        first_plane: axis::number(axes, |dimension| number_along(element, "First", dimension).unwrap_or(0)),
        first_page: attribute(element, "IFD").unwrap_or(0),
        len: attribute(element, "PlaneCount").unwrap_or(1),
    };
    let mut runs: Vec<_> = tiff_data.iter().map(parse_run).collect();
    runs.sort_unstable();
    let pages = runs.iter().flat_map(|run| run.first_page..run.first_page.saturating_add(run.len));
    pages.take(MOST_PAGES).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use segtools_grid::DataType;

    const PLANE: PlaneShape = PlaneShape { height: 4, width: 4, samples: 1, dtype: DataType::Uint8 };
    const PIXELS: &str = r#"Pixels DimensionOrder="XYZCT" SizeZ="3" SizeC="2""#;

    fn stack_of(inside_pixels: &str) -> Stack {
        parse(&format!("<OME><Image><{PIXELS}>{inside_pixels}</Pixels></Image></OME>"), PLANE).unwrap().unwrap()
    }

    #[test]
    fn an_unnamed_channel_keeps_its_place() {
        assert_eq!(stack_of(r#"<Channel ID="0"/><Channel Name="GFP"/>"#).channel_names, ["", "GFP"]);
        assert!(stack_of("<Channel/><Channel/>").channel_names.is_empty());
    }

    #[test]
    fn names_are_decoded() {
        let stack = stack_of(
            r#"<Channel Name="a&gt;b &#945;&#x3B2; &amp;lt;"/>
            <Channel Fluor="x>y" Name = 'c>"d"'/><Channel Name="R&D"/>"#,
        );
        assert_eq!(stack.channel_names, ["a>b αβ &lt;", "c>\"d\"", "R&D"]);
    }

    #[test]
    fn prefixes_comments_and_later_images_are_told_apart() {
        let xml = format!(
            r#"<?xml version="1.0"?><!-- <Pixels DimensionOrder="XYTCZ"> --><o:OME xmlns:o="ome">
            <o:{PIXELS} PhysicalSizeX="0.5" PhysicalSizeZ="2" PhysicalSizeZUnit="&#181;m">
            <o:Channel Name="first"/></o:Pixels><o:Channel Name="stray"/>
            <o:{PIXELS}><o:Channel Name="second"/></o:Pixels></o:OME>"#
        );
        let stack = parse(&xml, PLANE).unwrap().unwrap();
        let axes: Vec<_> = stack.axes.iter().map(|axis| (axis.dimension.letter(), axis.len)).collect();
        assert_eq!(axes, [('t', 1), ('c', 2), ('z', 3)]);
        assert_eq!(stack.channel_names, ["first"]);
        assert!(stack.has_more_images);
        let micrometres = |value| Some(Length { value, unit: Some("micrometer".to_owned()) });
        assert_eq!(stack.voxel_size.z, micrometres(2.0));
        assert_eq!(stack.voxel_size.y, None);
        assert_eq!(stack.voxel_size.x, micrometres(0.5));
    }

    #[test]
    fn pages_may_be_in_any_order() {
        let stack = stack_of(r#"<TiffData FirstC="1" PlaneCount="3"/><TiffData IFD="3" PlaneCount="3"/>"#);
        assert_eq!(stack.page_order, [3, 4, 5, 0, 1, 2]);
    }

    #[test]
    fn damage_is_an_error_only_where_it_hides_the_axes() {
        let sloppy = format!(r#"<OME><Note>a & b<br></Note><{PIXELS}><Channel Name="GFP"/><Plane TheZ="#);
        assert_eq!(parse(&sloppy, PLANE).unwrap().unwrap().channel_names, ["GFP"]);
        assert!(parse(&format!("<OME><!-- <{PIXELS}/>"), PLANE).is_err());
        assert!(parse("exposure < 5 ms", PLANE).unwrap().is_none());
    }
}
