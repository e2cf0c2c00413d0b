//! `dilate`, `erode`, `opening` and `closing`: growing and shrinking labels by a ball.

use crate::builder::{image_methods, mask_methods};
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::ImageReport;
use crate::job::{OpenedInput, Operation, Setup, Stages};
use crate::options::{AlignOptions, ImageOptions, MaskOptions, RadiusOptions, Setting, voxels_along_axes};
use crate::sources::mask::Masks;
use crate::sources::morphology::{Change, Morphed, Morphing};
use crate::sources::rebuild::Part;
use segtools_base::{Result, error};
use segtools_kernels::morphology::Ball;
use segtools_macros::options;
use std::sync::Arc;

/// Grows labels into the background, as `skimage.segmentation.expand_labels` does. The ids and the type stay.
///
/// Background within the radius takes the nearest label, and the smallest of several as near.
///
/// ```
/// let labels = ndarray::array![[5_u8, 0, 0, 0, 3, 0, 0, 0]];
/// let grown = segtools::Dilate::new().radius(2).to_array::<u8>(&labels)?;
/// assert_eq!(grown, ndarray::array![[5, 5, 3, 3, 3, 3, 3, 0]].into_dyn());
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Dilate)]
pub struct DilateOptions {
    #[command(flatten)]
    ball: RadiusOptions,
    #[command(flatten)]
    masks: MaskOptions,
    #[command(flatten)]
    second: AlignOptions,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(DilateOptions => ImageReport, labels);
mask_methods!(DilateOptions);

impl Operation for DilateOptions {
    const SIGNATURE: Signature = Signature {
        name: "dilate",
        about: "Grow labels into the background, each as far as it is the nearest",
        examples: &["nuclei.zarr cells.zarr --radius 5um --mask tissue.zarr"],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = ImageReport;

    /// The other three have the same.
    fn parts() -> Vec<Part> {
        vec![Morphed::part()]
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        let input = setup.open_labels()?;
        let masks = setup.open_masks(&self.masks, self.second.align.as_deref(), &input)?;
        plan(Change::Dilate, &self.ball, &input, masks, setup)
    }
}

/// Declares an operation that has nothing but a radius.
macro_rules! with_radius {
    ($(#[$comment:meta])* $change:ident, $options:ident, $name:literal, $about:literal, $example:literal) => {
        $(#[$comment])*
        #[options($change)]
        pub struct $options {
            #[command(flatten)]
            ball: RadiusOptions,
            #[command(flatten)]
            image: ImageOptions,
        }

        image_methods!($options => ImageReport, labels);

        impl Operation for $options {
            const SIGNATURE: Signature = Signature {
                name: $name,
                about: $about,
                examples: &[$example],
                inputs: &[Operand::LABELS],
                product: Product::Image,
            };

            type Report = ImageReport;

            fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
                let input = setup.open_labels()?;
                plan(Change::$change, &self.ball, &input, Masks::default(), setup)
            }
        }
    };
}

with_radius! {
    /// Shrinks labels: a voxel stays if every voxel within the radius has its value. The array's border is no edge.
    Erode, ErodeOptions, "erode",
    "Shrink labels away from the background and from each other",
    "cells.zarr cores.zarr --radius 30nm"
}

with_radius! {
    /// Erodes labels and then dilates them, which takes away what is thin. Only voxels that had a label keep it.
    Opening, OpeningOptions, "opening",
    "Take away the thin parts of labels: erode, then dilate",
    "mito.zarr trimmed.zarr --radius 2"
}

with_radius! {
    /// Dilates labels and then erodes them, which fills narrow gaps. It only adds to the background.
    Closing, ClosingOptions, "closing",
    "Fill the narrow gaps in labels: dilate, then erode",
    "mito.zarr closed.zarr --radius 2"
}

fn plan<'a>(
    change: Change,
    options: &RadiusOptions,
    input: &OpenedInput<'a>,
    masks: Masks<'a>,
    setup: &mut Setup<'a>,
) -> Result<Stages<'a, ImageReport>> {
    let missing = || error!(Usage, "this needs --radius, such as 30nm, or 2 for voxels");
    let Setting(radius) = options.radius.as_ref().ok_or_else(missing)?;
    let ball = Ball::of_radii(voxels_along_axes("--radius", radius, input.space())?, input.space().shape());
    if ball.reach() == [0; 3] {
        setup.warn(format!("--radius {radius} reaches no other voxel, so the labels stay as they are"));
    }
    setup.blocks_depend_on("radius", radius);
    let target = setup.plan_image(&input.template, Contents::Ids(input.dtype()))?;
    let morphing = Morphing { change, ball, dtypes: [input.dtype(), target.array.dtype] };
    let morphed = Morphed::new(Arc::new(input.labels()), morphing, masks, setup.engine.task_resources());
    Ok(Box::new(move |job| Ok(job.write_runs(&morphed, &target)?.report)))
}
