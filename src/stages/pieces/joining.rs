//! Joining an object's small pieces to their neighbours.

use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// Some pieces that have been joined.
struct Group {
    first_voxel: u64,
    voxels: u64,
    pieces: Vec<u64>,
    /// The faces across each axis that it shares with other groups, by their places.
    faces: FxHashMap<usize, [u64; 3]>,
}

/// One object's pieces, and the faces between them.
#[derive(Default)]
pub(super) struct Joining {
    /// At first one for each piece, in the order of their numbers.
    groups: Vec<Group>,
    contacts: u64,
}

/// Pieces that end up with one id.
pub(super) struct Joined {
    pub first_voxel: u64,
    pub pieces: Vec<u64>,
}

impl Joining {
    /// About the memory that it takes until the end.
    pub fn bytes(&self) -> u64 {
        400 * self.groups.len() as u64 + 200 * self.contacts
    }

    /// Pieces come in the order of their numbers, and before any faces.
    pub fn add_piece(&mut self, piece: u64, first_voxel: u64, voxels: u64) {
        self.groups.push(Group { first_voxel, voxels, pieces: vec![piece], faces: FxHashMap::default() });
    }

    /// Passes over faces towards another object's piece.
    pub fn add_faces(&mut self, pieces: [u64; 2], axis: usize, count: u64) {
        let place = |piece| self.groups.binary_search_by_key(&piece, |group| group.pieces[0]);
        let [Ok(one), Ok(other)] = pieces.map(place) else { return };
        self.contacts += u64::from(!self.groups[one].faces.contains_key(&other));
        self.groups[one].faces.entry(other).or_default()[axis] += count;
        self.groups[other].faces.entry(one).or_default()[axis] += count;
    }

    /// Joins the smallest group to the one with which it shares the most area, until none has under `least` voxels or
    /// only one is left. Every tie goes to the earlier first voxel. Returns the groups in that order too.
    pub fn finish(mut self, least: u64, face_areas: [f64; 3]) -> Vec<Joined> {
        let mut by_first = BTreeMap::from_iter(self.groups.iter().map(|group| group.first_voxel).zip(0..));
        let mut by_size = BTreeSet::from_iter(self.groups.iter().map(|group| [group.voxels, group.first_voxel]));
        while let Some([_, first_voxel]) = by_size.pop_first().filter(|&[voxels, _]| voxels < least)
            && by_first.len() > 1
            && let Some(small) = by_first.remove(&first_voxel)
            && let Some(large) = self.best_neighbour(small, face_areas).or(by_first.values().next().copied())
        {
            let Group { voxels, first_voxel, .. } = self.groups[large];
            by_size.remove(&[voxels, first_voxel]);
            by_first.remove(&first_voxel);
            self.join(small, large);
            let Group { voxels, first_voxel, .. } = self.groups[large];
            by_size.insert([voxels, first_voxel]);
            by_first.insert(first_voxel, large);
        }
        let joined = |(first_voxel, place): (u64, usize)| Joined {
            first_voxel,
            pieces: std::mem::take(&mut self.groups[place].pieces),
        };
        by_first.into_iter().map(joined).collect()
    }

    fn best_neighbour(&self, place: usize, face_areas: [f64; 3]) -> Option<usize> {
        let faces = &self.groups[place].faces;
        let area = |other: &usize| (0..3).map(|axis| faces[other][axis] as f64 * face_areas[axis]).sum::<f64>();
        let first_voxel = |other: &usize| self.groups[*other].first_voxel;
        let most = faces.keys().map(area).fold(0.0, f64::max);
        // Equal areas can be summed from other faces, and so differ in their last bits.
        faces.keys().filter(|other| area(other) >= most * (1.0 - 1e-12)).min_by_key(|other| first_voxel(other)).copied()
    }

    fn join(&mut self, small: usize, large: usize) {
        let pieces = std::mem::take(&mut self.groups[small].pieces);
        self.groups[large].pieces.extend(pieces);
        self.groups[large].voxels += self.groups[small].voxels;
        self.groups[large].first_voxel = self.groups[large].first_voxel.min(self.groups[small].first_voxel);
        for (other, faces) in std::mem::take(&mut self.groups[small].faces) {
            self.groups[other].faces.remove(&small);
            for [from, to] in [[large, other], [other, large]].into_iter().filter(|_| other != large) {
                let shared = self.groups[from].faces.entry(to).or_default();
                *shared = std::array::from_fn(|axis| shared[axis] + faces[axis]);
            }
        }
    }
}
