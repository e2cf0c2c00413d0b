//! The tables of pairs: overlaps and contacts. `docs/relating.md` defines their columns.

use crate::Table;
use crate::column::Kind;
use crate::condition::{Condition, Heading};
use segtools_base::Result;
use segtools_grid::{DataType, Frame, Space};
use segtools_kernels::foreground::bits_of;
use segtools_kernels::pairs::{ContactTotals, ContactsWanted};

/// Names a pair. Keys sort as the table's rows do.
#[derive(Clone, Copy, Debug)]
pub struct PairKey {
    /// The time point and channel.
    pub frame: Frame,
    /// The ids, in the form that sorts.
    pub keys: [u64; 2],
}

/// What two objects have in common.
#[derive(Clone, Copy, Debug)]
pub struct Overlap {
    /// The voxels that they share.
    pub voxels: u64,
    /// The voxels of each.
    pub sizes: [u64; 2],
}

impl Overlap {
    /// The part of one of the two that is shared.
    #[inline]
    pub fn fraction(&self, side: usize) -> f64 {
        self.voxels as f64 / self.sizes[side] as f64
    }

    /// The intersection over the union.
    #[inline]
    pub fn iou(&self) -> f64 {
        self.voxels as f64 / (self.sizes[0] + self.sizes[1] - self.voxels) as f64
    }
}

/// What any table of pairs is to hold.
#[derive(Clone, Copy, Debug)]
pub struct PairRequest<'a> {
    /// The axes of the grid that the pairs are found on.
    pub space: &'a Space,
    /// The types of the two ids.
    pub ids: [DataType; 2],
    /// The text of `--where`.
    pub condition: Option<&'a str>,
}

/// Gives the bits of a pair's value.
type Formula<S> = Box<dyn Fn(&PairKey, &S) -> u64 + Send + Sync>;

/// Turns pairs, of which `S` is known, into rows.
pub struct PairColumns<S> {
    headings: Vec<Heading>,
    formulas: Vec<Formula<S>>,
    condition: Option<Condition>,
    empty: Table,
}

impl PairColumns<Overlap> {
    /// The columns of `overlap`.
    ///
    /// # Errors
    /// If the condition is malformed.
    pub fn of_overlaps(request: PairRequest) -> Result<Self> {
        let mut columns = Self::identifying(request);
        let rank = request.space.ndim() as i32;
        let voxel: f64 = request.space.voxel_size().iter().product();
        columns.add(Heading::exact("voxels", Kind::Int), |_, overlap| overlap.voxels);
        columns.float(if rank == 3 { "volume" } else { "area" }, rank, move |overlap| overlap.voxels as f64 * voxel);
        columns.float("fraction_a", 0, |overlap| overlap.fraction(0));
        columns.float("fraction_b", 0, |overlap| overlap.fraction(1));
        columns.float("iou", 0, Overlap::iou);
        columns.finish(request)
    }
}

impl PairColumns<ContactTotals> {
    /// The columns of `contacts`. `suffixes` are what each wanted channel adds to its column's name.
    ///
    /// # Errors
    /// If the condition is malformed.
    pub fn of_contacts(request: PairRequest, wanted: ContactsWanted, suffixes: &[String]) -> Result<Self> {
        let mut columns = Self::identifying(request);
        let space = request.space;
        let power = space.ndim() as i32 - 1;
        let [depth, height, width] = space.voxel_size();
        let areas = [height * width, depth * width, depth * height];
        let name = if space.ndim() == 3 { "contact_area" } else { "contact_length" };
        columns.float(name, power, move |contact| contact.shared.area(areas));
        for (place, axis) in space.spatial() {
            let origin = space.origin()[place];
            let step = space.steps()[place];
            columns.float(&format!("centroid_{}", axis.name), 1, move |contact| {
                let [first, second] = contact.exposed();
                let faces = if contact.shared.counts == [0; 3] { &first.and(second) } else { &contact.shared };
                origin + step * faces.centre(place, areas)
            });
        }
        for (channel, suffix) in suffixes.iter().enumerate() {
            columns.float(&format!("intensity_mean{suffix}"), 0, move |contact| contact.intensity_mean(channel));
        }
        if wanted.nearness {
            columns.float("distance", 1, ContactTotals::distance);
            columns.float("area_a", power, move |contact| contact.exposed()[0].area(areas));
            columns.float("area_b", power, move |contact| contact.exposed()[1].area(areas));
        }
        columns.finish(request)
    }
}

impl<S> PairColumns<S> {
    /// The columns that say which pair a row is.
    fn identifying(PairRequest { space, ids, .. }: PairRequest) -> Self {
        let mut columns =
            Self { headings: Vec::new(), formulas: Vec::new(), condition: None, empty: Table::empty([], space) };
        for (side, name) in ["label_a", "label_b"].into_iter().enumerate() {
            let dtype = ids[side];
            let id = move |pair: &PairKey, _: &S| dtype.integer(bits_of(dtype, pair.keys[side])) as u64;
            columns.add(Heading::exact(name, Kind::of_integers(dtype)), id);
        }
        for (slot, name) in ["t", "c"].into_iter().enumerate().filter(|&(slot, _)| space.frames()[slot] > 1) {
            columns.add(Heading::exact(name, Kind::Int), move |pair, _| pair.frame[slot]);
        }
        columns
    }

    fn add(&mut self, heading: Heading, formula: impl Fn(&PairKey, &S) -> u64 + Send + Sync + 'static) {
        self.headings.push(heading);
        self.formulas.push(Box::new(formula));
    }

    fn float(&mut self, name: &str, power: i32, formula: impl Fn(&S) -> f64 + Send + Sync + 'static) {
        self.add(Heading::float(name, power), move |_, known| formula(known).to_bits());
    }

    fn finish(self, PairRequest { space, condition, .. }: PairRequest) -> Result<Self> {
        let condition = condition.map(|text| Condition::parse(text, &self.headings, space.unit())).transpose()?;
        Ok(Self { condition, empty: Table::empty(&self.headings, space), ..self })
    }

    /// The table without rows.
    pub fn empty(&self) -> Table {
        self.empty.clone()
    }

    /// Starts a batch of at most so many rows.
    pub fn rows(&self, most: usize) -> PairRows<'_, S> {
        PairRows { columns: self, bits: self.headings.iter().map(|_| Vec::with_capacity(most)).collect() }
    }
}

/// A batch of rows while it is built.
pub struct PairRows<'a, S> {
    columns: &'a PairColumns<S>,
    /// The bits of each column's values.
    bits: Vec<Vec<u64>>,
}

impl<S> PairRows<'_, S> {
    /// Adds a pair's row, if it meets the condition.
    #[inline]
    pub fn add(&mut self, pair: PairKey, known: &S) {
        let PairColumns { headings, formulas, condition, .. } = self.columns;
        let cell = |place: usize| headings[place].kind.cell(formulas[place](&pair, known));
        if condition.as_ref().is_none_or(|condition| condition.holds(&cell)) {
            self.bits.iter_mut().zip(formulas).for_each(|(column, formula)| column.push(formula(&pair, known)));
        }
    }

    /// The rows that were added.
    pub fn finish(self) -> Table {
        self.columns.empty.with_bits(self.bits)
    }
}
