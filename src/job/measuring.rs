//! The options for measuring objects, checked against a volume, and the measuring that follows from them.

use super::image::Template;
use super::relatives::Relatives;
use super::table::Batches;
use super::{Job, Setup, intensity};
use crate::options::{RelativeOptions, TableOptions};
use crate::sources::aligned::{Alignment, Intensity};
use crate::sources::resampled::Resampled;
use crate::sources::runs::{RunSource, SharedRuns};
use crate::stages::measure::{ColumnsSpec, Measured, Objects, Subject};
use crate::stages::relatives::Relation;
use segtools_base::Result;
use segtools_blockwise::{Engine, Records};
use segtools_grid::{DataType, Index, Space};
use segtools_kernels::measure::Totals;
use segtools_table::Table;
use segtools_table::objects::{ObjectColumns, ObjectKey, Related};
use segtools_table::write::Format;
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
}

pub(crate) struct Measuring<'a> {
    pub intensity: Option<Intensity<'a>>,
    pub columns: ObjectColumns,
    columns_spec: ColumnsSpec,
    /// The grid that the objects are measured on.
    pub space: Space,
    /// How that lies, if it is not their own.
    lattice: Option<Lattice>,
    relatives: Relatives<'a>,
    /// How second volumes are laid over the labels, if there are any.
    align: Option<Align>,
    /// The type of the ids.
    dtype: DataType,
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
        let columns = columns_spec.columns(&relatives.describe())?;
        if intensity.take_if(|_| columns.wanted().channels == 0).is_some() && lattice.is_none() {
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
        Ok(Self { intensity, columns, columns_spec, space, lattice, relatives, align, dtype })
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

    /// Runs the measuring stage, over labels on that grid.
    pub fn measure(&self, labels: &dyn RunSource, block_shape: Index, engine: &Engine) -> Result<Measured> {
        let subject = Subject {
            labels,
            dtype: self.dtype,
            wanted: self.columns.wanted(),
            intensity: self.intensity.as_ref(),
            companions: &self.relatives.companions(),
        };
        Measured::compute("", subject, block_shape, engine)
    }

    /// Finds the measured objects' parents and children. `labels` are on their own grid.
    pub fn relate(&self, measured: Measured, labels: &SharedRuns<'a>, job: &mut Job) -> Result<ObjectTable<'_>> {
        let relations = self.relatives.relate(labels, &measured, job)?;
        Ok(ObjectTable { columns: &self.columns, columns_spec: &self.columns_spec, measured, relations })
    }
}

/// An image's own grid, if it is finer than the labels'.
fn finer_lattice(image: &Intensity, labels: &Template) -> Option<Lattice> {
    let lattice = image.overlay.aligned.own_lattice(&labels.space, labels.placement.is_cropped());
    lattice.is_finer(labels.space.shape()).then_some(lattice)
}

/// Measured objects, as rows.
pub(crate) struct ObjectTable<'a> {
    columns: &'a ObjectColumns,
    columns_spec: &'a ColumnsSpec,
    pub measured: Measured,
    relations: Vec<Relation>,
}

/// Some objects that follow one another.
pub(crate) struct RelatedObjects<'a> {
    objects: Objects<'a>,
    relations: &'a [Relation],
}

impl RelatedObjects<'_> {
    /// Visits each, with what it has of each relative.
    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(ObjectKey, &Totals, &[Related]) -> Result<()>) -> Result<()> {
        let mut lookups = Vec::from_iter(self.relations.iter().map(Relation::lookup));
        let mut related = vec![Related::default(); lookups.len()];
        self.objects.for_each(|key, totals| {
            for (related, lookup) in related.iter_mut().zip(&mut lookups) {
                *related = lookup.get(key)?;
            }
            visit(key, totals, &related)
        })
    }
}

impl ObjectTable<'_> {
    /// As [`Measured::reduce`].
    pub fn reduce<T: Send>(
        &self,
        engine: &Engine,
        bytes_per_object: u64,
        map: impl Fn(RelatedObjects) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let relations = &self.relations;
        let tables = Vec::from_iter(relations.iter().flat_map(|relation| [&relation.kin, &relation.sizes]));
        self.measured.reduce(
            engine,
            &tables,
            bytes_per_object,
            |objects| map(RelatedObjects { objects, relations }),
            consume,
        )
    }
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
        let to_rows = |batch: RelatedObjects| {
            let mut rows = self.columns.rows();
            rows.reserve(batch.objects.most());
            batch.for_each(|key, totals, related| {
                rows.add(key, totals, related);
                Ok(())
            })?;
            prepare(rows.finish())
        };
        self.reduce(engine, self.empty().bytes_per_row(), to_rows, consume)
    }

    fn encode_on_workers(&self, format: Format, engine: &Engine) -> Result<Option<Records>> {
        // What objects have of their relatives is in files that only this process can read.
        if self.relations.is_empty() {
            self.measured.rows_by_workers(self.columns_spec, format, engine)
        } else {
            Ok(None)
        }
    }
}
