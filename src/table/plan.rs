//! The table options, checked against a volume, and the measuring that follows from them.

use super::columns::{self, Channels, Definition, Group, Object};
use super::condition::Condition;
use super::{Column, Table};
use crate::options::TableOptions;
use crate::pipeline::RunSource;
use crate::pipeline::measure::reduce::{Collector, ObjectKey};
use crate::pipeline::measure::{MeasureSpec, Measured};
use crate::pipeline::second::{Second, parse_align};
use crate::session::Session;
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::{DataType, Index, Space};
use segtools_kernels::measure::shape::Principal;
use segtools_kernels::measure::{Totals, Wanted};
use segtools_volume::Placement;
use serde_json::{Value, json};

pub(crate) struct TablePlan<'a> {
    pub intensity: Option<Second<'a>>,
    pub channels: Vec<u64>,
    pub columns: Columns,
    wanted: Wanted,
    dtype: DataType,
}

/// Turns objects into rows.
pub(crate) struct Columns {
    all: Vec<Definition>,
    /// The places of those that the table has.
    shown: Vec<usize>,
    condition: Option<Condition>,
    has_shape: bool,
    voxel_size: [f64; 3],
    pub space: Space,
}

impl<'a> TablePlan<'a> {
    /// `properties` are the groups to show, or none for the usual ones.
    pub fn new(
        options: &'a TableOptions,
        properties: &[String],
        (space, placement): (&Space, &Placement),
        dtype: DataType,
        session: &mut Session,
    ) -> Result<Self> {
        if dtype == DataType::Bool {
            session.engine.monitor.warn("a boolean mask is one object; run label on it first to tell its parts apart");
        }
        let mut groups = vec![Group::Identity];
        for name in properties.iter().flat_map(|list| list.split(',')) {
            match name.trim() {
                "all" => groups.extend(Group::NAMED.map(|named| named.1)),
                "intensity" if options.intensity.is_none() => {
                    segtools_base::bail!(Usage, "the intensity properties need --intensity IMAGE")
                }
                name => groups.push(Group::parse(name)?),
            }
        }
        if properties.is_empty() {
            groups.extend(Group::NAMED.map(|named| named.1).into_iter().filter(|&group| group != Group::Surface));
        }
        ensure!(
            options.intensity.is_some() || options.intensity_channel.is_empty(),
            Usage,
            "--intensity-channel needs --intensity"
        );
        let align = parse_align(options.align.as_deref())?;
        let mut intensity = options
            .intensity
            .as_ref()
            .map(|image| Second::open(image, placement, align, false, 1, session))
            .transpose()?;
        let (channels, described) =
            intensity.as_ref().map(|second| choose_channels(second, options)).transpose()?.unzip();

        let all = columns::all(space, dtype, described.as_ref());
        let condition =
            options.condition.as_ref().map(|text| Condition::parse(text, &all, space.unit())).transpose()?;
        let shown: Vec<usize> = (0..all.len()).filter(|&column| groups.contains(&all[column].group)).collect();
        let used: Vec<usize> = shown.iter().copied().chain(condition.iter().flat_map(Condition::columns)).collect();
        let needs = |group| used.iter().any(|&column| all[column].group == group);
        if intensity.take_if(|_| !needs(Group::Intensity)).is_some() {
            session.engine.monitor.warn("--intensity is not used, since no intensity property is asked for");
        }
        if let Some(second) = intensity.as_ref().filter(|second| !second.aligned.covers_all()) {
            let name = second.aligned.volume.name();
            session.engine.monitor.warn(format!(
                "{name} covers only a part of the labels; voxels outside it are left out of its statistics"
            ));
        }
        let channels = channels.filter(|_| intensity.is_some()).unwrap_or_default();
        let wanted = Wanted { moments: needs(Group::Shape), pairs: needs(Group::Surface), channels: channels.len() };
        let columns = Columns {
            all,
            shown,
            condition,
            has_shape: wanted.moments,
            voxel_size: space.voxel_size(),
            space: space.clone(),
        };
        Ok(Self { intensity, channels, columns, wanted, dtype })
    }

    /// The options that change the blocks' results.
    pub fn describe(&self) -> Value {
        let optional = [("shape", self.wanted.moments), ("surface", self.wanted.pairs)];
        let properties = Vec::from_iter(optional.into_iter().filter_map(|(name, is_wanted)| is_wanted.then_some(name)));
        let intensity = self.intensity.as_ref().map(|second| &second.spec);
        json!({
            "properties": properties,
            "intensity": intensity.map(|spec| &spec.source.path),
            "intensity_channel": self.channels,
            "align": intensity.map(|spec| spec.align),
        })
    }

    /// Runs the measuring stage.
    pub fn measure(&self, source: &dyn RunSource, block_shape: Index, engine: &Engine) -> Result<Measured> {
        let spec = MeasureSpec {
            source: source.spec(),
            space: source.space().clone(),
            dtype: self.dtype,
            block_shape,
            wanted: self.wanted,
            intensity: self.intensity.as_ref().map(|second| second.spec.clone()),
            channels: self.channels.clone(),
        };
        Measured::compute(spec, source, self.intensity.as_ref(), engine)
    }
}

fn choose_channels(second: &Second, options: &TableOptions) -> Result<(Vec<u64>, Channels)> {
    let volume = &second.aligned.volume;
    let asked = options.intensity_channel.iter().map(|channel| volume.find_channel(channel));
    let mut channels = asked.collect::<Result<Vec<_>>>()?;
    if channels.is_empty() {
        let count = volume.space.frames()[1];
        ensure!(count <= 1024, Usage, "{} has {count} channels; pick some with --intensity-channel", volume.name());
        channels = (0..count).collect();
    }
    channels.sort_unstable();
    channels.dedup();
    let names = volume.image().map(|image| image.channel_names()).unwrap_or_default();
    let named: Vec<_> =
        channels.iter().filter_map(|&channel| names.get(channel as usize).filter(|name| !name.is_empty())).collect();
    let are_distinct =
        named.len() == channels.len() && (1..named.len()).all(|place| !named[..place].contains(&named[place]));
    let suffix = |(place, channel): (usize, &u64)| match channels.len() {
        1 => String::new(),
        _ if are_distinct => format!("_{}", named[place]),
        _ => format!("_{channel}"),
    };
    let suffixes = channels.iter().enumerate().map(suffix).collect();
    Ok((channels, Channels { dtype: volume.dtype(), suffixes, cover_all: second.aligned.covers_all() }))
}

impl Columns {
    /// The table without rows.
    pub fn empty(&self) -> Table {
        let column = |&place: &usize| Column {
            name: self.all[place].name.clone(),
            kind: self.all[place].kind,
            cells: Vec::new(),
            text: String::new(),
        };
        let axes = self.space.spatial().map(|(_, axis)| axis.name.clone()).collect();
        Table { columns: self.shown.iter().map(column).collect(), axes, unit: self.space.unit().map(str::to_owned) }
    }

    /// The object, if it meets the condition.
    #[inline]
    pub fn admit<'a>(&self, key: ObjectKey, totals: &'a Totals) -> Option<Object<'a>> {
        let principal = if self.has_shape { Principal::of(totals, self.voxel_size) } else { Principal::default() };
        Some(Object { key, totals, principal })
            .filter(|object| self.condition.as_ref().is_none_or(|condition| condition.holds(&self.all, object)))
    }

    /// Makes batches of rows, has `prepare` work on several at once, and hands its results to `consume` in order.
    pub fn for_each_batch<T: Send>(
        &self,
        measured: &Measured,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        // A cell, with room to grow, and its text.
        let bytes_per_object = 36 * self.shown.len() as u64;
        measured.reduce(
            engine,
            bytes_per_object,
            || Rows { columns: self, table: self.empty(), prepare: &prepare },
            consume,
        )
    }
}

struct Rows<'a, T> {
    columns: &'a Columns,
    table: Table,
    prepare: &'a dyn Fn(Table) -> Result<T>,
}

impl<T: Send> Collector for Rows<'_, T> {
    type Output = T;

    fn expect(&mut self, objects: usize) {
        self.table.columns.iter_mut().for_each(|column| column.cells.reserve(objects));
    }

    #[inline]
    fn add(&mut self, key: ObjectKey, totals: &Totals) {
        let Some(object) = self.columns.admit(key, totals) else { return };
        for (column, &place) in self.table.columns.iter_mut().zip(&self.columns.shown) {
            column.cells.push((self.columns.all[place].formula)(&object));
        }
    }

    fn finish(self) -> Result<T> {
        (self.prepare)(self.table)
    }
}
