//! The table of the objects that are kept, under their new ids.

use crate::job::object_table::{ObjectTable, TableObjects};
use crate::job::table::Batches;
use crate::sources::id_map::IdMap;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::key;
use segtools_table::Table;
use segtools_table::objects::{ObjectColumns, ObjectKey};

/// Objects are looked up in ascending order, so few pages of the map are needed.
const PAGES: usize = 8;

pub(super) struct KeptRows<'a> {
    /// Of all the input's objects. New ids keep their order.
    pub table: &'a ObjectTable<'a>,
    pub map: &'a IdMap,
    /// The type of the new ids, and the columns for it.
    pub dtype: DataType,
    pub columns: ObjectColumns,
}

impl Batches for KeptRows<'_> {
    fn empty(&self) -> Table {
        self.columns.empty()
    }

    fn for_each<T: Send>(
        &self,
        engine: &Engine,
        prepare: impl Fn(Table) -> Result<T> + Sync,
        consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let to_rows = |objects: TableObjects| {
            let mut map = self.map.finder(PAGES);
            let rename = |ObjectKey { frame, key: old }| {
                let row = map.find_row(&[old, frame[0], frame[1]])?;
                Ok(row.map(|[.., bits]| ObjectKey { frame, key: key(self.dtype, bits) }))
            };
            prepare(objects.into_rows(&self.columns, rename)?)
        };
        self.table.reduce(engine, self.empty().bytes_per_row(), to_rows, consume)
    }
}
