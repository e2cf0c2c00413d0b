//! The sums that a segmentation's scores follow from. The first volume is the result, and the second the truth.

use super::{Listing, Lookout, Overlaps, Pairs, Voxels, overlap_of};
use crate::sources::pairing::Side;
use crate::stages::reduce::{ObjectNumbers, Scratch};
use rustc_hash::FxHashMap;
use segtools_base::Result;
use segtools_blockwise::Engine;
use segtools_grid::DataType;
use segtools_kernels::foreground::key;
use segtools_kernels::matching::largest_matching;
use segtools_table::objects::ObjectKey;
use segtools_table::pairs::PairKey;

/// How many of the worst objects are kept.
pub(crate) const WORST: usize = 5;
/// What a possible match takes until the matching is done: its edge, its ends' numbers, and their search.
const BYTES_PER_RIVAL: u64 = 192;

/// What the blocks must list.
pub(crate) fn lookout(dtypes: [DataType; 2]) -> Lookout {
    let listings = Side::BOTH.into_iter().flat_map(|side| [Listing::Pairs(side), Listing::Sizes(side)]).collect();
    Lookout { dtypes, listings, with_background: true }
}

/// One volume's objects, and how the other divides them. The truth's background divides nothing.
#[derive(Default)]
pub(crate) struct Division {
    pub objects: u64,
    /// Their voxels.
    pub voxels: u64,
    /// The entropy of their parts in bits, times their voxels.
    pub entropy: f64,
    /// The pairs of voxels that are in one of them. The result's background is one too.
    pub voxel_pairs: u128,
    /// Those that add most to the entropy.
    pub worst: Vec<Divided>,
}

#[derive(Clone, Copy)]
pub(crate) struct Divided {
    pub object: ObjectKey,
    /// How many of the other volume's ids it has.
    pub parts: u64,
    pub entropy: f64,
}

#[derive(Default)]
pub(crate) struct Agreement {
    pub result: Division,
    pub truth: Division,
    /// The voxels that are foreground in both.
    pub shared_voxels: u64,
    /// The pairs of voxels that both have in one object.
    pub shared_voxel_pairs: u128,
    pub matched: u64,
}

/// A pair, with the object by which it is sorted first, and the size of that or of both.
struct SizedPair<const N: usize> {
    pair: PairKey,
    voxels: u64,
    sizes: [Voxels; N],
}

fn pairs_among(voxels: u64) -> u128 {
    u128::from(voxels) * u128::from(voxels.saturating_sub(1)) / 2
}

impl Agreement {
    /// Objects are matched where their intersection over union is over `min_iou`.
    pub fn of(overlaps: &Overlaps, min_iou: f64, engine: &Engine) -> Result<Self> {
        let sizes = overlaps.both_sizes(engine)?;
        let scratch = overlaps.scratch(&sizes.each_ref(), engine);
        let scorer = Scorer { overlaps, scratch: &scratch };
        let backgrounds = overlaps.lookout.dtypes.map(|dtype| key(dtype, 0));
        let mut agreement = Self::default();
        let mut matcher = Matcher::new(min_iou, &scratch);
        agreement.result = scorer.divide(Side::First, sizes.each_ref(), |sized| {
            let [is_in_result, is_in_truth] = [0, 1].map(|side| sized.pair.keys[side] != backgrounds[side]);
            agreement.shared_voxel_pairs += if is_in_truth { pairs_among(sized.voxels) } else { 0 };
            if !(is_in_result && is_in_truth) {
                return Ok(());
            }
            agreement.shared_voxels += sized.voxels;
            matcher.consider(sized)
        })?;
        agreement.matched = matcher.finish();
        agreement.truth = scorer.divide(Side::Second, [&sizes[1]], |_| Ok(()))?;
        Ok(agreement)
    }
}

struct Scorer<'a> {
    overlaps: &'a Overlaps,
    scratch: &'a Scratch,
}

impl Scorer<'_> {
    /// Goes through one side's objects, and shows `also` each pair. Floats are added in the order of the ids, so that
    /// the blocks change no bit of them.
    fn divide<const N: usize>(
        &self,
        side: Side,
        sizes: [&ObjectNumbers; N],
        mut also: impl FnMut(&SizedPair<N>) -> Result<()>,
    ) -> Result<Division> {
        let [background, other_background] = side.leading(self.overlaps.lookout.dtypes).map(|dtype| key(dtype, 0));
        let mut division = Division::default();
        let mut current: Option<Divided> = None;
        self.for_each_pair(side, sizes, |sized| {
            also(&sized)?;
            let SizedPair { pair: PairKey { frame, keys: [key, other] }, voxels, sizes } = sized;
            let size = sizes[0];
            // Only the voxels in the truth's objects are scored.
            let (scored, is_scored) = match side {
                Side::First => (size.covered, other != other_background),
                Side::Second => (size.all, key != background),
            };
            let object = ObjectKey { frame, key };
            if let Some(ended) = current.take_if(|divided| divided.object != object) {
                division.add(ended);
            }
            let divided = current.get_or_insert_with(|| {
                division.objects += u64::from(key != background);
                division.voxels += if key != background { size.all } else { 0 };
                division.voxel_pairs += if side == Side::First || is_scored { pairs_among(scored) } else { 0 };
                Divided { object, parts: 0, entropy: 0.0 }
            });
            if is_scored {
                divided.parts += 1;
                divided.entropy += voxels as f64 * libm::log2(scored as f64 / voxels as f64);
            }
            Ok(())
        })?;
        current.into_iter().for_each(|ended| division.add(ended));
        Ok(division)
    }

    fn for_each_pair<const N: usize>(
        &self,
        by: Side,
        tables: [&ObjectNumbers; N],
        mut visit: impl FnMut(SizedPair<N>) -> Result<()>,
    ) -> Result<()> {
        let gather = |pairs: Pairs| {
            let mut gathered = Vec::with_capacity(pairs.most());
            pairs.for_each_sized(tables, |pair, voxels, sizes| {
                gathered.push(SizedPair { pair, voxels, sizes });
                Ok(())
            })?;
            Ok(gathered)
        };
        let visit_all = |pairs: Vec<_>| pairs.into_iter().try_for_each(&mut visit);
        self.overlaps.reduce(by, self.scratch, size_of::<SizedPair<N>>() as u64, gather, visit_all)
    }
}

impl Division {
    fn add(&mut self, divided: Divided) {
        self.entropy += divided.entropy;
        let place = self.worst.partition_point(|worse| worse.entropy >= divided.entropy);
        if divided.parts > 1 && place < WORST {
            self.worst.insert(place, divided);
            self.worst.truncate(WORST);
        }
    }
}

/// Matches objects one to one, as many as can be.
struct Matcher<'a> {
    min_iou: f64,
    scratch: &'a Scratch,
    /// The matches whose objects can have no other. From an IoU of a half on, all are such.
    certain: u64,
    /// The others, by the numbers of their objects.
    rivals: Vec<[u32; 2]>,
    numbers: [FxHashMap<ObjectKey, u32>; 2],
}

impl<'a> Matcher<'a> {
    fn new(min_iou: f64, scratch: &'a Scratch) -> Self {
        Self { min_iou, scratch, certain: 0, rivals: Vec::new(), numbers: Default::default() }
    }

    /// Pairs must come in order.
    fn consider(&mut self, SizedPair { pair, voxels, sizes }: &SizedPair<2>) -> Result<()> {
        let overlap = overlap_of(*voxels, *sizes);
        if overlap.iou() <= self.min_iou {
            return Ok(());
        }
        // What is left of an object bounds its IoU with any other.
        if sizes.iter().all(|size| (size.all - voxels) as f64 / size.all as f64 <= self.min_iou) {
            self.certain += 1;
            return Ok(());
        }
        // The reduction has the other half.
        let bytes = 2 * BYTES_PER_RIVAL * self.rivals.len() as u64;
        if bytes > self.scratch.resources.usable() {
            return Err(self.scratch.resources.too_little("matching the objects", 2 * bytes, "--min-iou 0.5"));
        }
        self.rivals.push([0, 1].map(|side| {
            let next = self.numbers[side].len() as u32;
            *self.numbers[side].entry(ObjectKey { frame: pair.frame, key: pair.keys[side] }).or_insert(next)
        }));
        Ok(())
    }

    fn finish(self) -> u64 {
        self.certain + largest_matching(&self.rivals)
    }
}
