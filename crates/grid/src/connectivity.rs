//! Which voxels are neighbours.

use serde::{Deserialize, Serialize};

/// The most axes along which two neighbours may differ: 1 (faces), 2 (edges) or 3 (corners).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connectivity(pub u8);

impl Connectivity {
    /// Neighbours share a face.
    pub const FACES: Self = Self(1);
    /// Neighbours share at least a corner.
    pub const FULL: Self = Self(3);

    /// One of each opposite pair of steps to the 26 neighbours: the one that leads forward in C order.
    #[rustfmt::skip]
    pub const STEPS: [[i64; 3]; 13] = [
        [0, 0, 1],
        [0, 1, -1], [0, 1, 0], [0, 1, 1],
        [1, -1, -1], [1, -1, 0], [1, -1, 1],
        [1, 0, -1], [1, 0, 0], [1, 0, 1],
        [1, 1, -1], [1, 1, 0], [1, 1, 1],
    ];

    /// Whether voxels one `step` apart are neighbours.
    pub fn allows(self, step: [i64; 3]) -> bool {
        step.iter().filter(|&&along| along != 0).count() <= usize::from(self.0)
    }

    /// The place of a forward step in [`Self::STEPS`].
    pub fn step_number(step: [i64; 3]) -> usize {
        (step[0] * 9 + step[1] * 3 + step[2] - 1) as usize
    }
}
