//! The options for measuring objects, checked against a volume, and the measuring that follows from them.

use super::image::Template;
use super::object_table::ObjectTable;
use super::properties::{Labels, Offered, Properties};
use super::relatives::Relatives;
use super::{Job, Setup, intensity};
use crate::measurements::groups::Group;
use crate::measurements::{Column, Context};
use crate::object::ExtraProperties;
use crate::options::{RelativeOptions, TableOptions};
use crate::sources::aligned::{Alignment, Intensity};
use crate::sources::resampled::Resampled;
use crate::sources::runs::{RunSource, SharedRuns};
use crate::stages::crops::Cropper;
use crate::stages::measure::{ColumnsSpec, Measured, Subject};
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::{DataType, Index, Space};
use segtools_table::objects::{Extra, ObjectColumns};
use segtools_volume::{Align, Lattice};
use std::sync::Arc;

/// What a command's options ask of a table.
#[derive(Clone, Copy)]
pub(crate) struct Asked<'a> {
    pub table: &'a TableOptions,
    pub relatives: &'a RelativeOptions,
    /// The groups to show, or none for the usual ones.
    pub properties: Option<&'a str>,
    /// Whether the objects are measured on the intensity image's grid, if that is finer.
    pub on_finest_grid: bool,
    /// Whether the intensity image is cut out for each object, and so is of use without a column.
    pub crops_image: bool,
}

impl<'a> Asked<'a> {
    pub fn for_table(table: &'a TableOptions, relatives: &'a RelativeOptions, properties: Option<&'a str>) -> Self {
        Self { table, relatives, properties, on_finest_grid: false, crops_image: false }
    }

    /// Where columns are only tested.
    pub fn for_condition(table: &'a TableOptions, relatives: &'a RelativeOptions) -> Result<Self> {
        let has_condition = table.condition.is_some();
        ensure!(
            has_condition || relatives.count() == 0,
            Usage,
            "--parent and --children give columns to test; pass --where"
        );
        ensure!(
            has_condition || table.percentiles.is_empty(),
            Usage,
            "--percentiles gives columns to test; pass --where"
        );
        Ok(Self::for_table(table, relatives, Some("voxels")))
    }
}

pub(crate) struct Measuring<'a> {
    pub intensity: Option<Intensity<'a>>,
    pub columns: Arc<ObjectColumns>,
    columns_spec: ColumnsSpec,
    extras: Vec<Extra>,
    properties: Properties,
    /// The caller's functions of each object.
    functions: Vec<Arc<dyn ExtraProperties>>,
    /// The grid that the objects are measured on.
    pub space: Space,
    /// How that lies, if it is not their own.
    lattice: Option<Lattice>,
    relatives: Relatives<'a>,
    /// How second volumes are laid over the labels, if there are any.
    align: Option<Align>,
    /// The type of the ids.
    dtype: DataType,
    /// The chunks of any temporary arrays.
    chunks: Index,
}

impl<'a> Measuring<'a> {
    /// For labels that lie as the template says.
    pub fn plan(setup: &mut Setup<'a>, asked: Asked, labels: &Template, dtype: DataType) -> Result<Self> {
        if dtype == DataType::Bool {
            setup.warn("a boolean mask is one object; run label on it first to tell its parts apart");
        }
        let seconds = asked.relatives.count() + usize::from(asked.table.intensity.is_some());
        let alignment = Alignment::new(&labels.placement, asked.table.align.as_deref())?.one_of(seconds.max(1));
        let mut intensity = setup.open_intensity(asked.table, alignment.clone())?;
        let finer = intensity.as_ref().and_then(|image| finer_lattice(image, labels));
        let lattice = finer.clone().filter(|_| asked.on_finest_grid);
        if let Some((image, lattice)) = intensity.as_mut().zip(lattice.as_ref()) {
            if !lattice.has_extent_of(labels.space.shape()) {
                let name = image.overlay.volume().name();
                setup.warn(format!("{name} and the labels cover different regions; only the image's is measured"));
            }
            image.overlay = image.overlay.on(lattice);
        }
        let relatives = Relatives::open(setup, asked.relatives, &alignment, labels, dtype, lattice.clone())?;
        let space = lattice.as_ref().map_or(&labels.space, |lattice| &lattice.space).clone();
        let columns_spec = ColumnsSpec {
            space: space.clone(),
            ids: dtype,
            properties: asked.properties.map(str::to_owned),
            condition: asked.table.condition.clone(),
            channels: intensity.as_ref().map(intensity::describe),
        };
        let suffixes = columns_spec.channels.as_ref().map_or(&[][..], |channels| &channels.suffixes);
        let own = setup.settings.own.clone();
        let offered =
            Offered { groups: Group::all(&space, suffixes, &asked.table.percentiles)?, own: own.measurements };
        let extras = offered.describe(&space);
        let columns = Arc::new(columns_spec.columns(&relatives.describe(), &extras)?);
        let properties = offered.choose(&columns);
        let functions = own.functions;
        if !properties.is_empty() || !functions.is_empty() {
            setup.needs_work_folder();
        }
        let is_cropped = asked.crops_image || !functions.is_empty();
        let is_used = is_cropped || columns.wanted().channels > 0 || properties.uses(Context::Intensity);
        if intensity.take_if(|_| !is_used).is_some() && lattice.is_none() {
            setup.warn("--intensity is not used, since no intensity property is asked for");
        }
        if let Some(image) = &intensity {
            setup.warn_of_cover(image);
            if finer.is_some() && lattice.is_none() {
                setup.warn(format!(
                    "the labels are coarser than {}, so most of its voxels are skipped; to use them all, measure with \
                     --grid finest",
                    image.overlay.volume().name()
                ));
            }
        }
        let align = (intensity.is_some() || asked.relatives.count() > 0).then_some(alignment.align);
        let chunks = labels.chunks;
        let measuring = Self {
            intensity,
            columns,
            columns_spec,
            extras,
            properties,
            functions,
            space,
            lattice,
            relatives,
            align,
            dtype,
            chunks,
        };
        // A name that is taken is refused before the work.
        measuring.columns_with_functions()?;
        Ok(measuring)
    }

    fn columns_with_functions(&self) -> Result<Arc<ObjectColumns>> {
        if self.functions.is_empty() {
            return Ok(self.columns.clone());
        }
        let mut extras = self.extras.clone();
        for function in &self.functions {
            extras.push(Extra::own(Column::headings(function.columns()?)));
        }
        self.columns_spec.columns(&self.relatives.describe(), &extras).map(Arc::new)
    }

    /// The same columns for ids of another type, and for every object.
    pub fn columns_for_ids(&self, ids: DataType) -> Result<ObjectColumns> {
        let spec = ColumnsSpec { ids, condition: None, ..self.columns_spec.clone() };
        spec.columns(&self.relatives.describe(), &self.extras)
    }

    /// Says that measuring is the job's work on the blocks.
    pub fn decides_blocks(&self, setup: &mut Setup) {
        let wanted = self.columns.wanted();
        let properties = [wanted.moments.then_some("shape"), wanted.pairs.then_some("surface")];
        setup.blocks_depend_on("properties", &Vec::from_iter(properties.into_iter().flatten()));
        setup.blocks_depend_on_intensity(self.intensity.as_ref());
        setup.blocks_depend_on("align", &self.align);
        setup.blocks_depend_on("grid", &self.lattice.as_ref().map(|_| "finest"));
        self.relatives.decide_blocks(setup);
    }

    /// The labels on the grid that they are measured on.
    pub fn on_grid(&self, labels: SharedRuns<'a>, engine: &Engine) -> SharedRuns<'a> {
        let Some(lattice) = self.lattice.clone() else { return labels };
        Arc::new(Resampled::new(labels, lattice, engine.task_resources()))
    }

    /// The image's chunks, if that grid is the image's.
    pub fn chunks_of_grid(&self) -> Option<Index> {
        self.lattice.as_ref().and(self.intensity.as_ref()).map(|image| image.overlay.volume().read_unit())
    }

    /// The same, and also if the image lies on the labels voxel for voxel.
    pub fn chunks_of_image(&self) -> Option<Index> {
        let alike = self.intensity.as_ref().filter(|image| image.overlay.aligned.is_same_grid());
        self.chunks_of_grid().or(alike.map(|image| image.overlay.volume().read_unit()))
    }

    /// Runs the measuring stage, over labels on that grid.
    pub fn measure(&self, labels: &dyn RunSource, block_shape: Index, engine: &Engine) -> Result<Measured> {
        let subject = Subject {
            labels,
            dtype: self.dtype,
            wanted: self.columns.wanted(),
            intensity: self.intensity.as_ref().filter(|_| self.columns.wanted().channels > 0),
            companions: &self.relatives.companions(),
        };
        Measured::compute("", subject, block_shape, engine)
    }

    /// Finds the rest of the measured objects' columns. `labels` are on their own grid.
    pub fn complete(&self, measured: Measured, labels: &SharedRuns<'a>, job: &mut Job) -> Result<ObjectTable<'_>> {
        let relations = self.relatives.relate(labels, &measured, job)?;
        let runs = self.on_grid(labels.clone(), &job.engine);
        let on_grid = Labels { runs: runs.clone(), dtype: self.dtype, chunks: self.chunks };
        let values = self.properties.take(on_grid, self.intensity.as_ref(), job)?;
        let columns = self.columns.clone();
        let mut table = ObjectTable { columns, columns_spec: &self.columns_spec, measured, relations, values };
        if !self.functions.is_empty() {
            let cropper = self.cropper(&*runs, &table, [0; 3]);
            table.apply(&self.functions, cropper, &job.engine)?;
            table.columns = self.columns_with_functions()?;
        }
        Ok(table)
    }

    /// What cuts out a table's objects, from labels on the grid that they were measured on.
    pub fn cropper<'b>(&'b self, labels: &'b dyn RunSource, table: &ObjectTable, margin: Index) -> Cropper<'b> {
        Cropper { labels, dtype: self.dtype, intensity: self.intensity.as_ref(), margin, grid: table.measured.grid() }
    }
}

/// An image's own grid, if it is finer than the labels'.
fn finer_lattice(image: &Intensity, labels: &Template) -> Option<Lattice> {
    let lattice = image.overlay.aligned.own_lattice(&labels.space, labels.placement.is_cropped());
    lattice.is_finer(labels.space.shape()).then_some(lattice)
}
