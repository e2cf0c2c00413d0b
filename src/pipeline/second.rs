//! Second volumes, such as masks and intensity images, as plans record them.

use super::scan::share_chunks;
use crate::input::{Input, Source};
use crate::session::Session;
use segtools_base::{Result, error};
use segtools_blockwise::{Needs, Resources};
use segtools_grid::Index;
use segtools_volume::{Align, Aligned, Placement, Selection, Volume};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SecondSpec {
    pub source: Source,
    first: Placement,
    pub align: Align,
    match_channels: bool,
    /// It may share one part in this many of the memory between threads.
    memory_part: u64,
}

pub(crate) struct Second<'a> {
    pub spec: SecondSpec,
    pub aligned: Aligned<'a>,
    shared_bytes: u64,
}

pub(crate) fn parse_align(align: Option<&str>) -> Result<Align> {
    let parse = |name: &str| {
        serde_json::from_value(name.into()).map_err(|_| error!(Usage, "--align is physical or extent, not {name}"))
    };
    align.map_or(Ok(Align::Physical), parse)
}

impl<'a> Second<'a> {
    /// Opens one of `count` second volumes of a stage.
    pub fn open(
        input: &'a Input,
        first: &Placement,
        align: Align,
        match_channels: bool,
        count: usize,
        session: &mut Session,
    ) -> Result<Self> {
        let (mut volume, mut source) = session.open(input, &Selection::default())?;
        let corrections = first.corrections_for(&volume);
        if corrections != source.selection {
            (volume, source) = input.open(&corrections, &session.access)?;
        }
        let spec = SecondSpec { source, first: first.clone(), align, match_channels, memory_part: 4 * count as u64 };
        Self::new(spec, volume, session.engine.task_resources())
    }

    pub fn new(spec: SecondSpec, mut volume: Volume<'a>, resources: Resources) -> Result<Self> {
        let shared_bytes = share_chunks(&mut volume, resources, spec.memory_part);
        Ok(Self { aligned: Aligned::new(volume, &spec.first, spec.align, spec.match_channels)?, spec, shared_bytes })
    }

    /// What reading it over blocks of this shape takes.
    pub fn needs(&self, block: Index) -> Needs {
        let volume = &self.aligned.volume;
        let per_task = volume.decode_memory() + block.iter().product::<u64>() * volume.dtype().size() as u64;
        Needs {
            per_task,
            shared: if self.aligned.reads_whole_chunks(block) { 0 } else { self.shared_bytes },
            is_slow: volume.is_slow(),
        }
    }
}
