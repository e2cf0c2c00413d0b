//! Inputs for the kernels' tests.

use segtools_grid::Runs;

/// A box of at most `largest`, holding values from `palette` in stretches of a random mean length.
pub fn random_block(random: &mut fastrand::Rng, largest: [usize; 3], palette: &[u64]) -> ([usize; 3], Vec<u64>) {
    let dims = largest.map(|most| random.usize(1..=most));
    let stretch = random.choice([1, 2, 5, 40]).unwrap();
    let mut value = palette[0];
    let mut next = || {
        if random.usize(0..stretch) == 0 {
            value = palette[random.usize(0..palette.len())];
        }
        value
    };
    (dims, (0..dims.iter().product()).map(|_| next()).collect())
}

/// The runs of a dense box.
pub fn runs_of(dims: [usize; 3], values: &[u64]) -> Runs {
    let mut runs = Runs::default();
    runs.reset(dims);
    for row in values.chunks(dims[2]) {
        for (x, &value) in (0..).zip(row) {
            runs.push_joined(x, x + 1, value);
        }
        runs.end_row();
    }
    runs
}
