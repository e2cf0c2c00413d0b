//! The OME-XML of a TIFF that is written.

use crate::json;
use crate::tiff::note;
use crate::write::ome::ImageKind;
use segtools_grid::{Axis, DataType, Space};
use serde_json::Value;

const SCHEMA: &str = "http://www.openmicroscopy.org/Schemas/OME/2016-06";

/// OME-Zarr's names of units, and OME-XML's.
const LENGTH_UNITS: [(&str, &str); 11] = [
    ("femtometer", "fm"),
    ("picometer", "pm"),
    ("angstrom", "Å"),
    ("nanometer", "nm"),
    ("micrometer", "µm"),
    ("millimeter", "mm"),
    ("centimeter", "cm"),
    ("decimeter", "dm"),
    ("meter", "m"),
    ("kilometer", "km"),
    ("inch", "in"),
];
const TIME_UNITS: [(&str, &str); 4] = [("millisecond", "ms"), ("second", "s"), ("minute", "min"), ("hour", "h")];
/// What OME-XML calls a unit of length that is not known. Without any, it would mean micrometres.
const UNKNOWN_UNIT: &str = "reference frame";

/// ` name="value"`, in UTF-8. Bio-Formats blanks out references by number, such as `&#181;`, so there are none.
fn attribute(name: &str, value: impl ToString) -> String {
    let is_unwritable = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    format!(" {name}=\"{}\"", quick_xml::escape::escape(value.to_string().replace(is_unwritable, " ")))
}

fn symbol(axis: &Axis, units: &[(&str, &'static str)]) -> Option<&'static str> {
    units.iter().find(|(name, _)| axis.unit.as_deref() == Some(name)).map(|(_, symbol)| *symbol)
}

fn pixel_type(dtype: DataType) -> String {
    match dtype {
        DataType::Bool => DataType::Uint8.to_string(),
        DataType::Float16 | DataType::Float32 => "float".to_owned(),
        DataType::Float64 => "double".to_owned(),
        integer => integer.to_string(),
    }
}

/// The attributes that give the shape, the voxel size and the time step.
fn sizes(space: &Space) -> String {
    let mut sizes = String::new();
    for (slot, letter) in "TCZYX".chars().enumerate() {
        sizes += &attribute(&format!("Size{letter}"), space.slot(slot).map_or(1, |axis| axis.len));
    }
    for (place, axis) in space.spatial().filter(|(_, axis)| axis.unit.is_some() || axis.scale.abs() != 1.0) {
        let name = format!("PhysicalSize{}", ['Z', 'Y', 'X'][place]);
        sizes += &attribute(&name, axis.scale.abs());
        sizes += &attribute(&format!("{name}Unit"), symbol(axis, &LENGTH_UNITS).unwrap_or(UNKNOWN_UNIT));
    }
    if let Some(time) = space.slot(0)
        && let Some(unit) = symbol(time, &TIME_UNITS)
    {
        sizes += &attribute("TimeIncrement", time.scale);
        sizes += &attribute("TimeIncrementUnit", unit);
    }
    sizes
}

fn channel(number: u64, described: Option<&Value>) -> String {
    let name = described.and_then(|channel| json::text(&channel["label"])).map(|name| attribute("Name", name));
    let digits = described.and_then(|channel| channel["color"].as_str()?.trim_start_matches('#').get(..6));
    // Red, green, blue and opacity, as the bytes of one signed number.
    let colour = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()).map(|rgb| (rgb << 8 | 0xff) as i32);
    let [name, colour] = [name, colour.map(|colour| attribute("Color", colour))].map(Option::unwrap_or_default);
    format!(r#"<Channel ID="Channel:0:{number}" SamplesPerPixel="1"{name}{colour}/>"#)
}

pub(super) fn ome_xml(name: &str, space: &Space, dtype: DataType, kind: &ImageKind) -> String {
    let [times, channel_count] = space.frames();
    let planes = times * channel_count * space.shape()[0];
    let channels: String =
        (0..channel_count).map(|number| channel(number, kind.channels.get(number as usize))).collect();
    let pixels = attribute("Type", pixel_type(dtype)) + &sizes(space);
    let name = attribute("Name", name);
    let own_note =
        note::ELEMENT.to_owned() + &attribute(note::ATTRIBUTE, note::text(space, &kind.reference, &kind.provenance));
    [
        r#"<?xml version="1.0" encoding="UTF-8"?>"#,
        &format!(r#"<OME xmlns="{SCHEMA}" Creator="segtools"><Image ID="Image:0"{name}>"#),
        &format!(r#"<Pixels ID="Pixels:0" DimensionOrder="XYZCT" BigEndian="false"{pixels}>{channels}"#),
        &format!(r#"<TiffData IFD="0" PlaneCount="{planes}"/></Pixels><AnnotationRef ID="Annotation:0"/></Image>"#),
        r#"<StructuredAnnotations><XMLAnnotation ID="Annotation:0" Namespace="segtools">"#,
        &format!(r#"<Value><{own_note} xmlns="urn:segtools"/></Value></XMLAnnotation></StructuredAnnotations></OME>"#),
    ]
    .concat()
}
