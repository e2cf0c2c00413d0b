//! Opening an operation's masks.

use super::{OpenedInput, Setup};
use crate::options::MaskOptions;
use crate::sources::aligned::Alignment;
use crate::sources::mask::{Mask, MaskRule, Masks};
use segtools_base::{Result, ensure, text};
use segtools_volume::Volume;
use std::collections::BTreeSet;

impl<'a> Setup<'a> {
    /// Opens the masks over an input. `align` is the option of that name.
    pub fn open_masks(&mut self, options: &MaskOptions, align: Option<&str>, input: &OpenedInput) -> Result<Masks<'a>> {
        let MaskOptions { mask, mask_ids, exclude_mask } = options;
        ensure!(mask_ids.is_empty() || !mask.is_empty(), Usage, "--mask-ids needs --mask");
        ensure!(!mask_ids.contains(&0), Usage, "--mask-ids cannot hold 0; use --exclude-mask for where a mask is 0");
        let alignment = Alignment::new(&input.template.placement, align)?.one_of(options.count());
        let mut masks = Vec::new();
        for (flag, paths, inside) in [("mask", mask, true), ("exclude_mask", exclude_mask, false)] {
            let mut opened = Vec::new();
            for path in paths {
                let overlay = self.open_overlay(&path.0, alignment.clone())?;
                let values = if inside { mask_values(mask_ids, overlay.volume())? } else { None };
                opened.push(overlay.spec.source.path.clone());
                masks.push(Mask { overlay, rule: MaskRule { inside, values } });
            }
            self.blocks_depend_on(flag, &opened);
        }
        self.blocks_depend_on("mask_ids", &text::join(mask_ids, ","));
        self.blocks_depend_on("align", &masks.first().map(|_| alignment.align));
        Ok(Masks(masks))
    }
}

/// The bits of `--mask-ids` in a mask's type, ascending.
fn mask_values(ids: &[i128], mask: &Volume) -> Result<Option<Vec<u64>>> {
    let dtype = mask.dtype();
    let mut values = BTreeSet::new();
    for &id in ids {
        let bits = dtype.integer_bits(id);
        let fits = id == if dtype.is_float() { dtype.float(bits) as i128 } else { dtype.integer(bits) };
        ensure!(fits, Usage, "--mask-ids has {id}, which the {dtype} mask {} cannot hold", mask.name());
        values.insert(bits);
    }
    Ok((!values.is_empty()).then(|| Vec::from_iter(values)))
}
