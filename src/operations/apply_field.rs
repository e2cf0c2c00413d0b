//! `apply-field`: a coarse field on a full-resolution image.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::ImageReport;
use crate::job::{Operation, Setup, Stages};
use crate::options::ImageOptions;
use crate::sources::aligned::Alignment;
use crate::sources::correction::{Arithmetic, Correction};
use crate::sources::rebuild::Part;
use crate::sources::voxels::Transformed;
use segtools_base::{Result, error, text};
use segtools_macros::options;
use serde_json::json;

/// Applies a coarse field, such as a bias field, with linear interpolation that is clamped at the field's edges.
/// The result is float32. `op` must be set.
#[options(ApplyField)]
pub struct ApplyFieldOptions {
    /// What the field does to the image: `divide`, `multiply`, `subtract` or `add`. Division by 0 gives 0.
    #[arg(long, value_name = "divide|multiply|subtract|add", required = true)]
    op: Option<String>,
    /// How the field is laid over the image: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    align: Option<String>,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(ApplyFieldOptions => ImageReport, image, field);

impl Operation for ApplyFieldOptions {
    const SIGNATURE: Signature = Signature {
        name: "apply-field",
        about: "Correct an image by a coarse field, such as a bias field",
        examples: &["brain.zarr bias.zarr even.zarr --op divide"],
        inputs: &[
            Operand::new("image", "IMAGE", Operand::VOLUME.help),
            Operand::new("field", "FIELD", "The field, at any resolution"),
        ],
        product: Product::Image,
    };

    type Report = ImageReport;

    fn parts() -> Vec<Part> {
        vec![Correction::part()]
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        let arithmetic: Arithmetic = serde_json::from_value(json!(self.op))
            .map_err(|_| error!(Usage, "--op is divide, multiply, subtract or add"))?;
        let image = setup.open_input()?;
        // The field is read once, so few of its chunks are worth keeping.
        let alignment = Alignment::new(&image.template.placement, self.align.as_deref())?.one_of(4);
        let field = setup.open_overlay(&setup.operand(1), alignment)?;
        Correction::check_fits(&field, setup.engine.task_resources())?;
        setup.blocks_depend_on("field", &field.spec.source.path);
        setup.blocks_depend_on("op", &arithmetic);
        setup.blocks_depend_on("align", &field.spec.alignment.align);
        let target = setup.plan_image(&image.template, Contents::Floats(image.volume().kind()))?;
        Ok(Box::new(move |job| {
            let corrected = Transformed::share(image.voxels(), Correction::load(field, arithmetic)?);
            let written = job.write_voxels(&*corrected, &target)?;
            if written.undefined > 0 {
                let voxels = text::plural(written.undefined, "voxel");
                job.warn(format!("the field is 0 at {voxels}; division by zero gives 0 there"));
            }
            Ok(written.report)
        }))
    }
}
