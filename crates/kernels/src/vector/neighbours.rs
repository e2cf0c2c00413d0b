//! Finds the labels that a run touches by comparing it with eight runs of every neighbouring row at once.

use super::native::Lanes;
use crate::label::{NO_LABEL, Neighbours, Visited, WINDOW, join};
use std::hint::select_unpredictable;
use std::ops::Range;

/// The next eight runs of a neighbouring row.
#[derive(Clone, Copy)]
struct Window {
    /// A run touches those whose bounds it lies within. Lanes beyond the row have the greatest low bound.
    lows: Lanes,
    highs: Lanes,
    keys: Lanes,
    labels: Lanes,
}

impl Window {
    #[inline]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
    fn load(visited: &Visited, row: &Neighbours) -> Self {
        let load = |list: &[u32]| {
            Lanes::of(bytemuck::pod_read_unaligned(bytemuck::cast_slice(&list[row.next..row.next + WINDOW])))
        };
        let reach = Lanes::splat(row.reach);
        let beyond_row = Lanes::of([1, 2, 3, 4, 5, 6, 7, 8]).exceeds(Lanes::splat((row.end - row.next) as u32));
        Self {
            lows: beyond_row.select(Lanes::splat(i32::MAX as u32), load(visited.starts).minus(reach)),
            highs: load(visited.ends).plus(reach),
            keys: load(visited.keys),
            labels: load(visited.labels),
        }
    }
}

/// Settles runs, and returns the first that it leaves, because that may touch runs beyond the eight.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
pub(super) fn settle_runs(visited: &mut Visited, mut runs: Range<usize>, neighbours: &mut [Neighbours; 4]) -> usize {
    loop {
        let [a, b, c, d] = &*neighbours;
        let windows =
            [Window::load(visited, a), Window::load(visited, b), Window::load(visited, c), Window::load(visited, d)];
        // A run that ends no later than this touches none beyond the windows.
        let mut last_end = u32::MAX;
        for row in &*neighbours {
            let beyond = (row.next + WINDOW).min(row.end);
            last_end = last_end.min(select_unpredictable(
                beyond < row.end,
                visited.starts[beyond].wrapping_sub(row.reach),
                u32::MAX,
            ));
        }
        while visited.ends[runs.start] <= last_end {
            let found = touched_label(visited, runs.start, &windows);
            visited.settle(runs.start, found);
            runs.start += 1;
            if runs.is_empty() {
                return runs.end;
            }
        }
        let start = Lanes::splat(visited.starts[runs.start]);
        let mut has_moved = false;
        for (row, window) in neighbours.iter_mut().zip(&windows) {
            let passed = (window.highs.exceeds(start).bits() | 1 << WINDOW).trailing_zeros() as usize;
            let next = row.end.min(row.next + passed);
            has_moved |= std::mem::replace(&mut row.next, next) != next;
        }
        if !has_moved {
            return runs.start;
        }
    }
}

/// The label that a run touches in the windows, or all ones for none. If it touches several, those are joined.
#[inline]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn touched_label(visited: &mut Visited, run: usize, windows: &[Window; 4]) -> u32 {
    let start = Lanes::splat(visited.starts[run]);
    let end = Lanes::splat(visited.ends[run]);
    let key = Lanes::splat(visited.keys[run]);
    let mut touched = [Lanes::splat(0); 4];
    // The least and the greatest label that each lane has touched. The least is inverted, so that 0 stands for none.
    let mut least = Lanes::splat(0);
    let mut most = Lanes::splat(0);
    for (window, touched) in windows.iter().zip(&mut touched) {
        let overlaps = end.exceeds(window.lows).and(window.highs.exceeds(start));
        *touched = overlaps.and(window.keys.equals(key));
        least = least.max(touched.and_not(window.labels));
        most = most.max(touched.and(window.labels));
    }
    let least = Lanes::splat(u32::MAX).and_not(least).least();
    let label = least.numbers()[0];
    if most.max(least).equals(least).bits() == 0xff {
        return label;
    }
    let labels: [u32; 4 * WINDOW] = bytemuck::cast(windows.map(|window| window.labels.numbers()));
    let mut others = 0;
    for (place, (window, touched)) in windows.iter().zip(&touched).enumerate() {
        others |= touched.and_not(window.labels.equals(least)).bits() << (WINDOW * place);
    }
    let mut root = join(visited.parents, NO_LABEL, label);
    while others != 0 {
        root = join(visited.parents, root, labels[others.trailing_zeros() as usize]);
        others &= others - 1;
    }
    root
}
