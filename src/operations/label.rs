//! `label`: connected components.

use super::merge::{self, Finishing, LabelReport};
use super::smooth;
use crate::builder::{self, Builder, Operands, image_methods, mask_methods};
use crate::input::Input;
use crate::job::command::{Destination, Operand, Product, Signature};
use crate::job::threshold::ChosenThreshold;
use crate::job::{OpenedInput, Operation, Setup, Stages};
use crate::options::choices::Neighbours;
use crate::options::{
    FinishingOptions, ForegroundOptions, ImageOptions, MaskOptions, Setting, ThresholdChoice, parse_connectivity,
};
use crate::sources::rebuild::to_json;
use crate::sources::threshold::Thresholded;
use crate::stages::components::Grouping;
use segtools_base::{Result, ensure};
use segtools_macros::options;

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
    #[command(flatten)]
    masks: MaskOptions,
    #[command(flatten)]
    finishing: FinishingOptions,
    #[command(flatten)]
    image: ImageOptions,
}

const LABELS_NAME_HELP: &str =
    "For an HCS plate: write every field's `labels/NAME`. With --out-name, read that instead";

image_methods!(LabelOptions => LabelReport, input);
mask_methods!(LabelOptions);

impl Builder<'_, LabelOptions> {
    /// Sets `connectivity` by what neighbours share.
    #[must_use]
    pub fn neighbours(mut self, neighbours: Neighbours) -> Self {
        self.options.connectivity = neighbours.connectivity();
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
            "probs.zarr mito.zarr --smooth 16nm --threshold otsu",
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
        let threshold = self.foreground.parse_beside(self.multilabel)?;
        let reads_ids = self.multilabel && threshold.is_unset();
        let input = if reads_ids { setup.open_labels()? } else { setup.open_input()? };
        let connectivity = parse_connectivity(self.connectivity, input.space())?;
        setup.blocks_depend_on_all(&threshold);
        setup.blocks_depend_on("multilabel", &self.multilabel);
        setup.blocks_depend_on("connectivity", &connectivity);
        if !reads_ids {
            setup.check_threshold(&threshold, &input);
        }
        let voxels = smooth::if_asked(self.smooth.as_ref(), &input, setup)?;
        self.check_smoothing(&threshold, &input, setup)?;
        let masks = setup.open_masks(&self.masks, self.finishing.measuring.align.as_deref(), &input)?;
        let finishing =
            (!self.no_merge).then(|| Finishing::plan(&self.finishing, &input.template, setup)).transpose()?;
        merge::leave_notes(&input.template, setup);

        Ok(Box::new(move |job| {
            let ChosenThreshold { threshold, found } = job.choose_threshold(&threshold, &voxels, &masks)?;
            let foreground = Thresholded { voxels, threshold, keep_values: self.multilabel, masks };
            let chunks = finishing.as_ref().map_or(Some(input.template.chunks), Finishing::stored_chunks);
            let blocks = job.label_blocks(&foreground, Grouping::Connected(connectivity), chunks)?;
            job.record_blocks()?;
            let report = match finishing {
                Some(finishing) => finishing.run(blocks, job)?,
                None => LabelReport::of_blocks(&blocks),
            };
            Ok(LabelReport { threshold: found.min, threshold_max: found.max, ..report })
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

    fn check_smoothing(&self, threshold: &ThresholdChoice, input: &OpenedInput, setup: &Setup) -> Result<()> {
        if self.smooth.is_none() {
            return Ok(());
        }
        ensure!(
            !self.multilabel,
            Usage,
            "--smooth would blend the ids that --multilabel keeps apart; leave out one of them"
        );
        if threshold.is_unset() && !input.dtype().is_float() {
            setup.warn("there is no --threshold, so every voxel that smoothing reaches is foreground");
        }
        Ok(())
    }
}
