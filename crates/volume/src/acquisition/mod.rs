//! The files that a screening microscope writes for a plate.
//!
//! Its images have paths as if it were an OME-Zarr plate: `FOLDER/D/08/0` is a field, and `FOLDER/D/08` is the mosaic
//! of a well. So any command and any worker can open one.

mod patterned;
mod planes;
mod well;
mod yokogawa;

use crate::Selection;
use crate::image::plate::Field;
use crate::image::{Image, check_level};
use crate::store::Node;
use segtools_base::text::join;
use segtools_base::{Result, bail, error};
use segtools_system::shell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

pub use well::Well;

/// What an instrument's files hold. A field is known by its number in the plate's order of fields.
trait Instrument: Send + Sync {
    /// The fields that have images, in each well that has any.
    fn fields(&self) -> BTreeMap<Well, Vec<usize>>;

    /// Opens some of those of a well as the image at a node. Several make a mosaic.
    fn open(&self, node: &Node, well: Well, fields: &[usize], selection: &Selection) -> Result<Image>;

    /// The plate's last well, if the files say.
    fn last_well(&self) -> Option<Well> {
        None
    }

    /// What the user should know about the whole plate.
    fn warnings(&self) -> &[String] {
        &[]
    }
}

/// Reads what lies at a node, if that is of one kind of instrument.
type Reader = fn(&Node) -> Result<Option<Box<dyn Instrument>>>;

const READERS: [Reader; 2] = [patterned::read, yokogawa::read];

/// Those that are in use, so that their records are not read again for each of their fields.
static IN_USE: Mutex<Vec<Weak<Acquisition>>> = Mutex::new(Vec::new());

fn in_use() -> MutexGuard<'static, Vec<Weak<Acquisition>>> {
    let mut list = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    list.retain(|acquisition| acquisition.strong_count() > 0);
    list
}

/// A folder or a pattern that holds a plate. It has at least one field.
pub struct Acquisition {
    location: String,
    instrument: Box<dyn Instrument>,
    fields: BTreeMap<Well, Vec<usize>>,
}

impl Acquisition {
    /// Reads the one at a node, if there is one.
    ///
    /// # Errors
    /// If its records cannot be read, or list no image.
    pub fn at(node: &Node) -> Result<Option<Arc<Self>>> {
        let Some(instrument) = READERS.iter().find_map(|read| read(node).transpose()).transpose()? else {
            return Ok(None);
        };
        let fields = instrument.fields();
        if fields.is_empty() {
            let causes = instrument.warnings().iter().map(|warning| format!("\n{warning}"));
            bail!(Input, "{node} holds none of its plate's images; restore them{}", join(causes, ""));
        }
        let acquisition = Arc::new(Self { location: node.to_string(), instrument, fields });
        in_use().push(Arc::downgrade(&acquisition));
        Ok(Some(acquisition))
    }

    /// The same, unless it is in use already.
    ///
    /// # Errors
    /// As [`Self::at`].
    pub fn shared_at(node: &Node) -> Result<Option<Arc<Self>>> {
        let location = node.to_string();
        let known = in_use().iter().rev().filter_map(Weak::upgrade).find(|known| known.location == location);
        known.map_or_else(|| Self::at(node), |known| Ok(Some(known)))
    }

    /// The images of the plate that is made of it: its fields, or one mosaic for each well.
    pub fn images(&self, is_mosaic: bool) -> Vec<Field> {
        let of_well = |(well, fields): (&Well, &Vec<usize>)| {
            let numbers = if is_mosaic { &[0][..] } else { fields };
            Vec::from_iter(numbers.iter().map(|number| Field { well: well.to_string(), name: number.to_string() }))
        };
        self.fields.iter().flat_map(of_well).collect()
    }

    /// The wells that have images.
    pub fn wells(&self) -> impl Iterator<Item = Well> {
        self.fields.keys().copied()
    }

    /// The plate's bottom right well, which need not have images.
    pub fn last_well(&self) -> Well {
        let further = |a: Well, b: Well| Well { row: a.row.max(b.row), column: a.column.max(b.column) };
        self.wells().chain(self.instrument.last_well()).fold(Well { row: 0, column: 0 }, further)
    }

    /// What the user should know about it as a whole.
    pub fn warnings(&self) -> &[String] {
        self.instrument.warnings()
    }

    fn example(&self) -> String {
        let first =
            self.fields.iter().flat_map(|(well, fields)| fields.first().map(|field| format!("{well}/{field}"))).next();
        shell::quote(&format!("{}/{}", self.location, first.unwrap_or_default()))
    }

    fn open(&self, node: &Node, well: Well, field: Option<usize>, selection: &Selection) -> Result<Image> {
        let missing = || error!(Input, "{node} is not among the plate's images; name one such as {}", self.example());
        let of_well = self.fields.get(&well).filter(|fields| field.is_none_or(|field| fields.contains(&field)));
        let of_well = of_well.ok_or_else(missing)?;
        check_level(node, selection.level, 1)?;
        self.instrument.open(node, well, field.as_ref().map_or(of_well, std::slice::from_ref), selection)
    }
}

/// The well that a node is named as, and the folder or pattern that it would be in.
fn as_well(node: &Node) -> Option<(Well, Node)> {
    let row = node.parent()?;
    let is_row = row.name().bytes().all(|letter| letter.is_ascii_alphabetic());
    Some((Well::parse(&format!("{}{}", row.name(), node.name())).filter(|_| is_row)?, row.parent()?))
}

/// Opens the field or the mosaic at a node, if that lies in an acquisition.
pub(crate) fn open_field(node: &Node, selection: &Selection) -> Result<Option<Image>> {
    let as_field = || Some((as_well(&node.parent()?)?, Some(node.name().parse().ok()?)));
    if let Some(((well, root), field)) = as_field().or_else(|| Some((as_well(node)?, None)))
        && let Some(acquisition) = Acquisition::shared_at(&root)?
    {
        return acquisition.open(node, well, field, selection).map(Some);
    }
    let Some(acquisition) = Acquisition::at(node)? else { return Ok(None) };
    bail!(
        Input,
        "{node} holds a whole plate; make OME-Zarr of it with `segtools convert {} plate.zarr`, or name one field, \
         such as {}",
        shell::quote(&acquisition.location),
        acquisition.example()
    )
}
