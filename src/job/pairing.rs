//! Opening a second volume of labels, to relate it to the first.

use super::Setup;
use super::image::Template;
use crate::sources::aligned::Alignment;
use crate::sources::pairing::{Pairing, Side};
use segtools_base::Result;
use std::path::Path;

impl<'a> Setup<'a> {
    /// `flag` is what the work folder's marker calls it.
    pub fn open_pairing(
        &mut self,
        flag: &str,
        path: &Path,
        first: &Template,
        alignment: Alignment,
    ) -> Result<Pairing<'a>> {
        let overlay = self.open_overlay(path, alignment)?;
        self.blocks_depend_on(flag, &overlay.spec.source.path);
        self.blocks_depend_on("align", &overlay.spec.alignment.align);
        Ok(Pairing::new(overlay, &first.space))
    }

    /// Warns if one of the two reaches further than the other, which has this consequence.
    pub fn warn_of_extents(&self, pairing: &Pairing, consequence: &str) {
        if !pairing.have_one_extent() {
            self.warn(format!(
                "{} and the input cover different regions; {consequence}",
                pairing.overlay.volume().name()
            ));
        }
    }
}

impl Template {
    /// What an output on the grid of a pairing takes over, where this is the first volume's.
    pub fn on_grid_of(&self, pairing: &Pairing) -> Self {
        if pairing.finer == Side::First {
            return self.clone();
        }
        let second = pairing.overlay.volume();
        let Self { chunks, shards, .. } = Self::of(second, second.selection());
        Self { space: pairing.space().clone(), chunks, shards, is_part: pairing.is_cropped, ..self.clone() }
    }
}
