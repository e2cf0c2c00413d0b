//! A job before it begins: an operation opens its inputs and names its outputs here. No file changes yet.

use super::command::{Call, Destination};
use super::fingerprint::{Inputs, Watched};
use super::guesses::Remark;
use super::image::Template;
use super::output::Output;
use super::provenance::{Provenance, Source};
use super::settings::Settings;
use super::{guards, plate};
use crate::input::Arrays;
use crate::sources::aligned::{Alignment, Overlay};
use crate::sources::cast::Cast;
use crate::sources::rebuild::to_json;
use crate::sources::threshold::Thresholded;
use crate::sources::volume::{InputVolume, VolumeSource};
use crate::sources::voxels::{SharedVoxels, Transformed};
use segtools_base::Result;
use segtools_blockwise::{Engine, Marker, Monitor, StageFolder};
use segtools_grid::{DataType, Space};
use segtools_system::files::random_name;
use segtools_volume::store::Node;
use segtools_volume::{Aligned, Selection, Volume};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub(crate) struct Setup<'a> {
    pub engine: Engine,
    pub settings: Settings,
    pub(super) command: &'static str,
    /// The paths of the signature's inputs.
    pub(super) operands: Vec<PathBuf>,
    pub(super) arrays: &'a Arrays<'a>,
    pub(super) destination: Destination<'a>,
    pub(super) inputs: Inputs<'a>,
    pub(super) outputs: Vec<Output>,
    /// The table that an option names beside the product.
    pub(super) extra_table: Option<PathBuf>,
    /// What the work folder's marker says of the job, under the flags' names.
    pub(super) block_options: Map<String, Value>,
    /// What else the marker keeps for a later command.
    pub(super) notes: Map<String, Value>,
    /// What the outputs record, once the plan is complete,
    pub(super) provenance: Provenance,
    /// and what the plan has added to that.
    pub(super) recorded_options: Map<String, Value>,
    pub(super) recorded_sources: Vec<Source>,
    pub(super) needs_folder: bool,
    pub(super) started: Instant,
}

/// An operation's first input.
pub(crate) struct OpenedInput<'a> {
    source: Arc<VolumeSource<'a>>,
    /// The source's own, or its floats as ids.
    voxels: SharedVoxels<'a>,
    /// What an output takes over from it.
    pub template: Template,
}

impl<'a> OpenedInput<'a> {
    pub fn volume(&self) -> &Volume<'a> {
        &self.source.volume
    }

    pub fn space(&self) -> &Space {
        &self.volume().space
    }

    pub fn dtype(&self) -> DataType {
        self.voxels.dtype()
    }

    pub fn voxels(&self) -> SharedVoxels<'a> {
        self.voxels.clone()
    }

    /// The same as ids. Floats become integers, and one that is not whole is an error when it is read.
    pub fn into_labels(self) -> Self {
        match Cast::to_ids(self.volume()) {
            Some(cast) => Self { voxels: Transformed::share(self.source.clone(), cast), ..self },
            None => self,
        }
    }

    /// Its non-zero values, as runs.
    pub fn labels(&self) -> Thresholded<'a> {
        Thresholded::labels(self.voxels())
    }
}

impl<'a> Setup<'a> {
    pub fn new(command: &'static str, call: Call<'a>) -> Result<Self> {
        Ok(Self {
            engine: call.settings.engine()?,
            settings: call.settings,
            command,
            operands: call.inputs,
            arrays: call.arrays,
            destination: call.destination,
            inputs: Inputs::default(),
            outputs: Vec::new(),
            extra_table: None,
            block_options: Map::from_iter([("command".to_owned(), command.into())]),
            notes: Map::new(),
            provenance: Provenance::default(),
            recorded_options: Map::new(),
            recorded_sources: Vec::new(),
            needs_folder: false,
            started: Instant::now(),
        })
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.engine.monitor.warn(message);
    }

    /// Whether the input is one field of a plate.
    pub fn is_on_field(&self) -> bool {
        self.settings.field.is_some()
    }

    /// Where such a field's image goes, if `--out-name` names one.
    pub fn image_of_field(&self) -> Option<PathBuf> {
        self.settings.field.as_ref()?.image.clone()
    }

    /// The path of one of the signature's inputs.
    pub fn operand(&self, number: usize) -> PathBuf {
        self.operands[number].clone()
    }

    /// Opens the selected part of the first input.
    pub fn open_input(&mut self) -> Result<OpenedInput<'a>> {
        let selection = self.settings.selection.clone();
        let input = self.open_volume(&self.operand(0), &selection)?;
        self.tell_of_first(&input.volume);
        self.settings.work.given_block_shape(&input.volume.space)?;
        self.blocks_depend_on("input", &input.spec.path);
        self.blocks_depend_on_all(&input.spec.selection);
        self.blocks_depend_on("origin", &selection.origin);
        self.blocks_depend_on("coordinates", &selection.coordinates);
        self.blocks_depend_on(
            "metadata",
            &StageFolder::key(&json!([input.volume.layout, input.volume.uncropped.lens()])),
        );
        Ok(self.watch(input))
    }

    /// The same for an input that must hold ids.
    pub fn open_labels(&mut self) -> Result<OpenedInput<'a>> {
        Ok(self.open_input()?.into_labels())
    }

    /// Opens a whole level of a stored image, for a use that does not depend on where it lies.
    pub fn open_level(&mut self, image: &Node, level: usize) -> Result<OpenedInput<'a>> {
        let input = self.open_volume(image.to_string().as_ref(), &Selection::any_level(level))?;
        Ok(self.watch(input))
    }

    /// Opens a second volume. Where the first is a plate's field and this is a plate too, that is its same field.
    pub fn open_overlay(&mut self, path: &Path, alignment: Alignment) -> Result<Arc<Overlay<'a>>> {
        let path = plate::field_of_second(path, &self.settings)?;
        let mut input = self.open_volume(&path, &Selection::any_level(0))?;
        let Alignment { first, align, .. } = &alignment;
        let access = self.settings.access();
        if let Some(name) = first.system_for(&input.volume, *align)? {
            let selection = Selection { coordinates: Some(name), ..Selection::any_level(0) };
            input = InputVolume::open(&path, self.arrays, &selection, &access)?;
        }
        let corrections = first.corrections_for(&input.volume, *align)?;
        if corrections.selection != input.spec.selection {
            input = InputVolume::open(&path, self.arrays, &corrections.selection, &access)?;
        }
        if let Some(guess) = &corrections.guess {
            self.remark(Remark::on_second(input.volume.name(), guess));
        }
        let spec = input.spec.clone();
        let overlay = Arc::new(Overlay::new(input, alignment, self.engine.task_resources())?);
        self.tell_of_second(&overlay.aligned);
        self.inputs.watch(spec, Watched::Second(overlay.clone()));
        Ok(overlay)
    }

    /// The index of a second volume's channel.
    pub fn find_channel(&self, volume: &Volume, wanted: &str) -> Result<u64> {
        let channel = volume.find_channel(wanted)?;
        channel.warning.iter().for_each(|warning| self.warn(warning));
        Ok(channel.index)
    }

    fn warn_of(&self, volume: &Volume) {
        let of_image = volume.image().into_iter().flat_map(|image| &image.warnings);
        of_image.chain(&volume.warnings).for_each(|warning| self.warn(warning));
    }

    pub(super) fn remark(&self, remark: Remark) {
        // A plate warns once for all its fields.
        let monitor = if self.settings.field.is_some() { &Monitor::new(None) } else { &self.engine.monitor };
        self.settings.guesses.add(remark, monitor);
    }

    fn tell_of_first(&self, volume: &Volume) {
        self.warn_of(volume);
        for guess in &volume.guesses {
            self.remark(Remark::on_first(volume.name(), guess));
        }
    }

    fn tell_of_second(&self, second: &Aligned) {
        let volume = &second.volume;
        self.warn_of(volume);
        // What is guessed of both is said once, since a flag corrects both.
        let of_first = self.inputs.volumes.first().map_or(&[][..], |first| &first.volume().guesses);
        for guess in volume.guesses.iter().filter(|guess| !of_first.contains(guess)).chain(&second.guess) {
            self.remark(Remark::on_second(volume.name(), guess));
        }
    }

    /// Opens a volume, and protects it from being written over.
    fn open_volume(&mut self, path: &Path, selection: &Selection) -> Result<InputVolume<'a>> {
        let access = self.settings.access();
        let input = InputVolume::open(path, self.arrays, selection, &access)?;
        if let Some(image) = input.volume.image() {
            self.protect(image.root().clone());
        }
        if let Some(image) = input.volume.image_at_path() {
            // Opening the array's path anew resolves a level that is a link.
            self.protect(Node::at(image.node.to_string().as_ref(), &access)?);
        }
        Ok(input)
    }

    fn watch(&mut self, input: InputVolume<'a>) -> OpenedInput<'a> {
        let spec = input.spec.clone();
        let template = Template::of(&input.volume, &spec.selection);
        let source = Arc::new(input.into_source(self.engine.task_resources()));
        self.inputs.watch(spec, Watched::First(source.clone()));
        OpenedInput { voxels: source.clone(), source, template }
    }

    /// Keeps outputs and the work folder away from a place.
    pub fn protect(&mut self, node: Node) {
        self.inputs.protected.push(node);
    }

    /// The places that are protected so far.
    pub fn protected(&self) -> &[Node] {
        &self.inputs.protected
    }

    /// Names an option that decides the blocks' results. Resuming with another value is then refused, where it would
    /// otherwise silently redo the blocks. Nothing stale is reused either way.
    pub fn blocks_depend_on(&mut self, flag: &str, value: &impl Serialize) {
        self.block_options.insert(flag.to_owned(), to_json(value));
    }

    /// The same for each field of a struct.
    pub fn blocks_depend_on_all(&mut self, options: &impl Serialize) {
        if let Value::Object(options) = to_json(options) {
            self.block_options.extend(options);
        }
    }

    /// Keeps something in the work folder's marker for a later command.
    pub fn note(&mut self, name: &str, value: &impl Serialize) {
        self.notes.insert(name.to_owned(), to_json(value));
    }

    /// What a run of the same command and input noted, if it was interrupted after it had published something.
    pub fn note_of_interrupted_run<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.marker_of_interrupted_run()?.and_then(|marker| T::deserialize(&marker.job[name]).ok()))
    }

    pub(super) fn marker_of_interrupted_run(&self) -> Result<Option<Marker>> {
        let Some(Ok(Some(marker))) = self.work_folder()?.map(|work| Marker::read(&work)) else { return Ok(None) };
        let is_same =
            ["command", "input"].iter().all(|key| marker.job["options"].get(key) == self.block_options.get(*key));
        Ok((is_same && !marker.publishing.is_null()).then_some(marker))
    }

    /// Says that the stages store arrays, so that even a result in memory needs a work folder.
    pub fn needs_work_folder(&mut self) {
        self.needs_folder = true;
    }

    pub fn add_output(&mut self, output: &Output) {
        self.outputs.push(output.clone());
    }

    /// Where the product goes, for a command that writes it by itself.
    pub fn destination(&self) -> Result<&Path> {
        self.destination.path()
    }

    /// Fails if an output overlaps an input or another output.
    pub fn check_outputs(&self) -> Result<()> {
        guards::check_outputs(&self.inputs.protected, &self.outputs)
    }

    /// Where the work folder is, if there is one.
    pub(super) fn work_folder(&self) -> Result<Option<PathBuf>> {
        let temporary = format!("segtools-{}.work", random_name());
        match (&self.settings.work.work, self.outputs.first()) {
            (Some(work), _) => guards::work_path(work).map(Some),
            (None, Some(output)) => output.beside(".work").map(Some),
            // Workers can reach the current folder, but not this machine's temporary one.
            (None, None) if self.engine.cluster.is_some() => guards::work_path(temporary.as_ref()).map(Some),
            (None, None) => Ok(self.needs_folder.then(|| std::env::temp_dir().join(temporary))),
        }
    }
}
