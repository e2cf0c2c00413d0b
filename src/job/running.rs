//! A job that has begun: what an operation's stages may use, and how they write.

use super::Setup;
use super::command::Destination;
use super::dry_run::{DryRun, Ids};
use super::fingerprint::Inputs;
use super::image::ImageTarget;
use super::levels::coarser_array;
use super::output::{Output, keyed_folder};
use super::provenance::Provenance;
use super::publishing::Staged;
use super::report::{ImageReport, Seconds};
use super::resume::Request;
use super::settings::Settings;
use crate::sources::downsample::Downsample;
use crate::sources::rebuild::to_json;
use crate::sources::recorded::Recorded;
use crate::sources::runs::RunSource;
use crate::sources::volume::allow_rechunking;
use crate::sources::voxels::{InputSpec, SharedVoxels, Transformed, VoxelSource, VoxelSpec, WrittenSpec};
use crate::stages::blocks;
use crate::stages::paint::{Painted, paint};
use crate::stages::write::{ArrayPlace, Content, StoredArray, Writing, Written};
use segtools_base::encoding::damaged;
use segtools_base::{Result, error};
use segtools_blockwise::cleanup::remove_partial_files;
use segtools_blockwise::{Engine, WorkFolder};
use segtools_grid::Index;
use segtools_kernels::downsample::Method;
use segtools_volume::Selection;
use segtools_volume::store::Node;
use segtools_volume::write::ome::ImageKind;
use segtools_volume::write::{ArraySpec, Codec, metadata, ome};
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

/// The fields that a [`Setup`] has too are described there.
pub(crate) struct Job<'a> {
    pub engine: Engine,
    pub(super) settings: Settings,
    pub(super) destination: Destination<'a>,
    pub(super) inputs: Inputs<'a>,
    pub(super) outputs: Vec<Output>,
    pub(super) block_options: Map<String, Value>,
    pub(super) notes: Map<String, Value>,
    pub(super) provenance: Provenance,
    pub(super) request: Request,
    pub(super) staged: Vec<Staged>,
    /// The location and the stamp of each output that the job's tasks have put in place themselves.
    pub(super) placed: BTreeMap<String, Option<u64>>,
    /// The product, if it goes to memory.
    pub(super) array: Option<Painted>,
    pub(super) dry_run: Option<DryRun>,
    /// Whether a writer may have been killed, and left unfinished files.
    may_have_litter: bool,
    /// The arrays that were written for later stages to read.
    recorded: Vec<Recorded>,
    started: Instant,
}

impl<'a> Job<'a> {
    pub(super) fn new(setup: Setup<'a>, request: Request) -> Self {
        for input in &setup.inputs.volumes {
            allow_rechunking(input.volume(), &setup.engine.scratch_folder(), &setup.engine.monitor);
        }
        let is_resumed = setup.engine.folder.as_ref().is_some_and(|folder| !folder.marker.job.is_null());
        Self {
            may_have_litter: is_resumed || setup.engine.cluster.is_some(),
            engine: setup.engine,
            settings: setup.settings,
            destination: setup.destination,
            inputs: setup.inputs,
            outputs: setup.outputs,
            block_options: setup.block_options,
            notes: setup.notes,
            provenance: setup.provenance,
            request,
            staged: Vec::new(),
            placed: BTreeMap::new(),
            array: None,
            dry_run: None,
            recorded: Vec::new(),
            started: setup.started,
        }
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.engine.monitor.warn(message);
    }

    pub(super) fn folder(&mut self) -> Result<&mut WorkFolder> {
        self.engine.folder.as_mut().ok_or_else(|| error!(Usage, "this needs a work folder; pass --work"))
    }

    pub(super) fn seconds(&self) -> Seconds {
        let total = ("total".to_owned(), self.started.elapsed().as_secs_f64());
        self.engine.monitor.seconds().into_iter().chain([total]).collect()
    }

    /// Writes voxels as the product, in one pass.
    pub fn write_voxels(&mut self, source: &dyn VoxelSource, target: &ImageTarget) -> Result<WrittenImage> {
        self.warn_of_idle_workers(target);
        let chunks = target.stored_chunks().unwrap_or([1; 3]);
        let block = self.block_shape(source.space(), |engine| Ok(blocks::for_voxels(source, chunks, engine)))?;
        self.write_image(Content::Voxels(source), block, target)
    }

    /// The same for labels.
    pub fn write_runs(&mut self, source: &dyn RunSource, target: &ImageTarget) -> Result<WrittenImage> {
        self.warn_of_idle_workers(target);
        let write = |block, job: &mut Self| job.write_image(Content::Runs(source), block, target);
        Ok(self.in_blocks(source, target.stored_chunks(), write)?.result)
    }

    /// For a product that is made in one pass.
    pub fn warn_of_idle_workers(&self, target: &ImageTarget) {
        if target.output.is_none() && self.engine.cluster.is_some() {
            self.warn("--workers has no effect, since this process computes a result in memory; write to a path");
        }
    }

    /// Writes the product: its first level, any coarser ones, and last its metadata. It is published when the stages
    /// have ended. `block` is about the box to read at a time.
    pub fn write_image(&mut self, content: Content, block: Index, target: &ImageTarget) -> Result<WrittenImage> {
        let mut array = target.array.clone();
        let written = match &target.output {
            Some(output) => {
                let block = match content {
                    Content::Runs(_) => blocks::piece_of_runs(block, array.chunks, &self.engine),
                    Content::Voxels(source) => {
                        array.fill = source.fill();
                        block
                    }
                };
                if output.is_tiff() {
                    let between = ArraySpec { codec: Codec::default(), ..array.clone() };
                    let temporary = self.store_temporary("write", content, block, between)?;
                    self.stage_tiff(&*temporary.voxels, &array, &target.kind, output)?;
                    temporary.written
                } else {
                    self.stage_image(content, block, array, target, output)?
                }
            }
            None => {
                let (painted, written) = paint(content, block, array.dtype, &self.engine)?;
                self.array = Some(painted);
                written
            }
        };
        if let Content::Runs(labels) = content {
            self.sample_objects(labels, block, Ids::Made)?;
        }
        if let Some(dry_run) = self.dry_run.as_mut().filter(|_| target.has_fixed_dtype) {
            dry_run.fixed_dtype = Some(target.array.dtype);
        }
        let report = ImageReport::new(&target.array.space, 1 + target.coarser.len(), written.blocks);
        Ok(WrittenImage { report, undefined: written.undefined })
    }

    fn stage_image(
        &mut self,
        content: Content,
        block: Index,
        array: ArraySpec,
        target: &ImageTarget,
        output: &Output,
    ) -> Result<Written> {
        let first = Writing::new(content, block, array.clone(), &self.engine)?;
        let node = self.staging(output, &first.key(&json!(target.coarser)))?;
        let stored = self.run_writing(first, "write", &node, "0")?;
        let written = stored.written;
        let arrays = self.aside(|job| job.write_coarser(stored, array, target, &node))?;
        let run = self.name_of_run(&node)?;
        let kind = ImageKind { run, provenance: self.provenance_of(output), ..target.kind.clone() };
        ome::write_image(&node, output.name(), &arrays, &kind)?;
        let staged = self.sweep(output, node)?;
        self.staged.push(staged);
        Ok(written)
    }

    /// Writes the levels after the first, which is `stored`. Returns all levels.
    fn write_coarser(
        &mut self,
        mut stored: StoredArray,
        first: ArraySpec,
        target: &ImageTarget,
        node: &Node,
    ) -> Result<Vec<ArraySpec>> {
        let method = if target.kind.is_labels { Method::Mode } else { Method::Mean };
        let mut arrays = vec![first];
        for (finer, level) in target.coarser.iter().enumerate() {
            let source = self.open_written(&node.child(&finer.to_string()), &arrays[finer], stored)?;
            let source = Transformed::share(source, Downsample { factors: level.factors, method });
            let array = coarser_array(&arrays[finer], &level.space);
            let block = blocks::for_voxels(&*source, array.chunks, &self.engine);
            let writing = Writing::new(Content::Voxels(&*source), block, array.clone(), &self.engine)?;
            let number = arrays.len().to_string();
            stored = self.run_writing(writing, &format!("level{number}"), node, &number)?;
            arrays.push(array);
        }
        // The files of the finer levels were checked as they were read.
        stored.check_files(&self.engine)?;
        Ok(arrays)
    }

    /// What an output's metadata must say of the run. An object store stamps a file by its content, and two runs'
    /// metadata may well be the same.
    pub(super) fn name_of_run(&mut self, staged: &Node) -> Result<Option<String>> {
        Ok(staged.local_path().is_none().then_some(self.folder()?.marker.id.clone()))
    }

    /// Writes a new level of an image, and puts it in place.
    pub fn write_level(
        &mut self,
        name: &str,
        source: &dyn VoxelSource,
        array: &ArraySpec,
        output: &Output,
    ) -> Result<Written> {
        let block = self.given_block_shape(&array.space)?;
        let block = block.unwrap_or_else(|| blocks::for_voxels(source, array.chunks, &self.engine));
        let writing = Writing::new(Content::Voxels(source), block, array.clone(), &self.engine)?;
        let node = self.staging(output, &writing.key(&Value::Null))?;
        let stored = self.run_writing(writing, name, &node, "")?;
        let location = if self.dry_run.is_some() { node.to_string() } else { output.location() };
        let recorded = self.record(location, array, &stored)?;
        self.note_level(&output.location(), array, recorded.files.count)?;
        self.recorded.push(recorded);
        metadata::write_recorded_array(&node, array, &self.provenance_of(output), true)?;
        let staged = self.sweep(output, node)?;
        self.publish_early(staged)?;
        Ok(stored.written)
    }

    /// Opens the level that [`Self::write_level`] has just added to an image.
    pub fn open_own_level(&mut self, image: &Node, level: usize) -> Result<SharedVoxels<'static>> {
        let selection = Selection::any_level(level);
        let spec = InputSpec { path: Some(image.to_string()), selection, access: self.settings.access() };
        // To a resumed run this level is an input, and the next level's stage must have the same name then.
        let recorded = self.recorded.pop().ok_or_else(damaged)?;
        self.open_recorded(Recorded { known_as: VoxelSpec::Input(spec), ..recorded })
    }

    /// Stores voxels or runs in the work folder, and returns them as a source for a later stage.
    pub fn write_temporary(
        &mut self,
        name: &str,
        content: Content,
        block: Index,
        array: ArraySpec,
    ) -> Result<SharedVoxels<'static>> {
        Ok(self.store_temporary(name, content, block, array)?.voxels)
    }

    fn store_temporary(
        &mut self,
        name: &str,
        content: Content,
        block: Index,
        mut array: ArraySpec,
    ) -> Result<Temporary> {
        if let Content::Voxels(source) = content {
            array.fill = source.fill();
        }
        let writing = Writing::new(content, block, array.clone(), &self.engine)?;
        let work = self.folder()?.path().to_owned();
        let root = keyed_folder(&work, name, &format!("{}.zarr", writing.key(&Value::Null)), &self.engine)?;
        metadata::write_array(&root, &array, false)?;
        let stored = self.run_writing(writing, name, &root, "")?;
        Ok(Temporary { written: stored.written, voxels: self.open_written(&root, &array, stored)? })
    }

    fn run_writing(&self, writing: Writing, name: &str, root: &Node, path: &str) -> Result<StoredArray> {
        writing.run(name, ArrayPlace { root, path, access: &self.settings.access() }, &self.engine)
    }

    fn open_written(&mut self, node: &Node, array: &ArraySpec, stored: StoredArray) -> Result<SharedVoxels<'static>> {
        self.open_recorded(self.record(node.to_string(), array, &stored)?)
    }

    /// Opens a written array, and tells the workers of later stages how to.
    fn open_recorded(&mut self, recorded: Recorded) -> Result<SharedVoxels<'static>> {
        let source = recorded.open(self.engine.task_resources(), self.engine.patience())?;
        allow_rechunking(&source.volume, &self.engine.scratch_folder(), &self.engine.monitor);
        self.recorded.push(recorded);
        self.engine.run_briefing = to_json(&self.recorded);
        Ok(Arc::new(source))
    }

    /// Lists the files of an array that the next stage will read at `location`.
    fn record(&self, location: String, array: &ArraySpec, stored: &StoredArray) -> Result<Recorded> {
        let written = WrittenSpec { location, array: array.clone(), access: self.settings.access() };
        let known_as = VoxelSpec::Written(written.clone());
        Ok(Recorded { known_as, written, files: stored.list_files()? })
    }

    /// Where an output is written until it is complete. What was staged for it under another key is discarded.
    pub(super) fn staging(&mut self, output: &Output, key: &str) -> Result<Node> {
        if self.dry_run.is_some() {
            return self.stand_in_for(output, key);
        }
        let engine = self.engine.detached();
        let is_own = self.request.owns(output)?;
        output.staging(self.folder()?, key, is_own, &engine)
    }

    /// Rids a complete output of the files that killed writers left in it.
    pub(super) fn sweep(&self, output: &Output, node: Node) -> Result<Staged> {
        if let Some(path) = node.local_path().filter(|_| self.may_have_litter) {
            remove_partial_files(&path)?;
        }
        Ok(Staged { output: output.clone(), node })
    }
}

/// An array in the work folder.
struct Temporary {
    voxels: SharedVoxels<'static>,
    written: Written,
}

/// What writing the product did.
pub(crate) struct WrittenImage {
    pub report: ImageReport,
    /// The voxels that had no defined value.
    pub undefined: u64,
}
