//! Comparing short rows of numbers. An array's own comparisons go through a slice's, which costs a call for each.

use std::cmp::Ordering;

/// The order of a row's first `M` numbers, and `M` others.
#[inline(always)]
pub fn order<const N: usize, const M: usize>(row: &[u64; N], start: &[u64; M]) -> Ordering {
    for place in 0..M {
        if row[place] != start[place] {
            return row[place].cmp(&start[place]);
        }
    }
    Ordering::Equal
}
