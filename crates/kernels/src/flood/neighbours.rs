//! Finding those of a voxel's neighbours that lack a flag, a few at a time.
//!
//! Most have it, so looking at them all before changing any saves far more than it costs.

/// Up to three neighbours that follow one another, whose states are read as one word.
#[derive(Clone, Copy)]
struct Group {
    /// What leads to the first, wrapping.
    step: u32,
    /// The lowest bit of each one's byte.
    flags: u32,
    /// Moves those to where no other group's are.
    shift: u32,
}

pub(super) struct Neighbours {
    groups: Vec<Group>,
    /// The way that each bit stands for.
    ways: [u8; 64],
    /// Each way's step, wrapping. The way 0 leads nowhere.
    steps: [u32; 32],
}

impl Neighbours {
    /// The bytes that the states must have after the last place.
    pub const SLACK: usize = 3;

    /// `steps` lead from a place to each of its neighbours.
    pub fn new(mut steps: Vec<i64>) -> Self {
        steps.sort_unstable();
        let mut neighbours = Self { groups: Vec::new(), ways: [0; 64], steps: [0; 32] };
        let mut way = 0;
        let groups = steps.chunk_by(|one, next| one + 1 == *next).flat_map(|row| row.chunks(3));
        for (number, steps) in (0..).zip(groups) {
            let mut group = Group { step: steps[0] as u32, flags: 0, shift: number % 8 + number / 8 * 24 };
            for (byte, &step) in (0..).zip(steps) {
                group.flags |= 1 << (8 * byte);
                way += 1;
                neighbours.ways[(8 * byte + group.shift) as usize] = way;
                neighbours.steps[usize::from(way)] = step as u32;
            }
            neighbours.groups.push(group);
        }
        neighbours
    }

    /// What a way adds to a place, wrapping.
    #[inline(always)]
    pub fn step(&self, way: u8) -> u32 {
        self.steps[usize::from(way) % 32]
    }

    /// The ways, from 1 to 26, to those of a place's neighbours whose states lack the lowest bit.
    #[inline(always)]
    pub fn unflagged(&self, place: u32, states: &[u8]) -> impl Iterator<Item = u8> + use<'_> {
        let mut found = 0_u64;
        for group in &self.groups {
            let first = place.wrapping_add(group.step) as usize;
            if let Some(&[one, two, three, four]) = states.get(first..first + 4) {
                found |= u64::from(!u32::from_le_bytes([one, two, three, four]) & group.flags) << group.shift;
            }
        }
        std::iter::from_fn(move || {
            let way = self.ways.get(found.trailing_zeros() as usize)?;
            found &= found - 1;
            Some(*way)
        })
    }
}
