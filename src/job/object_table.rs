//! Measured objects as rows, with what they have of their relatives and of further measurements.

use super::id_lists::IdList;
use super::table::Batches;
use crate::object::{ExtraProperties, Object};
use crate::stages::crops::Cropper;
use crate::stages::measure::{ColumnsSpec, Measured, Objects};
use crate::stages::properties::values;
use crate::stages::reduce::{BytesWriter, ObjectBytes};
use crate::stages::relatives::Relation;
use segtools_base::Result;
use segtools_blockwise::{Engine, Records};
use segtools_grid::Region;
use segtools_kernels::measure::Totals;
use segtools_table::Table;
use segtools_table::objects::{Attached, ObjectColumns, ObjectKey, Related};
use segtools_table::write::Format;
use std::sync::Arc;

pub(crate) struct ObjectTable<'a> {
    pub columns: Arc<ObjectColumns>,
    pub(super) columns_spec: &'a ColumnsSpec,
    pub measured: Measured,
    pub(super) relations: Vec<Relation>,
    /// Each has some of the objects' extra values.
    pub(super) values: Vec<ObjectBytes>,
}

/// Some objects that follow one another.
pub(crate) struct TableObjects<'a> {
    objects: Objects<'a>,
    table: &'a ObjectTable<'a>,
}

impl TableObjects<'_> {
    /// Visits each, with what is attached to it.
    #[inline]
    pub fn for_each(self, mut visit: impl FnMut(ObjectKey, &Totals, &Attached) -> Result<()>) -> Result<()> {
        let mut of_relatives = Vec::from_iter(self.table.relations.iter().map(Relation::lookup));
        let mut of_values = Vec::from_iter(self.table.values.iter().map(ObjectBytes::lookup));
        let slots = if of_values.is_empty() { 0 } else { self.table.columns.slots() };
        let mut attached =
            Attached { related: vec![Related::default(); of_relatives.len()], extra: vec![f64::NAN; slots] };
        self.objects.for_each(|key, totals| {
            for (related, lookup) in attached.related.iter_mut().zip(&mut of_relatives) {
                *related = lookup.get(key)?;
            }
            for lookup in &mut of_values {
                values::decode(lookup.get(key)?, &mut attached.extra)?;
            }
            visit(key, totals, &attached)
        })
    }

    /// The rows of those that `rename` keeps, under the keys that it gives.
    #[inline]
    pub fn into_rows(
        self,
        columns: &ObjectColumns,
        mut rename: impl FnMut(ObjectKey) -> Result<Option<ObjectKey>>,
    ) -> Result<Table> {
        let mut rows = columns.rows();
        rows.reserve(self.objects.most());
        self.for_each(|key, totals, attached| {
            if let Some(key) = rename(key)? {
                rows.add(key, totals, attached);
            }
            Ok(())
        })?;
        Ok(rows.finish())
    }
}

/// An object's id in the form that sorts, and its box.
struct Boxed {
    key: u64,
    region: Region,
}

impl ObjectTable<'_> {
    /// As [`Measured::reduce`].
    pub fn reduce<T: Send>(
        &self,
        engine: &Engine,
        bytes_per_object: u64,
        map: impl Fn(TableObjects) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let of_relatives = self.relations.iter().flat_map(|relation| [&relation.kin, &relation.sizes]);
        let tables = Vec::from_iter(of_relatives.chain(self.values.iter().map(|values| &values.index)));
        let map = |objects: Objects| map(TableObjects { objects, table: self });
        self.measured.reduce(engine, &tables, bytes_per_object, map, consume)
    }

    /// Hands over the objects that meet the condition, and are among any `ids`. Returns their number.
    pub fn crop(
        &self,
        cropper: Cropper,
        ids: Option<&IdList>,
        engine: &Engine,
        visit: &mut dyn FnMut(ObjectKey, Object) -> Result<()>,
    ) -> Result<u64> {
        let boxes_of = |objects: TableObjects| {
            let mut listed = ids.map(IdList::lookup);
            let mut boxes = Vec::new();
            objects.for_each(|key, totals, attached| {
                let is_listed = listed.as_mut().map_or(Ok(true), |listed| listed.contains(key))?;
                if is_listed && self.columns.admits(key, totals, attached) {
                    boxes.push(Boxed {
                        key: key.key,
                        region: Region { frame: key.frame, start: totals.min, end: totals.max },
                    });
                }
                Ok(())
            })?;
            Ok(boxes)
        };
        let mut crops = cropper.begin(engine)?;
        let add = |boxes: Vec<Boxed>| boxes.iter().try_for_each(|Boxed { key, region }| crops.add(*key, region));
        self.reduce(engine, 2 * size_of::<Boxed>() as u64, boxes_of, add)?;
        crops.for_each(visit)
    }

    /// Calls functions with each object. Their values follow all the others.
    pub(super) fn apply(
        &mut self,
        functions: &[Arc<dyn ExtraProperties>],
        cropper: Cropper,
        engine: &Engine,
    ) -> Result<()> {
        let mut writer = BytesWriter::new(cropper.grid.frames, None, engine)?;
        let first_slot = self.columns.slots();
        let mut encoded = Vec::new();
        self.crop(cropper, None, engine, &mut |key, object| {
            let found = functions.iter().map(|function| function.values(&object)).collect::<Result<Vec<_>>>()?;
            encoded.clear();
            values::encode(first_slot, &found.concat(), &mut encoded);
            writer.push(key, &encoded)
        })?;
        self.values.push(writer.finish()?);
        Ok(())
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
        let to_rows = |objects: TableObjects| prepare(objects.into_rows(&self.columns, |key| Ok(Some(key)))?);
        self.reduce(engine, self.empty().bytes_per_row(), to_rows, consume)
    }

    fn encode_on_workers(&self, format: Format, engine: &Engine) -> Result<Option<Records>> {
        // What is attached to objects is in files that only this process can read.
        if self.relations.is_empty() && self.values.is_empty() {
            self.measured.rows_by_workers(self.columns_spec, format, engine)
        } else {
            Ok(None)
        }
    }
}
