//! `preview`: three slices through a label volume, as a picture.

use super::measure::open_labels;
use crate::input::Input;
use crate::options::{RunOptions, SelectOptions, Setting};
use crate::pipeline::scan::share_chunks;
use crate::pipeline::second::{Second, parse_align};
use crate::session::{Output, Session, guards};
use clap::Args;
use derive_setters::Setters;
use segtools_base::encoding::mix;
use segtools_base::{Result, ensure, error};
use segtools_grid::{Region, Voxels};
use segtools_kernels::faces::spanned;
use segtools_volume::{Aligned, SampleBuffers, Volume};
use serde::Serialize;
use std::array::from_fn;
use std::path::Path;

/// The pixels along the volume's longest side.
const LONGEST_SIDE: f64 = 512.0;
const GAP: usize = 8;
const GAP_COLOUR: u8 = 255;

/// Draws the three middle slices of a label volume in label colours, true to aspect. A 2D image gives one.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, generate_private = false)]
pub struct Preview {
    /// An image to show in grey under the labels.
    #[arg(long)]
    #[setters(generate, into)]
    pub(crate) image: Option<Input<'static>>,
    /// The image's channel, by index or name. Default: the first.
    #[arg(long, value_name = "INDEX|NAME", requires = "image")]
    #[setters(generate, into)]
    image_channel: Option<Setting>,
    /// How the image is laid over the labels: `physical` (the default) or `extent`, which stretches it.
    #[arg(long, value_name = "HOW")]
    #[setters(generate, into)]
    align: Option<String>,
    /// Replace an existing picture.
    #[arg(long)]
    #[setters(generate)]
    overwrite: bool,
    #[command(flatten)]
    pub(crate) select: SelectOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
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

/// One slice: the label and the image's value at each pixel, row by row.
struct Slice {
    dims: [usize; 2],
    labels: Vec<u64>,
    greys: Vec<f64>,
}

impl Preview {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes a PNG of the first time point and channel.
    ///
    /// # Errors
    /// If an input cannot be read or aligned, the labels are floats, or the picture may not be written.
    pub fn run<'a>(&self, labels: impl Into<Input<'a>>, picture: impl AsRef<Path>) -> Result<PreviewReport> {
        let (labels, picture, mut session) =
            (labels.into(), picture.as_ref(), Session::new(&self.run, &Default::default())?);
        ensure!(
            picture.extension().is_some_and(|end| end.eq_ignore_ascii_case("png")),
            Usage,
            "{} must end in .png",
            picture.display()
        );
        let (mut volume, _) = open_labels(&labels, &self.select, &mut session)?;
        ensure!(!volume.space.lens().contains(&0), Input, "{} has no voxels to draw", volume.name());
        let align = parse_align(self.align.as_deref())?;
        let image = self
            .image
            .as_ref()
            .map(|image| Second::open(image, &volume.placement(), align, false, 1, &mut session))
            .transpose()?;
        let channel = image.as_ref().zip(self.image_channel.as_ref());
        let channel = channel.map_or(Ok(0), |(image, channel)| image.aligned.volume.find_channel(&channel.0))?;
        let output = Output::table(picture, self.overwrite, &session.access)?;
        guards::check_outputs(&session.inputs, std::slice::from_ref(&output))?;
        output.check_free(false)?;
        let resources = session.engine.resources;
        let needed = share_chunks(&mut volume, resources, 16)
            + volume.decode_memory()
            + image.as_ref().map_or(0, |image| image.needs([1; 3]).per_task);
        resources.require("decoding a chunk", needed, "")?;

        let (shape, size) = (volume.space.shape(), volume.space.voxel_size());
        let extents: [f64; 3] = from_fn(|axis| if shape[axis] > 1 { shape[axis] as f64 * size[axis] } else { 0.0 });
        let pixels = extents
            .map(|extent| ((extent / extents.into_iter().fold(0.0, f64::max) * LONGEST_SIDE).round() as usize).max(1));
        let across = shape.iter().position(|&len| len == 1).map_or(vec![0, 1, 2], |flat| vec![flat]);
        let progress = session.engine.monitor.stage("slices", Some(across.len() as u64));
        let slices = across.iter().map(|&axis| {
            progress
                .advance(1)
                .and_then(|()| cut(&volume, image.as_ref().map(|image| (&image.aligned, channel)), axis, pixels))
        });
        let (dims, colours) = draw(&slices.collect::<Result<Vec<_>>>()?);

        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, dims[1] as u32, dims[0] as u32);
        encoder.set_color(png::ColorType::Rgb);
        let encoded = encoder.write_header().and_then(|mut writer| writer.write_image_data(colours.as_flattened()));
        encoded.map_err(|cause| error!(Io, "cannot encode {}: {cause}", picture.display()))?;
        output.node().map(|node| node.write(&png)).transpose()?;
        Ok(PreviewReport { output: output.location(), width: dims[1], height: dims[0] })
    }
}

fn cut(volume: &Volume, image: Option<(&Aligned, u64)>, across: usize, mut pixels: [usize; 3]) -> Result<Slice> {
    pixels[across] = 1;
    let (shape, buffers) = (volume.space.shape(), &mut SampleBuffers::default());
    let indices: [Vec<u64>; 3] = from_fn(|axis| {
        (0..pixels[axis])
            .map(|pixel| ((pixel as f64 + 0.5) / pixels[axis] as f64 * shape[axis] as f64) as u64)
            .collect()
    });
    let bits = |voxels: Voxels| -> Vec<u64> {
        let voxels = voxels.rows().flat_map(|row| row.chunks(voxels.dtype.size()));
        voxels.map(|voxel| voxel.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))).collect()
    };
    let labels = bits(volume.sample([0, 0], &indices, buffers)?);
    let mut greys = vec![f64::NAN; labels.len()];
    if let Some((image, channel)) = image {
        let (last, covered) =
            (image.volume.space.shape().map(|len| len as i64 - 1), image.covered(&Region::whole([0, 0], shape)));
        let nearest = from_fn(|axis| {
            indices[axis].iter().map(|&index| image.maps[axis].nearest(index).clamp(0, last[axis]) as u64).collect()
        });
        let values =
            bits(image.volume.sample(image.frame([0, 0], Some(channel)), &nearest, &mut SampleBuffers::default())?);
        for ((grey, value), at) in
            greys.iter_mut().zip(values).zip(Region::whole([0, 0], pixels.map(|len| len as u64)).positions())
        {
            if (0..3).all(|axis| (covered.start[axis]..covered.end[axis]).contains(&indices[axis][at[axis] as usize])) {
                *grey = image.volume.dtype().float(value);
            }
        }
    }
    Ok(Slice { dims: spanned(across).map(|axis| pixels[axis]), labels, greys })
}

/// Puts the slice across z at the top left, that across y below it, and that across x, turned, to its right.
fn draw(slices: &[Slice]) -> ([usize; 2], Vec<[u8; 3]>) {
    let mut greys: Vec<f64> =
        slices.iter().flat_map(|slice| &slice.greys).copied().filter(|grey| grey.is_finite()).collect();
    greys.sort_by(f64::total_cmp);
    let [black, white] =
        [0.005, 0.995].map(|share| greys.get((greys.len() as f64 * share) as usize).copied().unwrap_or(0.0));
    let [height, width] = slices[0].dims;
    let dims = slices[0].dims.map(|len| len + slices.get(1).map_or(0, |slice| GAP + slice.dims[0]));
    let mut colours = vec![[GAP_COLOUR; 3]; dims[0] * dims[1]];
    for (number, slice) in slices.iter().enumerate() {
        for (pixel, (&label, grey)) in slice.labels.iter().zip(&slice.greys).enumerate() {
            let (row, column) = (pixel / slice.dims[1], pixel % slice.dims[1]);
            let (y, x) = [(row, column), (height + GAP + row, column), (column, width + GAP + row)][number];
            let grey = f64::from((255.0 * (grey - black) / (white - black)) as u8);
            let opacity = if label == 0 {
                0.0
            } else if greys.is_empty() {
                1.0
            } else {
                0.7
            };
            colours[y * dims[1] + x] = colour(label).map(|channel| (opacity * channel + (1.0 - opacity) * grey) as u8);
        }
    }
    (dims, colours)
}

/// A bright colour that follows from the id alone.
fn colour(label: u64) -> [f64; 3] {
    let [hue, saturation, brightness, ..] = mix([label]).to_le_bytes().map(|byte| f64::from(byte) / 255.0);
    [5.0, 3.0, 1.0].map(|offset| {
        let sector = (offset + 6.0 * hue) % 6.0;
        (190.0 + 65.0 * brightness) * (1.0 - (0.55 + 0.45 * saturation) * sector.min(4.0 - sector).clamp(0.0, 1.0))
    })
}
