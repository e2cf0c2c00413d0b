//! Which objects are kept.

use crate::job::id_lists::IdList;
use crate::job::object_table::{ObjectTable, TableObjects};
use crate::options::SizeRange;
use crate::stages::reduce::{Scratch, Sorter};
use segtools_base::Result;
use segtools_blockwise::{Engine, Monitor};
use segtools_table::objects::{ObjectColumns, ObjectKey};

/// Beside those of the table's condition.
pub(super) struct Tests {
    pub sizes: SizeRange,
    pub keep: Option<IdList>,
    pub drop: Option<IdList>,
    /// How many of each frame's objects that pass the others are kept.
    pub largest: Option<u64>,
}

pub(super) struct Choice {
    /// Each kept object's id in the form that sorts, its time point and its channel.
    pub objects: Sorter<3>,
    pub kept: u64,
    pub dropped: u64,
}

impl Choice {
    fn keep(&mut self, ObjectKey { frame: [t, c], key }: ObjectKey) -> Result<()> {
        self.kept += 1;
        self.objects.push([key, t, c])
    }
}

/// What became of a batch of objects.
#[derive(Default)]
struct Verdicts {
    passed: Vec<Passed>,
    dropped: u64,
}

struct Passed {
    object: ObjectKey,
    voxels: u64,
}

impl Tests {
    pub fn apply(&self, table: &ObjectTable, engine: &Engine) -> Result<Choice> {
        let mut choice = Choice { objects: Sorter::new(Scratch::of(engine)), kept: 0, dropped: 0 };
        let mut by_size = Sorter::new(Scratch::of(engine));
        let gather = |verdicts: Verdicts| {
            choice.dropped += verdicts.dropped;
            verdicts.passed.into_iter().try_for_each(|Passed { object, voxels }| match self.largest {
                // Large objects sort first, and of equal ones the smallest id.
                Some(_) => by_size.push([object.frame[0], object.frame[1], u64::MAX - voxels, object.key]),
                None => choice.keep(object),
            })
        };
        table.reduce(engine, 2 * size_of::<Passed>() as u64, |objects| self.judge(objects, &table.columns), gather)?;

        let mut frame = None;
        let mut rank = 0;
        by_size.for_each(|[t, c, _, key]| {
            rank = if frame.replace([t, c]) == Some([t, c]) { rank + 1 } else { 1 };
            if Some(rank) <= self.largest {
                return choice.keep(ObjectKey { frame: [t, c], key });
            }
            choice.dropped += 1;
            Ok(())
        })?;
        Ok(choice)
    }

    fn judge(&self, objects: TableObjects, columns: &ObjectColumns) -> Result<Verdicts> {
        let mut keep = self.keep.as_ref().map(IdList::lookup);
        let mut drop = self.drop.as_ref().map(IdList::lookup);
        let mut verdicts = Verdicts::default();
        objects.for_each(|object, totals, attached| {
            // Both lists are always looked at, to learn which of their ids the volume has.
            let is_kept = keep.as_mut().map_or(Ok(true), |list| list.contains(object))?;
            let is_dropped = drop.as_mut().map_or(Ok(false), |list| list.contains(object))?;
            if is_kept && !is_dropped && self.sizes.contains(totals.voxels) && columns.admits(object, totals, attached)
            {
                verdicts.passed.push(Passed { object, voxels: totals.voxels });
            } else {
                verdicts.dropped += 1;
            }
            Ok(())
        })?;
        Ok(verdicts)
    }

    pub fn warn_of_absent_ids(&self, monitor: &Monitor) -> Result<()> {
        for (list, which) in [(&self.keep, "to keep"), (&self.drop, "to drop")] {
            list.as_ref().map_or(Ok(()), |list| list.warn_of_absent(which, monitor))?;
        }
        Ok(())
    }
}
