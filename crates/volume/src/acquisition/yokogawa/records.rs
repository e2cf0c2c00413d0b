//! The XML files in which a CellVoyager lists its images and describes its channels.

use crate::acquisition::Well;
use crate::store::{Node, OpenedFile};
use crate::xml::{attribute, decode_text};
use encoding_rs_io::DecodeReaderBytes;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use rustc_hash::FxHashMap;
use segtools_base::{Result, ensure, error};
use segtools_system::paths;
use std::collections::BTreeMap;
use std::io::BufReader;

pub(super) const RECORDS_FILE: &str = "MeasurementData.mlf";
pub(super) const DETAIL_FILE: &str = "MeasurementDetail.mrf";
const MOST_DEPTH: usize = 64;

/// A field's number, and that of its tile if it is taken in several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FieldId {
    /// 1 for all fields, unless the timelines number different places alike.
    pub timeline: u32,
    pub number: u32,
    pub tile: u32,
}

/// One plane's file.
pub(super) struct Record {
    pub well: Well,
    pub field: FieldId,
    pub time: u32,
    pub channel: u32,
    /// Its place in [`Records::actions`].
    pub action: usize,
    pub z_index: u32,
    /// The stage's z, y and x in micrometres. Its y points up.
    pub position: [f64; 3],
    pub file: String,
}

#[derive(Default)]
pub(super) struct Records {
    pub images: Vec<Record>,
    /// The ways in which planes were taken, such as `A02` or `A01 Maximum`.
    pub actions: Vec<String>,
    /// What the instrument says went wrong, and where.
    pub failures: Vec<String>,
}

#[derive(Clone, Default)]
pub(super) struct Channel {
    /// Along y and x, in micrometres.
    pub pixel_size: Option<[f64; 2]>,
    pub name: Option<String>,
    pub colour: Option<String>,
}

#[derive(Default)]
pub(super) struct Detail {
    pub last_well: Option<Well>,
    pub channels: BTreeMap<u32, Channel>,
}

/// Visits each element with its text, as it ends. The file is streamed, since it can list a million planes.
fn for_each_element(file: &OpenedFile, mut visit: impl FnMut(&BytesStart, &str) -> Result<()>) -> Result<()> {
    let mut reader = Reader::from_reader(BufReader::new(DecodeReaderBytes::new(file.stream())));
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut open: Vec<(BytesStart, String)> = Vec::new();
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer).map_err(|cause| match cause {
            quick_xml::Error::Io(cause) => file.failure(&cause),
            other => file.damaged(other),
        })?;
        let depth = open.len();
        match (event, open.last_mut()) {
            (Event::Start(_), _) if depth == MOST_DEPTH => return Err(file.damaged("it nests too deeply")),
            (Event::Start(element), _) => open.push((element.into_owned(), String::new())),
            (Event::Text(part), Some((_, text))) if depth > 1 => text.push_str(&decode_text(&part)),
            (Event::GeneralRef(name), Some((_, text))) => {
                let reference = format!("&{};", decode_text(&name));
                text.push_str(&quick_xml::escape::unescape(&reference).map_err(|cause| file.damaged(cause))?);
            }
            (Event::End(_), _) => open.pop().map_or(Ok(()), |(element, text)| visit(&element, text.trim()))?,
            (Event::Eof, Some(_)) => return Err(file.damaged("it is cut short")),
            (Event::Eof, None) => return Ok(()),
            _ => {}
        }
    }
}

fn is_named(element: &BytesStart, name: &str) -> bool {
    element.local_name().as_ref() == name.as_bytes()
}

fn well_of(element: &BytesStart) -> Option<Well> {
    Well::numbered(attribute(element, "Row")?, attribute(element, "Column")?)
}

impl Records {
    pub fn read(file: &OpenedFile) -> Result<Self> {
        let mut records = Self::default();
        for_each_element(file, |element, text| {
            if !is_named(element, "MeasurementRecord") {
                return Ok(());
            }
            if attribute::<String>(element, "Type").is_some_and(|kind| kind != "IMG") {
                let well = well_of(element).map(|well| format!("well {well}"));
                let field = attribute::<u32>(element, "FieldIndex").map(|number| format!(", FieldIndex {number}"));
                records.failures.push(format!(
                    "{}{}: {text:.200}",
                    well.unwrap_or_default(),
                    field.unwrap_or_default()
                ));
                return Ok(());
            }
            let record = records.image(element, text);
            let unreadable =
                || error!(Input, "the record of '{text:.200}' in {} cannot be read; repair or remove it", file.node);
            records.images.push(record.ok_or_else(unreadable)?);
            Ok(())
        })?;
        ensure!(
            !records.images.is_empty() || !records.failures.is_empty(),
            Input,
            "{} lists no images; restore it",
            file.node
        );
        records.join_timelines();
        Ok(records)
    }

    /// Makes one field of those that several timelines number alike, if they all lie at one place.
    fn join_timelines(&mut self) {
        let joined = |field: FieldId| FieldId { timeline: 1, ..field };
        let mut first_of_field = FxHashMap::default();
        let are_in_place = self.images.iter().all(|record| {
            let first = *first_of_field.entry((record.well, joined(record.field))).or_insert(record);
            first.field.timeline == record.field.timeline || first.position[1..] == record.position[1..]
        });
        if are_in_place {
            self.images.iter_mut().for_each(|record| record.field = joined(record.field));
        }
    }

    fn image(&mut self, element: &BytesStart, file: &str) -> Option<Record> {
        let text = |name| attribute::<String>(element, name);
        let index = |name| text(name).map_or(Some(1), |text| text.trim().parse::<u32>().ok());
        let coordinate =
            |name| text(name).map_or(Some(0.0), |text| text.trim().parse::<f64>().ok().filter(|at| at.is_finite()));
        let timeline = index("TimelineIndex")?;
        // Each timeline counts its own actions.
        let of_timeline = if timeline > 1 { format!("L{timeline:02}") } else { String::new() };
        let processing = text("ZImageProcessing").unwrap_or_default();
        let action = format!("{of_timeline}A{:02} {processing}", index("ActionIndex")?);
        let action = self.actions.iter().position(|known| known == action.trim()).unwrap_or_else(|| {
            self.actions.push(action.trim().to_owned());
            self.actions.len() - 1
        });
        Some(Record {
            well: well_of(element)?,
            field: FieldId { timeline, number: index("FieldIndex")?, tile: index("PartialTileIndex")? },
            time: index("TimePoint")?,
            channel: index("Ch")?,
            action,
            z_index: index("ZIndex")?,
            position: [coordinate("Z")?, coordinate("Y")?, coordinate("X")?],
            file: Some(file.replace('\\', "/")).filter(|file| leads_to_file(file))?,
        })
    }
}

fn leads_to_file(path: &str) -> bool {
    !path.is_empty() && paths::stays_inside(path)
}

impl Detail {
    /// `None` if the folder lacks its file. The names of the channels are in the settings, which are often not kept.
    pub fn read(folder: &Node) -> Result<Option<Self>> {
        let Some(file) = OpenedFile::at(&folder.child(DETAIL_FILE))? else { return Ok(None) };
        let mut detail = Self::default();
        let mut settings_name = None;
        for_each_element(&file, |element, _| {
            if is_named(element, "MeasurementDetail") {
                let counts = attribute(element, "RowCount").zip(attribute(element, "ColumnCount"));
                detail.last_well = counts.and_then(|(rows, columns)| Well::numbered(rows, columns));
                settings_name = attribute::<String>(element, "MeasurementSettingFileName");
            } else if let Some(channel) = detail.channel_of(element, "MeasurementChannel") {
                let size = |name| attribute::<f64>(element, name).filter(|size| size.is_normal() && *size > 0.0);
                channel.pixel_size =
                    size("VerticalPixelDimension").zip(size("HorizontalPixelDimension")).map(Into::into);
            }
            Ok(())
        })?;
        let settings =
            settings_name.filter(|name| leads_to_file(name)).map(|name| OpenedFile::at(&folder.child(&name)));
        if let Some(settings) = settings.transpose()?.flatten() {
            for_each_element(&settings, |element, _| {
                if let Some(channel) = detail.channel_of(element, "Channel") {
                    channel.name = attribute::<String>(element, "Target").filter(|name| !name.trim().is_empty());
                    // The opacity comes first, after a #.
                    channel.colour =
                        attribute::<String>(element, "Color").and_then(|colour| Some(colour.get(3..9)?.to_owned()));
                }
                Ok(())
            })?;
        }
        Ok(Some(detail))
    }

    /// The channel that an element is about, if it has this name.
    fn channel_of(&mut self, element: &BytesStart, name: &str) -> Option<&mut Channel> {
        let number = attribute(element, "Ch").filter(|_| is_named(element, name))?;
        Some(self.channels.entry(number).or_default())
    }
}
