//! The options for measuring objects, checked against a volume, and the measuring that follows from them.

use super::Setup;
use super::image::Template;
use super::table::Batches;
use crate::options::TableOptions;
use crate::sources::aligned::{Alignment, Overlay};
use crate::sources::runs::RunSource;
use crate::stages::measure::{MeasureSpec, Measured, Objects};
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::{DataType, Index};
use segtools_table::Table;
use segtools_table::objects::{Channels, ObjectColumns, Request};
use std::sync::Arc;

/// More channels than this are probably another axis.
const MOST_CHANNELS: u64 = 1024;

/// An intensity image, and the channels of it that are measured.
pub(crate) struct Intensity<'a> {
    pub overlay: Arc<Overlay<'a>>,
    pub channels: Vec<u64>,
}

pub(crate) struct Measuring<'a> {
    pub intensity: Option<Intensity<'a>>,
    pub columns: ObjectColumns,
    /// The type of the ids.
    dtype: DataType,
}

impl<'a> Measuring<'a> {
    /// For labels that lie as the template says. `properties` are the groups to show, or none for the usual ones.
    pub fn plan(
        setup: &mut Setup<'a>,
        options: &TableOptions,
        properties: Option<&str>,
        labels: &Template,
        dtype: DataType,
    ) -> Result<Self> {
        if dtype == DataType::Bool {
            setup.warn("a boolean mask is one object; run label on it first to tell its parts apart");
        }
        let mut intensity = Intensity::open(setup, options, labels)?;
        let columns = ObjectColumns::new(Request {
            space: &labels.space,
            ids: dtype,
            properties,
            condition: options.condition.as_deref(),
            channels: intensity.as_ref().map(Intensity::describe).as_ref(),
        })?;
        if intensity.take_if(|_| columns.wanted().channels == 0).is_some() {
            setup.warn("--intensity is not used, since no intensity property is asked for");
        }
        if let Some(Intensity { overlay, .. }) = &intensity
            && !overlay.aligned.covers_all()
        {
            let name = overlay.volume().name();
            setup.warn(format!(
                "{name} covers only a part of the labels; voxels outside it are left out of its statistics"
            ));
        }
        Ok(Self { intensity, columns, dtype })
    }

    fn channels(&self) -> Vec<u64> {
        self.intensity.as_ref().map(|intensity| intensity.channels.clone()).unwrap_or_default()
    }

    /// Says that measuring is the job's work on the blocks.
    pub fn decides_blocks(&self, setup: &mut Setup) {
        let wanted = self.columns.wanted();
        let properties = [wanted.moments.then_some("shape"), wanted.pairs.then_some("surface")];
        let image = self.intensity.as_ref().map(|intensity| &intensity.overlay.spec);
        setup.blocks_depend_on("properties", &Vec::from_iter(properties.into_iter().flatten()));
        setup.blocks_depend_on("intensity", &image.map(|image| &image.source.path));
        setup.blocks_depend_on("intensity_channel", &self.channels());
        setup.blocks_depend_on("align", &image.map(|image| image.alignment.align));
    }

    /// Runs the measuring stage.
    pub fn measure(&self, source: &dyn RunSource, block_shape: Index, engine: &Engine) -> Result<ObjectTable<'_>> {
        let overlay = self.intensity.as_ref().map(|intensity| &*intensity.overlay);
        let spec = MeasureSpec {
            source: source.spec(),
            space: source.space().clone(),
            dtype: self.dtype,
            block_shape,
            wanted: self.columns.wanted(),
            intensity: overlay.map(|overlay| overlay.spec.clone()),
            channels: self.channels(),
        };
        Ok(ObjectTable { columns: &self.columns, measured: Measured::compute(spec, source, overlay, engine)? })
    }
}

impl<'a> Intensity<'a> {
    fn open(setup: &mut Setup<'a>, options: &TableOptions, labels: &Template) -> Result<Option<Self>> {
        let alignment = Alignment::new(&labels.placement, options.align.as_deref())?;
        let Some(image) = &options.intensity else {
            ensure!(options.intensity_channel.is_empty(), Usage, "--intensity-channel needs --intensity");
            return Ok(None);
        };
        let overlay = setup.open_overlay(&image.0, alignment.with_own_channels())?;
        let volume = overlay.volume();
        let asked = options.intensity_channel.iter().map(|channel| setup.find_channel(volume, &channel.0));
        let mut channels = asked.collect::<Result<Vec<_>>>()?;
        if channels.is_empty() {
            let count = volume.space.frames()[1];
            ensure!(
                count <= MOST_CHANNELS,
                Usage,
                "{} has {count} channels; pick some with --intensity-channel",
                volume.name()
            );
            channels = (0..count).collect();
        }
        channels.sort_unstable();
        channels.dedup();
        Ok(Some(Self { overlay, channels }))
    }

    fn describe(&self) -> Channels {
        let volume = self.overlay.volume();
        let names = volume.image().map(|image| image.channel_names()).unwrap_or_default();
        let name_of = |&channel: &u64| names.get(channel as usize).filter(|name| !name.is_empty());
        let named: Vec<_> = self.channels.iter().filter_map(name_of).collect();
        let are_distinct =
            named.len() == self.channels.len() && (1..named.len()).all(|place| !named[..place].contains(&named[place]));
        let suffix = |place: usize| match self.channels.len() {
            1 => String::new(),
            _ if are_distinct => format!("_{}", named[place]),
            _ => format!("_{}", self.channels[place]),
        };
        let suffixes = (0..self.channels.len()).map(suffix).collect();
        Channels { dtype: volume.dtype(), suffixes, cover_all: self.overlay.aligned.covers_all() }
    }
}

/// Measured objects, as rows.
pub(crate) struct ObjectTable<'a> {
    columns: &'a ObjectColumns,
    pub measured: Measured,
}

impl Batches for ObjectTable<'_> {
    fn empty(&self) -> Table {
        self.columns.empty()
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let to_rows = |objects: Objects| {
            let mut rows = self.columns.rows();
            rows.reserve(objects.most());
            objects.for_each(|key, totals| {
                rows.add(key, totals);
                Ok(())
            })?;
            prepare(rows.finish()?)
        };
        self.measured.reduce(engine, self.columns.bytes_per_row(), to_rows, consume)
    }
}
