//! `fill-holes`: `label`'s stages, run on the background.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::{OperationReport, Report, Seconds, effort};
use crate::job::{Operation, Setup, Stages};
use crate::options::{ImageOptions, SizeRange};
use crate::stages::blocks::BlockCounts;
use crate::stages::components::{Grouping, MergedLabels};
use crate::stages::write::Content;
use segtools_base::Result;
use segtools_base::text::plural;
use segtools_macros::options;
use serde::{Deserialize, Serialize};

/// Fills each hole with the label around it. The ids and the type stay.
///
/// A hole is a face-connected piece of background that does not reach the array's border, and shares faces with
/// exactly one label.
#[options(FillHoles)]
pub struct FillHolesOptions {
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(FillHolesOptions => FillHolesReport, labels);

/// What [`FillHoles`] did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FillHolesReport {
    /// The number of holes that were filled.
    pub holes: u64,
    /// How many blocks there were.
    pub blocks: BlockCounts,
    /// The time that each stage took.
    pub seconds: Seconds,
    /// The absolute path or URL of the label image.
    pub output: String,
}

impl Report for FillHolesReport {
    fn summary(&self) -> String {
        format!("{} filled in {}\n{}", plural(self.holes, "hole"), self.output, effort(self.blocks, &self.seconds))
    }
}

impl OperationReport for FillHolesReport {
    const COUNTS: &[&str] = &["holes"];
}

impl Operation for FillHolesOptions {
    const SIGNATURE: Signature = Signature {
        name: "fill-holes",
        about: "Fill each hole with the one label around it",
        examples: &["cells.zarr solid.zarr"],
        inputs: &[Operand::LABELS],
        product: Product::Image,
    };

    type Report = FillHolesReport;

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, FillHolesReport>> {
        let input = setup.open_labels()?;
        let target = setup.plan_image(&input.template, Contents::Ids(input.dtype()))?;
        let grouping = Grouping::Holes([input.dtype(), target.array.dtype]);
        Ok(Box::new(move |job| {
            let labels = input.labels();
            let pieces = job.label_blocks(&labels, grouping, target.stored_chunks())?;
            let blocks = pieces.counts();
            let filled = MergedLabels::merge(pieces, SizeRange::ALL, &job.engine)?;
            job.write_image(Content::Runs(&filled), filled.block_shape(), &target)?;
            Ok(FillHolesReport { holes: filled.changes(), blocks, ..FillHolesReport::default() })
        }))
    }
}
