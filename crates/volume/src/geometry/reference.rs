//! What coordinates count from, which decides whether those of two volumes can be compared.

use segtools_grid::{Axis, AxisKind, Space};
use serde::{Deserialize, Serialize};

/// A named coordinate system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct System {
    /// What `--coordinates` calls it.
    pub name: String,
    /// Tells it from a namesake in another image of a scene.
    pub id: String,
}

/// What a volume's coordinates count from. By default they are physical, if there are any.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    /// The named system that they are in.
    pub system: Option<System>,
    /// All those that the metadata offers.
    pub offered: Vec<System>,
    /// Whether the metadata places the volume in that system, so that even the identity says where it lies.
    pub is_placed: bool,
    /// Where they only count the voxels of a finer level or of an uncropped array: its shape, in space.
    pub index_shape: Option<Vec<u64>>,
    /// Whether the metadata's voxel size could not be read.
    pub is_unreadable: bool,
}

impl Reference {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a volume with these axes has a place of its own, and not just indices.
    pub fn is_physical(&self, space: &Space) -> bool {
        self.index_shape.is_none() && (self.is_placed || space.has_coordinates())
    }

    /// A spatial axis in the indices of the finest, uncropped array, and with that array's length.
    pub(crate) fn in_indices(&self, space: &Space, axis: &Axis) -> Axis {
        let spatial = space.axes().iter().filter(|other| other.kind == AxisKind::Space);
        let whole = spatial.zip(self.index_shape.iter().flatten()).find(|(other, _)| other.name == axis.name);
        match whole {
            Some((_, &len)) => Axis { len, ..axis.clone() },
            None => Axis::new(&axis.name, axis.kind, axis.len),
        }
    }
}
