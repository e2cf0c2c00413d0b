//! The columns that relate objects to those of another volume: their parents, and their children.

use super::catalogue::{Catalogue, Object};
use super::group::Group;
use crate::column::Kind;
use segtools_grid::DataType;

/// Another volume's part in a table.
#[derive(Clone, Debug)]
pub struct Relative {
    /// What its columns' names begin with.
    pub name: String,
    /// What its objects are to the table's.
    pub kinship: Kinship,
}

/// What one volume's objects are to another's.
#[derive(Clone, Copy, Debug)]
pub enum Kinship {
    /// Their parents, with ids of this type.
    Parents(DataType),
    /// Their children, which are compared on voxels of this physical volume.
    Children(f64),
}

/// What an object has of one relative.
#[derive(Clone, Copy, Debug, Default)]
pub struct Related {
    /// The bits of its parent's id, or the number of its children.
    pub number: u64,
    /// Its voxels that are its parent's too, or any child's.
    pub shared: u64,
    /// All its voxels, on the grid on which those are counted.
    pub voxels: u64,
}

impl Catalogue<'_> {
    /// `place` is the relative's among an object's.
    pub(super) fn add_relative(&mut self, Relative { name, kinship }: &Relative, place: usize) {
        self.group = Group::Relatives;
        let related = move |object: &Object| object.attached.related[place];
        match *kinship {
            Kinship::Parents(dtype) => {
                self.exact(name, Kind::of_integers(dtype), move |object| dtype.integer(related(object).number) as u64);
            }
            Kinship::Children(voxel) => {
                let rank = self.rank();
                let volume = self.volume();
                self.exact(format!("{name}_count"), Kind::Int, move |object| related(object).number);
                self.float(format!("{name}_density"), 0, move |object| related(object).number as f64 / volume(object));
                self.float(format!("{name}_volume"), rank, move |object| related(object).shared as f64 * voxel);
            }
        }
        self.float(format!("{name}_fraction"), 0, move |object| {
            let Related { shared, voxels, .. } = related(object);
            shared as f64 / voxels.max(1) as f64
        });
    }
}
