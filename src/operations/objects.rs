//! One object at a time, for Rust and Python. It is no command, since a shell has no use for arrays.

use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::command::{Destination, Operand, Product, Signature};
use crate::job::measuring::{Asked, Measuring};
use crate::job::report::{OperationReport, Report};
use crate::job::{Job, Operation, Setup, Stages};
use crate::object::Object;
use crate::options::{
    GivenIds, IdFile, RelativeOptions, RunOptions, SelectOptions, Setting, TableOptions, WorkOptions,
    whole_voxels_within,
};
use crate::sources::runs::SharedRuns;
use segtools_base::text::plural;
use segtools_base::{Error, Result};
use segtools_macros::options;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread::JoinHandle;

/// Hands over one object at a time, with its box of the labels and of an intensity image.
///
/// The boxes are found in a first pass. Then the chunks are read in the order in which they are stored, and an object
/// comes as soon as its last chunk has. So small objects take one more read of each chunk, however many they are.
///
/// ```
/// let labels = ndarray::array![[1_u8, 1, 0], [1, 0, 7]];
/// let image = ndarray::array![[2_u16, 4, 9], [6, 9, 5]];
/// for object in segtools::Objects::new().intensity(image).condition("voxels > 1").iter(labels) {
///     let object = object?;
///     assert_eq!((object.label, &object.slice[..]), (1, &[0..2, 0..2][..]));
///     assert_eq!(object.image_intensity().unwrap().sum(), 12.0);
/// }
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Objects)]
pub struct ObjectsOptions {
    /// Only the objects with these ids: a list, or a table with a `label` column.
    #[arg(long, value_name = "FILE|IDS")]
    ids: Option<IdFile>,
    /// Widen each box by this much, as far as the volume reaches: in voxels (`2`) or physical (`30nm`).
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    margin: Option<Setting>,
    #[arg(skip)]
    #[no_setter]
    id_list: Option<GivenIds>,
    #[command(flatten)]
    measuring: TableOptions,
    #[command(flatten)]
    relatives: RelativeOptions,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    work: WorkOptions,
    #[command(flatten)]
    #[serde(skip)]
    run: RunOptions,
}

impl Builder<'_, ObjectsOptions> {
    /// Takes only these ids, beside any in the `ids` file.
    #[must_use]
    pub fn id_list(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.id_list = Some(GivenIds::of(ids));
        self
    }

    /// Calls `visit` with each object. The first error ends the loop, and comes back as it is.
    ///
    /// # Errors
    /// If an option does not suit the input, an input cannot be read, an object's box does not fit in `memory`, or the
    /// observer cancels it; and whatever `visit` returns.
    pub fn for_each<'i, E: From<Error>>(
        &self,
        labels: impl Into<Input<'i>>,
        visit: impl FnMut(Object) -> Result<(), E>,
    ) -> Result<(), E> {
        builder::visiting(visit, |visit| {
            builder::report(self, Operands::new([labels.into()], Destination::Objects(visit))).map(drop)
        })
    }

    /// The objects as an iterator, which ends after an error of [`Self::for_each`]. They are read by a thread of its
    /// own, for which any arrays in memory are copied.
    pub fn iter<'i>(&self, labels: impl Into<Input<'i>>) -> ObjectIter {
        let builder = Builder { options: self.options.clone(), arrays: self.arrays.owned() };
        let labels = labels.into().into_owned();
        let (sender, receiver) = mpsc::sync_channel(0);
        let read = move || builder.for_each(labels, |object| sender.send(object).map_err(|_| Error::interrupted()));
        ObjectIter { objects: Some(receiver), reader: Some(std::thread::spawn(read)) }
    }
}

/// What `iter` of [`Objects`] returns.
#[derive(Debug)]
pub struct ObjectIter {
    objects: Option<Receiver<Object>>,
    reader: Option<JoinHandle<Result<()>>>,
}

impl Iterator for ObjectIter {
    type Item = Result<Object>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Ok(object) = self.objects.as_ref()?.recv() {
            return Some(Ok(object));
        }
        let ended = self.reader.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        ended.err().map(Err)
    }
}

impl Drop for ObjectIter {
    /// The reader stops at its next object, and deletes its temporary folder.
    fn drop(&mut self) {
        self.objects = None;
        drop(self.reader.take().map(JoinHandle::join));
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ObjectsReport {
    objects: u64,
}

impl Report for ObjectsReport {
    fn summary(&self) -> String {
        plural(self.objects, "object")
    }
}

impl OperationReport for ObjectsReport {
    const COUNTS: &[&str] = &["objects"];
}

impl Operation for ObjectsOptions {
    const SIGNATURE: Signature = Signature {
        name: "objects",
        about: "Yield one object at a time, with its box of the labels and of an image, in the order of storage",
        examples: &["nuclei.zarr --intensity cells.zarr --where 'voxels > 100' --margin 2"],
        inputs: &[Operand::LABELS],
        product: Product::Report,
    };

    type Report = ObjectsReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ObjectsReport>> {
        let input = setup.open_labels()?;
        let margin =
            whole_voxels_within("--margin", self.margin.as_ref().map_or("0", |margin| &margin.0), input.space())?;
        let asked = Asked { crops_image: true, ..Asked::for_condition(&self.measuring, &self.relatives)? };
        let measuring = Measuring::plan(setup, asked, &input.template, input.dtype())?;
        measuring.decides_blocks(setup);
        let ids = setup.read_ids(self.ids.as_ref(), self.id_list.as_ref(), &input)?;
        setup.needs_work_folder();
        Ok(Box::new(move |job| {
            let labels: SharedRuns = Arc::new(input.labels());
            let measure = |block, job: &mut Job| measuring.measure(&*labels, block, &job.engine);
            let measured = job.in_blocks(&*labels, measuring.chunks_of_image(), measure)?.result;
            let table = measuring.complete(measured, &labels, job)?;
            let cropper = measuring.cropper(&*labels, &table, margin);
            let objects = job.pass_objects(&table, cropper, ids.as_ref())?;
            ids.map_or(Ok(()), |ids| ids.warn_of_absent("that were asked for", &job.engine.monitor))?;
            Ok(ObjectsReport { objects })
        }))
    }
}
