//! The volumes that hold the objects' parents and children.

use super::NamedVolume;
use segtools_macros::options;

#[options]
#[command(next_help_heading = "Measuring")]
pub(crate) struct RelativeOptions {
    /// Add the columns NAME, the id in this volume that an object overlaps most, and NAME_fraction. Repeatable.
    #[arg(long, value_name = "NAME=VOLUME")]
    pub parent: Vec<NamedVolume>,
    /// Add NAME_count, NAME_density, NAME_volume and NAME_fraction, of this volume's objects in each one. Repeatable.
    #[arg(long, value_name = "NAME=VOLUME")]
    pub children: Vec<NamedVolume>,
    /// What makes a parent: the largest `overlap` (the default), or the id at the child's `centroid`.
    #[arg(long, value_name = "HOW")]
    pub parent_by: Option<String>,
}

impl RelativeOptions {
    /// The number of volumes.
    pub fn count(&self) -> usize {
        self.parent.len() + self.children.len()
    }
}
