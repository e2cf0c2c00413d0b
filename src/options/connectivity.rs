//! Which voxels are neighbours.

use super::choices::Neighbours;
use segtools_base::{Result, bail};
use segtools_grid::{Connectivity, Space};

impl Neighbours {
    /// What [`parse_connectivity`] takes for these.
    pub(crate) fn connectivity(self) -> Option<u8> {
        match self {
            Self::Faces => Some(1),
            Self::Edges => Some(2),
            Self::Corners => None,
        }
    }
}

/// Reads `--connectivity`. Without one, all voxels that touch are neighbours.
pub(crate) fn parse_connectivity(given: Option<u8>, space: &Space) -> Result<Connectivity> {
    let is_flat = space.shape().contains(&1);
    Ok(Connectivity(match (given, space.ndim()) {
        (None, rank) => rank as u8,
        (Some(1), _) | (Some(6), 3) => 1,
        (Some(2), _) | (Some(18), 3) => 2,
        (Some(3 | 26), 3) => 3,
        (Some(4), _) if is_flat => 1,
        (Some(8), _) if is_flat => 2,
        (Some(given), 2) => bail!(Usage, "--connectivity {given} does not suit a 2D image; use 4 or 8 (also 1 or 2)"),
        (Some(given), _) => {
            bail!(Usage, "--connectivity {given} does not suit a 3D image; use 6, 18 or 26 (also 1, 2 or 3)")
        }
    }))
}
