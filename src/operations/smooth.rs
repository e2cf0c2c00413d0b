//! `smooth`: a Gaussian filter. `docs/architecture.md` explains by this module how an operation is written.

use crate::builder::image_methods;
use crate::job::command::{Operand, Product, Signature};
use crate::job::image::Contents;
use crate::job::report::ImageReport;
use crate::job::{OpenedInput, Operation, Setup, Stages};
use crate::options::{ImageOptions, Setting, voxels_along_axes};
use crate::sources::halo::{Kernel, Stencil};
use crate::sources::rebuild::Part;
use crate::sources::voxels::SharedVoxels;
use segtools_base::{Result, ensure, error};
use segtools_grid::{DataType, Index, Space};
use segtools_kernels::Instructions;
use segtools_kernels::gaussian::{Gaussian, GaussianBuffers};
use segtools_macros::options;
use serde::{Deserialize, Serialize};

/// The largest sigma, in voxels. The filter then reaches 1,024 voxels to every side.
const MOST_SIGMA: f64 = 256.0;

/// Smooths an image as `scipy.ndimage.gaussian_filter` does by default, in float32.
///
/// ```
/// let image = ndarray::array![[0_u8, 0, 0], [0, 90, 0], [0, 0, 0]];
/// let smoothed = segtools::Smooth::new().sigma(0.5).to_array::<f32>(&image)?;
/// assert_eq!(smoothed[[1, 1]].round(), 56.0);
/// # Ok::<(), segtools::Error>(())
/// ```
#[options(Smooth)]
pub struct SmoothOptions {
    /// The standard deviation: physical (`16nm`) or in voxels (`2`), for all axes or for each (`0,2,2`).
    #[arg(long, value_name = "LENGTH", required = true, allow_hyphen_values = true)]
    sigma: Option<Setting>,
    #[command(flatten)]
    image: ImageOptions,
}

image_methods!(SmoothOptions => ImageReport, input);

impl Operation for SmoothOptions {
    const SIGNATURE: Signature = Signature {
        name: "smooth",
        about: "Smooth an image with a Gaussian, as scipy.ndimage.gaussian_filter does",
        examples: &["probs.zarr smooth.zarr --sigma 16nm", "cells.zarr smooth.zarr --sigma 0,2,2"],
        inputs: &[Operand::VOLUME],
        product: Product::Image,
    };

    type Report = ImageReport;

    fn parts() -> Vec<Part> {
        vec![Smoothing::part()]
    }

    fn plan<'a>(&'a self, setup: &mut Setup<'a>) -> Result<Stages<'a, ImageReport>> {
        let sigma = self.sigma.as_ref().ok_or_else(|| error!(Usage, "smoothing needs --sigma, such as 16nm"))?;
        let input = setup.open_input()?;
        let smoothing = Smoothing::parse("--sigma", sigma, input.space())?;
        setup.blocks_depend_on("sigma", sigma);
        let target = setup.plan_image(&input.template, Contents::Floats(input.volume().kind()))?;
        let smoothed = smoothing.over(input.voxels());
        Ok(Box::new(move |job| Ok(job.write_voxels(&*smoothed, &target)?.report)))
    }
}

/// An input's voxels, after `--smooth` if that is given.
pub(super) fn if_asked<'a>(
    sigma: Option<&Setting>,
    input: &OpenedInput<'a>,
    setup: &mut Setup,
) -> Result<SharedVoxels<'a>> {
    setup.blocks_depend_on("smooth", &sigma);
    let Some(sigma) = sigma else { return Ok(input.voxels()) };
    Ok(Smoothing::parse("--smooth", sigma, input.space())?.over(input.voxels()))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Smoothing {
    /// In voxels.
    sigma: [f64; 3],
}

impl Smoothing {
    fn parse(flag: &str, Setting(text): &Setting, space: &Space) -> Result<Self> {
        let given = voxels_along_axes(flag, text, space)?;
        // Along an axis of one voxel, smoothing changes nothing.
        let sigma = std::array::from_fn(|axis| if space.shape()[axis] > 1 { given[axis] } else { 0.0 });
        ensure!(
            sigma.iter().all(|&sigma| sigma <= MOST_SIGMA),
            Usage,
            "{flag} {text} is over the limit of {MOST_SIGMA} voxels; check its unit, or smooth a coarser --level"
        );
        Ok(Self { sigma })
    }
}

impl Stencil for Smoothing {
    const NAME: &str = "gaussian";

    fn halo(&self) -> Index {
        Gaussian::new(self.sigma).radius()
    }

    fn dtype(&self, _: DataType) -> DataType {
        DataType::Float32
    }

    fn fill(&self, input: DataType, fill: u64) -> Option<u64> {
        Some(DataType::Float32.float_bits(input.float(fill)))
    }

    fn memory(&self, shape: Index) -> u64 {
        Gaussian::new(self.sigma).memory(shape)
    }

    fn kernel(&self) -> Kernel<'_> {
        let gaussian = Gaussian::new(self.sigma);
        let mut buffers = GaussianBuffers::default();
        Box::new(move |padded, visit| {
            let mut emit = |z, plane: &[f32]| visit(z, bytemuck::cast_slice(plane));
            gaussian.smooth(padded.voxels, padded.offset, padded.dims, &mut buffers, Instructions::Best, &mut emit)
        })
    }
}
