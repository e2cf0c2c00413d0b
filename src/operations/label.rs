//! `label`: connected components.

use super::merge::{self, Finishing, LabelReport};
use super::smooth::Smoothing;
use crate::builder::{self, Builder, Operands, image_methods};
use crate::input::Input;
use crate::job::command::{Destination, Operand, Product, Signature};
use crate::job::{OpenedInput, Operation, Setup, Stages};
use crate::options::choices::Neighbours;
use crate::options::{FinishingOptions, ForegroundOptions, ImageOptions, Setting, Threshold, VolumePath};
use crate::sources::aligned::Alignment;
use crate::sources::halo::Stencil;
use crate::sources::mask::{Mask, MaskRule};
use crate::sources::rebuild::to_json;
use crate::sources::threshold::Thresholded;
use crate::sources::voxels::SharedVoxels;
use crate::stages::components::Grouping;
use segtools_base::{Result, bail, ensure, text};
use segtools_grid::{Connectivity, Space};
use segtools_macros::options;
use segtools_volume::Volume;
use std::collections::BTreeSet;

/// Finds connected objects, and numbers them as `scipy.ndimage.label` does.
///
/// Ids run from 1 in the C order of each object's first voxel, whatever the chunks, blocks or threads. Nothing
/// connects across time points or channels.
#[options(Label)]
#[command(mut_arg("condition", |flag| flag.hide(true)))]
#[command(mut_arg("labels_name", |flag| flag.help(LABELS_NAME_HELP)))]
pub struct LabelOptions {
    /// Stop after the blocks, and leave them in --work for `segtools merge`.
    #[arg(long, conflicts_with_all = ["output", "labels_name", "out_name"], requires = "work")]
    #[no_setter]
    no_merge: bool,
    /// Connect neighbours only where their values are equal, to split an existing segmentation.
    #[arg(long)]
    multilabel: bool,
    /// Which voxels are neighbours: 1, 2 or 3; or 4, 8 in 2D and 6, 18, 26 in 3D. Default: all that touch.
    #[arg(long, value_name = "N")]
    connectivity: Option<u8>,
    #[command(flatten)]
    foreground: ForegroundOptions,
    /// Smooth with a Gaussian of this standard deviation before the threshold, as `smooth --sigma` does.
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    smooth: Option<Setting>,
    /// Foreground only where this volume is not 0. It may have another resolution. Repeatable.
    #[arg(long, value_name = "M")]
    mask: Vec<VolumePath>,
    /// Foreground only where the masks have one of these values.
    #[arg(long, value_name = "IDS", value_delimiter = ',', requires = "mask", allow_hyphen_values = true)]
    #[serde(with = "crate::options::ids_as_text")]
    #[no_setter]
    mask_ids: Vec<i128>,
    /// Foreground only where this volume is 0. Repeatable.
    #[arg(long, value_name = "M")]
    exclude_mask: Vec<VolumePath>,
    #[command(flatten)]
    finishing: FinishingOptions,
    #[command(flatten)]
    image: ImageOptions,
}

const LABELS_NAME_HELP: &str =
    "For an HCS plate: write every field's `labels/NAME`. With --out-name, read that instead";

image_methods!(LabelOptions => LabelReport, input);

impl Builder<'_, LabelOptions> {
    /// Allows foreground only where the masks have one of these values.
    #[must_use]
    pub fn mask_ids(mut self, ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        self.options.mask_ids = ids.into_iter().map(Into::into).collect();
        self
    }

    /// Sets `connectivity` by what neighbours share.
    #[must_use]
    pub fn neighbours(mut self, neighbours: Neighbours) -> Self {
        self.options.connectivity = match neighbours {
            Neighbours::Faces => Some(1),
            Neighbours::Edges => Some(2),
            Neighbours::Corners => None,
        };
        self
    }

    /// Labels only the blocks, into the folder given as `work`. [`Merge`](crate::Merge) does the rest.
    ///
    /// # Errors
    /// As [`Self::run`], and if there is no `work` folder or an option applies only to merging.
    pub fn run_blocks<'i>(&self, input: impl Into<Input<'i>>) -> Result<LabelReport> {
        let options = LabelOptions { no_merge: true, ..self.options.clone() };
        let builder = Builder { options, arrays: self.arrays.borrowed() };
        builder::report(&builder, Operands::new([input.into()], Destination::Unnamed))
    }
}

impl Operation for LabelOptions {
    const SIGNATURE: Signature = Signature {
        name: "label",
        about: "Find connected objects, numbered as scipy.ndimage.label numbers them",
        examples: &[
            "probs.zarr mito.zarr --threshold 0.7 --min-size 1e7nm3",
            "probs.zarr mito.zarr --smooth 16nm --threshold 128",
            "cells.zarr cells.zarr/labels/nuclei --channel Dapi --threshold 900",
            "neurons.zarr pieces.zarr --multilabel --connectivity 6",
            "probs.zarr --work job --no-merge --threshold 0.7 --cluster slurm --workers 200",
        ],
        inputs: &[Operand::VOLUME],
        product: Product::Image,
    };
    const WRITES_LABELS_NAME: bool = true;

    type Report = LabelReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, LabelReport>> {
        if self.no_merge {
            self.check_only_blocks(setup)?;
            setup.settings.work.keep_work = true;
        }
        let threshold = self.threshold()?;
        let reads_ids = self.multilabel && threshold.is_unset();
        let input = if reads_ids { setup.open_labels()? } else { setup.open_input()? };
        let connectivity = parse_connectivity(self.connectivity, input.space())?;
        setup.blocks_depend_on_all(&threshold);
        setup.blocks_depend_on("multilabel", &self.multilabel);
        setup.blocks_depend_on("connectivity", &connectivity);
        if !reads_ids {
            threshold.warn_if_unsuited(input.dtype(), &setup.engine.monitor);
        }
        let voxels = self.smoothed(&input, threshold, setup)?;
        let masks = self.open_masks(&input, setup)?;
        let foreground = Thresholded { voxels, threshold, keep_values: self.multilabel, masks };
        let finishing =
            (!self.no_merge).then(|| Finishing::plan(&self.finishing, &input.template, setup)).transpose()?;
        merge::leave_notes(&input.template, setup);

        Ok(Box::new(move |job| {
            let chunks = finishing.as_ref().map_or(Some(input.template.chunks), Finishing::stored_chunks);
            let blocks = job.label_blocks(&foreground, Grouping::Connected(connectivity), chunks)?;
            match finishing {
                Some(finishing) => finishing.run(blocks, job),
                None => Ok(LabelReport::of_blocks(&blocks)),
            }
        }))
    }
}

impl LabelOptions {
    fn check_only_blocks(&self, setup: &Setup) -> Result<()> {
        ensure!(
            setup.settings.work.work.is_some(),
            Usage,
            "--no-merge needs --work, the folder to leave the blocks in"
        );
        let mut usual = FinishingOptions::default();
        // That is for masks too.
        usual.measuring.align.clone_from(&self.finishing.measuring.align);
        let output = &setup.settings.output;
        ensure!(
            to_json(&self.finishing) == to_json(&usual) && output.dtype.is_none() && output.storage_flags().is_empty(),
            Usage,
            "with --no-merge, give the size, table and output options to `segtools merge` instead"
        );
        Ok(())
    }

    fn threshold(&self) -> Result<Threshold> {
        let threshold = self.foreground.parse()?;
        ensure!(
            !(self.multilabel && threshold.invert && threshold.is_unset()),
            Usage,
            "--invert leaves only 0, which --multilabel treats as background; leave out one of them"
        );
        Ok(threshold)
    }

    /// The voxels that the threshold is applied to.
    fn smoothed<'a>(
        &self,
        input: &OpenedInput<'a>,
        threshold: Threshold,
        setup: &mut Setup,
    ) -> Result<SharedVoxels<'a>> {
        let smoothing =
            self.smooth.as_ref().map(|sigma| Smoothing::parse("--smooth", sigma, input.space())).transpose()?;
        setup.blocks_depend_on("smooth", &self.smooth);
        let Some(smoothing) = smoothing else { return Ok(input.voxels()) };
        ensure!(
            !self.multilabel,
            Usage,
            "--smooth would blend the ids that --multilabel keeps apart; leave out one of them"
        );
        if threshold.is_unset() && !input.dtype().is_float() {
            setup.warn("there is no --threshold, so every voxel that smoothing reaches is foreground");
        }
        Ok(smoothing.over(input.voxels()))
    }

    fn open_masks<'a>(&self, input: &OpenedInput, setup: &mut Setup<'a>) -> Result<Vec<Mask<'a>>> {
        ensure!(self.mask_ids.is_empty() || !self.mask.is_empty(), Usage, "--mask-ids needs --mask");
        ensure!(
            !self.mask_ids.contains(&0),
            Usage,
            "--mask-ids cannot hold 0; use --exclude-mask for where a mask is 0"
        );
        let alignment = Alignment::new(&input.template.placement, self.finishing.measuring.align.as_deref())?;
        let alignment = alignment.one_of(self.mask.len() + self.exclude_mask.len());
        let mut masks = Vec::new();
        for (flag, paths, inside) in [("mask", &self.mask, true), ("exclude_mask", &self.exclude_mask, false)] {
            let mut opened = Vec::new();
            for path in paths {
                let overlay = setup.open_overlay(&path.0, alignment.clone())?;
                let values = if inside { self.mask_values(overlay.volume())? } else { None };
                opened.push(overlay.spec.source.path.clone());
                masks.push(Mask { overlay, rule: MaskRule { inside, values } });
            }
            setup.blocks_depend_on(flag, &opened);
        }
        setup.blocks_depend_on("mask_ids", &text::join(&self.mask_ids, ","));
        setup.blocks_depend_on("align", &masks.first().map(|_| alignment.align));
        Ok(masks)
    }

    /// The bits of `--mask-ids` in a mask's type, ascending.
    fn mask_values(&self, mask: &Volume) -> Result<Option<Vec<u64>>> {
        let dtype = mask.dtype();
        let mut values = BTreeSet::new();
        for &id in &self.mask_ids {
            let bits = dtype.integer_bits(id);
            let fits = id == if dtype.is_float() { dtype.float(bits) as i128 } else { dtype.integer(bits) };
            ensure!(fits, Usage, "--mask-ids has {id}, which the {dtype} mask {} cannot hold", mask.name());
            values.insert(bits);
        }
        Ok((!values.is_empty()).then(|| Vec::from_iter(values)))
    }
}

fn parse_connectivity(given: Option<u8>, space: &Space) -> Result<Connectivity> {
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
