//! The scores, and how those of a plate's fields add up.

use crate::job::report::{OperationReport, Report, Seconds, effort};
use crate::stages::blocks::BlockCounts;
use crate::stages::overlap::scores::{Agreement, Divided, Division, WORST};
use segtools_base::text::{count, join, plural};
use segtools_grid::{DataType, Space};
use segtools_kernels::foreground::bits_of;
use segtools_volume::image::plate::Field;
use serde::{Deserialize, Serialize};

/// What [`Compare`](crate::Compare) found. A score is `None` where it would divide by 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CompareReport {
    /// The variation of information from splits, in bits: the entropy of the result, given the truth.
    pub vi_split: Option<f64>,
    /// That from merges: the entropy of the truth, given the result.
    pub vi_merge: Option<f64>,
    /// One less the F-score of the pairs of voxels that lie in one object.
    pub adapted_rand_error: Option<f64>,
    /// Dice's coefficient of the two foregrounds.
    pub dice: Option<f64>,
    /// The part of the result's objects that is matched.
    pub precision: Option<f64>,
    /// The part of the truth's objects that is matched.
    pub recall: Option<f64>,
    /// The harmonic mean of those two.
    pub f1: Option<f64>,
    /// What the intersection over union of a match is over.
    pub min_iou: f64,
    /// The number of matches.
    pub matched: u64,
    /// The number of the result's objects.
    pub objects: u64,
    /// The number of the truth's.
    pub truth_objects: u64,
    #[serde(default, skip_serializing_if = "Tallies::are_spent")]
    tallies: Tallies,
    /// The truth's objects that add most to `vi_split`.
    pub worst_splits: Vec<Mistake>,
    /// The result's objects that add most to `vi_merge`. Its background may be one.
    pub worst_merges: Vec<Mistake>,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
}

/// The counts that the scores follow from.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Tallies {
    /// Only a field's report keeps them in its JSON, so that the plate's scores can be worked out.
    are_for_plate: bool,
    /// The voxels of the result's foreground.
    voxels: u64,
    /// Those of the truth's.
    truth_voxels: u64,
    /// Those of both.
    shared_voxels: u64,
    /// The pairs of the truth's foreground voxels that have one id in the result.
    voxel_pairs: f64,
    /// Those that have one id in the truth.
    truth_voxel_pairs: f64,
    /// Those that have one id in both.
    shared_voxel_pairs: f64,
}

impl Tallies {
    fn of(Agreement { result, truth, shared_voxels, shared_voxel_pairs, .. }: &Agreement) -> Self {
        Self {
            are_for_plate: false,
            voxels: result.voxels,
            truth_voxels: truth.voxels,
            shared_voxels: *shared_voxels,
            voxel_pairs: result.voxel_pairs as f64,
            truth_voxel_pairs: truth.voxel_pairs as f64,
            shared_voxel_pairs: *shared_voxel_pairs as f64,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            are_for_plate: false,
            voxels: self.voxels + other.voxels,
            truth_voxels: self.truth_voxels + other.truth_voxels,
            shared_voxels: self.shared_voxels + other.shared_voxels,
            voxel_pairs: self.voxel_pairs + other.voxel_pairs,
            truth_voxel_pairs: self.truth_voxel_pairs + other.truth_voxel_pairs,
            shared_voxel_pairs: self.shared_voxel_pairs + other.shared_voxel_pairs,
        }
    }

    fn are_spent(&self) -> bool {
        !self.are_for_plate
    }
}

/// An object of one volume in which the other has several ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mistake {
    /// Its id.
    pub label: i128,
    /// Its time point, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub t: Option<u64>,
    /// Its channel, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub c: Option<u64>,
    /// Its well, on a plate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub well: Option<String>,
    /// Its field in that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// How many ids the other volume has in it.
    pub parts: u64,
    /// What it adds to the score, in bits.
    pub vi: f64,
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl CompareReport {
    pub(super) fn new(agreement: &Agreement, dtypes: [DataType; 2], space: &Space) -> Self {
        let Agreement { result, truth, .. } = agreement;
        let scored = truth.voxels as f64;
        let worst = |division: &Division, dtype: DataType| {
            let mistake = |&Divided { object, parts, entropy }: &Divided| {
                let [t, c] = [0, 1].map(|slot| (space.frames()[slot] > 1).then_some(object.frame[slot]));
                let label = dtype.integer(bits_of(dtype, object.key));
                Mistake { label, t, c, well: None, field: None, parts, vi: entropy / scored }
            };
            division.worst.iter().map(mistake).collect()
        };
        let counts = Self {
            vi_split: ratio(truth.entropy, scored),
            vi_merge: ratio(result.entropy, scored),
            matched: agreement.matched,
            objects: result.objects,
            truth_objects: truth.objects,
            tallies: Tallies::of(agreement),
            worst_splits: worst(truth, dtypes[1]),
            worst_merges: worst(result, dtypes[0]),
            ..Self::default()
        };
        counts.with_scores()
    }

    /// The same, with what it takes to join it with other fields' reports.
    pub(super) fn for_plate(mut self) -> Self {
        self.tallies.are_for_plate = true;
        self
    }

    /// Fills in the scores that follow from the counts.
    fn with_scores(self) -> Self {
        let matched = self.matched as f64;
        let tallies = self.tallies;
        let rand = ratio(2.0 * tallies.shared_voxel_pairs, tallies.voxel_pairs + tallies.truth_voxel_pairs);
        Self {
            adapted_rand_error: rand.map(|score| 1.0 - score),
            dice: ratio(2.0 * tallies.shared_voxels as f64, (tallies.voxels + tallies.truth_voxels) as f64),
            precision: ratio(matched, self.objects as f64),
            recall: ratio(matched, self.truth_objects as f64),
            f1: ratio(2.0 * matched, (self.objects + self.truth_objects) as f64),
            ..self
        }
    }

    /// The scores of two volumes as one, in which no id is shared.
    fn joined(self, other: Self) -> Self {
        let tallies = self.tallies.plus(other.tallies);
        let weights = [self.tallies, other.tallies].map(|part| part.truth_voxels as f64 / tallies.truth_voxels as f64);
        let mean = |scores: [Option<f64>; 2]| {
            scores[0].or(scores[1]).map(|_| (0..2).map(|side| weights[side] * scores[side].unwrap_or(0.0)).sum())
        };
        let worst = |lists: [Vec<Mistake>; 2]| {
            let weigh = |(list, weight): (Vec<Mistake>, f64)| {
                list.into_iter().map(move |mistake| Mistake { vi: mistake.vi * weight, ..mistake })
            };
            let mut all = Vec::from_iter(lists.into_iter().zip(weights).flat_map(weigh));
            all.sort_by(|a, b| b.vi.total_cmp(&a.vi));
            all.truncate(WORST);
            all
        };
        let counts = Self {
            vi_split: mean([self.vi_split, other.vi_split]),
            vi_merge: mean([self.vi_merge, other.vi_merge]),
            matched: self.matched + other.matched,
            objects: self.objects + other.objects,
            truth_objects: self.truth_objects + other.truth_objects,
            tallies,
            worst_splits: worst([self.worst_splits, other.worst_splits]),
            worst_merges: worst([self.worst_merges, other.worst_merges]),
            ..self
        };
        counts.with_scores()
    }
}

impl Mistake {
    fn describe(&self) -> String {
        let mut places = Vec::from_iter(
            [("t", self.t), ("c", self.c)].iter().filter_map(|(axis, index)| Some(format!("{axis}={}", (*index)?))),
        );
        places.extend(self.well.as_ref().zip(self.field.as_ref()).map(|(well, field)| format!("{well}/{field}")));
        let place = if places.is_empty() { String::new() } else { format!(" at {}", places.join(" ")) };
        format!("{}{place} ({}, {:.4} bits)", self.label, plural(self.parts, "part"), self.vi)
    }
}

impl Report for CompareReport {
    const IS_ANSWER: bool = true;

    fn summary(&self) -> String {
        let line = |scores: &[(&str, Option<f64>)]| {
            let show = |&(name, score): &(&str, Option<f64>)| match score {
                Some(score) => format!("{name} {score:.4}"),
                None => format!("{name} undefined"),
            };
            join(scores.iter().map(show), ", ")
        };
        let Self { vi_split, vi_merge, adapted_rand_error, dice, precision, recall, f1, min_iou, .. } = *self;
        let mut lines = vec![
            line(&[("vi_split", vi_split), ("vi_merge", vi_merge), ("adapted_rand_error", adapted_rand_error)]),
            line(&[("dice", dice), ("precision", precision), ("recall", recall), ("f1", f1)]),
            format!(
                "{} of the result's {} and the truth's {} match at an IoU over {min_iou}",
                count(self.matched),
                plural(self.objects, "object"),
                count(self.truth_objects)
            ),
        ];
        let worst =
            [("splits, by the truth's id", &self.worst_splits), ("merges, by the result's id", &self.worst_merges)];
        for (title, mistakes) in worst.into_iter().filter(|(_, mistakes)| !mistakes.is_empty()) {
            lines.push(format!("worst {title}:"));
            lines.extend(mistakes.iter().map(|mistake| format!("  {}", mistake.describe())));
        }
        lines.push(effort(self.blocks, &self.seconds));
        lines.join("\n")
    }
}

impl OperationReport for CompareReport {
    fn with_earlier_fields(mut self, field: &Field, earlier: Option<Self>) -> Self {
        self.tallies.are_for_plate = false;
        for mistake in self.worst_splits.iter_mut().chain(&mut self.worst_merges) {
            mistake.well = Some(field.well.clone());
            mistake.field = Some(field.name.clone());
        }
        match earlier {
            Some(earlier) => earlier.joined(self),
            None => self,
        }
    }
}
