//! `preview`: three slices through a label volume, as a picture.

use super::picture::Picture;
use crate::builder::{self, Builder, Operands};
use crate::input::Input;
use crate::job::Setup;
use crate::job::command::{Call, Command, Finished, Operand, Product, Signature};
use crate::job::report::Report;
use crate::options::{RunOptions, SelectOptions, Setting, VolumePath};
use crate::sources::aligned::{Alignment, Overlay};
use crate::sources::cast::{Cast, IDS_OF_FLOATS};
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure};
use segtools_grid::{Region, Space, Voxels};
use segtools_kernels::faces::spanned;
use segtools_macros::options;
use segtools_volume::{SampleBuffers, Volume};
use serde::Serialize;
use std::array::from_fn;
use std::path::Path;
use std::sync::Arc;

/// The pixels along the volume's longest side.
const LONGEST_SIDE: f64 = 512.0;
const GAP: usize = 8;

/// Draws the three middle slices of a label volume in label colours, true to aspect. A 2D image gives one.
#[options(Preview)]
pub struct PreviewOptions {
    /// An image to show in grey under the labels.
    #[arg(long)]
    image: Option<VolumePath>,
    /// The image's channel, by index or name. Default: the first.
    #[arg(long, value_name = "INDEX|NAME", requires = "image")]
    image_channel: Option<Setting>,
    /// How the image is laid over the labels: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    align: Option<String>,
    /// Replace an existing picture.
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    select: SelectOptions,
    #[command(flatten)]
    run: RunOptions,
}

impl Builder<'_, PreviewOptions> {
    /// Writes a PNG of the first time point and channel.
    ///
    /// # Errors
    /// If an input cannot be read or aligned, a label is no whole number, or the picture may not be written.
    pub fn run<'i>(&self, labels: impl Into<Input<'i>>, picture: impl AsRef<Path>) -> Result<PreviewReport> {
        builder::report(self, Operands::to_path([labels.into()], picture))
    }
}

/// What [`Preview`] drew.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PreviewReport {
    /// The absolute path or URL of the picture.
    pub output: String,
    /// In pixels.
    pub width: usize,
    /// In pixels.
    pub height: usize,
}

impl Report for PreviewReport {
    fn summary(&self) -> String {
        format!("{} x {} pixels in {}", self.width, self.height, self.output)
    }
}

impl Command for PreviewOptions {
    const SIGNATURE: Signature = Signature {
        name: "preview",
        about: "Draw three orthogonal slices in label colours",
        examples: &["mito.zarr mito.png", "mito.zarr mito.png --image em.zarr --roi :,0:2000,0:2000"],
        inputs: &[Operand::LABELS],
        product: Product::Picture,
    };

    type Report = PreviewReport;

    fn execute(&self, call: Call) -> Result<Finished<PreviewReport>> {
        let mut setup = Setup::new(Self::SIGNATURE.name, call.shortened())?;
        let path = setup.destination()?.to_owned();
        let input = setup.open_labels()?;
        let labels = input.volume();
        ensure!(!labels.space.lens().contains(&0), Input, "{} has no voxels to draw", labels.name());
        let backdrop = self.open_backdrop(labels, &mut setup)?;
        let output = Picture::plan(&path, self.overwrite, &mut setup)?;
        let for_backdrop = backdrop.as_ref().map_or(0, |backdrop| backdrop.image.needs([1; 3]).per_task);
        setup.engine.resources.require("decoding a chunk", labels.decode_memory() + for_backdrop, "")?;

        let flat_axis = labels.space.shape().iter().position(|&len| len == 1);
        let across = flat_axis.map_or(vec![0, 1, 2], |flat| vec![flat]);
        let progress = setup.engine.monitor.stage("slices", Some(across.len() as u64));
        let mut slices = Vec::new();
        for axis in across {
            progress.advance(1)?;
            slices.push(Slice::cut(labels, backdrop.as_ref(), axis)?);
        }
        let picture = draw(&slices);
        picture.write(&output)?;
        Ok(PreviewReport { output: output.location(), width: picture.width, height: picture.height }.into())
    }
}

impl PreviewOptions {
    fn open_backdrop<'a>(&self, labels: &Volume, setup: &mut Setup<'a>) -> Result<Option<Backdrop<'a>>> {
        let alignment = Alignment::new(&labels.placement(), self.align.as_deref())?.with_own_channels();
        let Some(path) = &self.image else { return Ok(None) };
        let image = setup.open_overlay(&path.0, alignment)?;
        let channel =
            self.image_channel.as_ref().map_or(Ok(0), |channel| setup.find_channel(image.volume(), &channel.0))?;
        Ok(Some(Backdrop { image, channel }))
    }
}

/// What is shown in grey.
struct Backdrop<'a> {
    image: Arc<Overlay<'a>>,
    channel: u64,
}

impl Backdrop<'_> {
    /// The image's values at a lattice of the labels' voxels, and NaN where it does not reach.
    fn sample(&self, indices: &[Vec<u64>; 3], labels: &Space) -> Result<Vec<f64>> {
        let image = &self.image.aligned;
        let last = image.volume.space.shape().map(|len| len as i64 - 1);
        let nearest = from_fn(|axis| {
            indices[axis].iter().map(|&index| image.maps[axis].nearest(index).clamp(0, last[axis]) as u64).collect()
        });
        let frame = image.frame([0, 0], Some(self.channel));
        let values = bits(image.volume.sample(frame, &nearest, &mut SampleBuffers::default())?);
        let covered = image.covered(&Region::whole([0, 0], labels.shape()));
        let is_covered = |pixel: [u64; 3]| {
            (0..3).all(|axis| (covered.start[axis]..covered.end[axis]).contains(&indices[axis][pixel[axis] as usize]))
        };
        let pixels = Region::whole([0, 0], from_fn(|axis| indices[axis].len() as u64)).positions();
        let grey = |(pixel, value)| if is_covered(pixel) { image.volume.dtype().float(value) } else { f64::NAN };
        Ok(pixels.zip(values).map(grey).collect())
    }
}

fn bits(voxels: Voxels) -> Vec<u64> {
    let each = voxels.rows().flat_map(|row| row.chunks(voxels.dtype.size()));
    each.map(|voxel| voxel.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))).collect()
}

/// The bits of the ids at a lattice of voxels.
fn sample_ids(labels: &Volume, indices: &[Vec<u64>; 3]) -> Result<Vec<u64>> {
    let mut buffers = SampleBuffers::default();
    let voxels = labels.sample([0, 0], indices, &mut buffers)?;
    let Some(cast) = Cast::to_ids(labels) else { return Ok(bits(voxels)) };
    let mut ids = Vec::new();
    let index = |axis: usize, pixel: usize| indices[axis][pixel];
    cast.apply(voxels, (&labels.space, [0, 0]), index, &mut |row| ids.extend_from_slice(row))?;
    Ok(bits(Voxels::packed(&ids, IDS_OF_FLOATS, voxels.dims)))
}

/// The label and the image's value at each pixel, row by row.
struct Slice {
    height: usize,
    width: usize,
    labels: Vec<u64>,
    greys: Vec<f64>,
}

impl Slice {
    /// The middle slice across an axis.
    fn cut(volume: &Volume, backdrop: Option<&Backdrop>, across: usize) -> Result<Self> {
        let shape = volume.space.shape();
        let mut pixels = pixels_along_axes(&volume.space);
        pixels[across] = 1;
        let index_of =
            |axis: usize, pixel: usize| ((pixel as f64 + 0.5) / pixels[axis] as f64 * shape[axis] as f64) as u64;
        let indices: [Vec<u64>; 3] = from_fn(|axis| (0..pixels[axis]).map(|pixel| index_of(axis, pixel)).collect());
        let labels = sample_ids(volume, &indices)?;
        let greys = match backdrop {
            Some(backdrop) => backdrop.sample(&indices, &volume.space)?,
            None => vec![f64::NAN; labels.len()],
        };
        let [height, width] = spanned(across).map(|axis| pixels[axis]);
        Ok(Self { height, width, labels, greys })
    }
}

/// In proportion to the volume's physical extent.
fn pixels_along_axes(space: &Space) -> [usize; 3] {
    let shape = space.shape();
    let extents: [f64; 3] =
        from_fn(|axis| if shape[axis] > 1 { shape[axis] as f64 * space.voxel_size()[axis] } else { 0.0 });
    let longest = extents.into_iter().fold(0.0, f64::max);
    extents.map(|extent| ((extent / longest * LONGEST_SIDE).round() as usize).max(1))
}

/// Puts the slice across z at the top left, that across y below it, and that across x, turned, to its right.
fn draw(slices: &[Slice]) -> Picture {
    let mut greys: Vec<f64> =
        slices.iter().flat_map(|slice| &slice.greys).copied().filter(|grey| grey.is_finite()).collect();
    greys.sort_by(f64::total_cmp);
    let [black, white] =
        [0.005, 0.995].map(|share| greys.get((greys.len() as f64 * share) as usize).copied().unwrap_or(0.0));
    let label_opacity = if greys.is_empty() { 1.0 } else { 0.7 };

    let first = &slices[0];
    let margin = slices.get(1).map_or(0, |slice| GAP + slice.height);
    let height = first.height + margin;
    let width = first.width + margin;
    let mut picture = Picture::white(height, width);
    for (number, slice) in slices.iter().enumerate() {
        for (pixel, (&label, grey)) in slice.labels.iter().zip(&slice.greys).enumerate() {
            let row = pixel / slice.width;
            let column = pixel % slice.width;
            let [y, x] = [[row, column], [first.height + GAP + row, column], [column, first.width + GAP + row]][number];
            let grey = f64::from((255.0 * (grey - black) / (white - black)) as u8);
            let opacity = if label == 0 { 0.0 } else { label_opacity };
            picture.colours[y * width + x] =
                colour(label).map(|channel| (opacity * channel + (1.0 - opacity) * grey) as u8);
        }
    }
    picture
}

/// A bright colour that follows from the id alone.
fn colour(label: u64) -> [f64; 3] {
    let [hue, saturation, brightness, ..] = mix([label]).to_le_bytes().map(|byte| f64::from(byte) / 255.0);
    [5.0, 3.0, 1.0].map(|offset| {
        let sector = (offset + 6.0 * hue) % 6.0;
        (190.0 + 65.0 * brightness) * (1.0 - (0.55 + 0.45 * saturation) * sector.min(4.0 - sector).clamp(0.0, 1.0))
    })
}
