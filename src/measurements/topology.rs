//! The Euler number at full connectivity: an object's parts, less its tunnels, plus its cavities.
//!
//! Voxels count as closed boxes. Each run adds one to the number, less the number of its contact with the voxels that
//! come before it in C order. So the runs add up in any order.

use super::run::Run;
use super::{Column, Context, Measurement, Results};
use serde::{Deserialize, Serialize};
use std::ops::Range;

pub(super) struct Topology;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct EulerNumber {
    number: i64,
    /// Kept from run to run only for its room.
    #[serde(skip)]
    stretches: Vec<Range<i64>>,
}

impl Measurement for Topology {
    type State = EulerNumber;

    fn accumulate(&self, EulerNumber { number, stretches }: &mut EulerNumber, run: &Run) {
        // Where a block's border cuts a run, what reaches the cut has been counted on its other side.
        let is_continued = run.neighbours(0, 0).any(|stretch| stretch.start < 0);
        let mut pieces_of = |rows: &[[isize; 2]]| {
            stretches.clear();
            stretches.extend(rows.iter().flat_map(|&[planes, rows]| run.neighbours(planes, rows)));
            count_pieces(stretches, is_continued)
        };
        // The contact lies along the two edges that the run has in the plane before, and on the face between them.
        let near_edge = pieces_of(&[[0, -1], [-1, 0], [-1, -1]]);
        let far_edge = pieces_of(&[[-1, 0], [-1, 1]]);
        let face = pieces_of(&[[-1, 0]]);
        *number += i64::from(!is_continued) - (near_edge + far_edge - face);
    }

    fn combine(&self, state: &mut EulerNumber, later: EulerNumber) {
        state.number += later.number;
    }

    fn uses(&self) -> &[Context] {
        &[Context::Neighbours]
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::integer("euler_number")]
    }

    fn finish(&self, state: &EulerNumber, results: &mut Results) -> Option<EulerNumber> {
        results.values[0] = state.number as f64;
        None
    }
}

/// The pieces that stretches form, of which those join that touch. It can leave out the piece that reaches 0.
#[inline]
fn count_pieces(stretches: &mut [Range<i64>], skips_start: bool) -> i64 {
    stretches.sort_unstable_by_key(|stretch| stretch.start);
    let mut reached = if skips_start { 0 } else { i64::MIN };
    let mut pieces = 0;
    for stretch in stretches {
        pieces += i64::from(stretch.start > reached);
        reached = reached.max(stretch.end);
    }
    pieces
}
