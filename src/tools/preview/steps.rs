//! The steps from the options to the picture.

use super::figure::{Contents, Figure};
use super::levels::{Level, Levels};
use super::operands::Volumes;
use super::scale_bar::ScaleBar;
use super::slices::{Sampler, Slice};
use super::view::View;
use super::{PreviewOptions, PreviewReport, legend, place, search, thresholds, values};
use crate::job::Setup;
use crate::job::command::Call;
use crate::options::Setting;
use crate::sources::aligned::{Alignment, Overlay};
use crate::sources::cast::{Cast, IDS_OF_FLOATS};
use crate::tools::picture::{Colour, Picture};
use segtools_base::{Result, ensure};
use segtools_blockwise::Engine;
use segtools_grid::Frame;
use segtools_volume::Volume;
use segtools_volume::image::Image;
use std::path::PathBuf;
use std::sync::Arc;

/// With fewer voxels in objects than this, there is no telling an image from labels.
const LEAST_VOXELS_TO_JUDGE: usize = 1000;

/// The image under the input.
struct Underlay<'a> {
    path: PathBuf,
    overlay: Arc<Overlay<'a>>,
    frame: Frame,
}

pub(super) fn run(options: &PreviewOptions, mut call: Call) -> Result<PreviewReport> {
    let choices = thresholds::parse(&options.foreground())?;
    let object = options.object_id()?;
    let arrays = call.arrays;
    let volumes = find_volumes(options, &call)?;
    call.inputs[0] = volumes.input.clone();
    // Where the user has named the image, the channel is one of that.
    let own_channel = call.settings.selection.channel.take_if(|_| volumes.is_named_by_image).map(Setting);
    let image_channel = options.image_channel.clone().or(own_channel);

    let mut setup = Setup::new("preview", call)?;
    let path = setup.destination()?.to_owned();
    let input = setup.open_input()?;
    let volume = input.volume();
    ensure!(!volume.space.lens().contains(&0), Input, "{} has no voxels to draw", volume.name());
    let alignment = Alignment::new(&volume.placement(), options.align.as_deref())?.with_own_channels();
    let underlay = volumes.image.clone().map(|path| open_underlay(path, alignment, image_channel, &mut setup));
    let underlay = underlay.transpose()?;
    let at = options.at.as_ref().map(|at| place::parse(&at.0, volume)).transpose()?;
    let output = Picture::plan(&path, options.overwrite, &mut setup)?;

    let trials = thresholds::resolve(&choices, &input, &setup)?;
    let mut levels = Levels::new(volume, [0, 0]);
    let view = match object {
        Some(id) => {
            levels.open_coarser(&volumes.input, arrays, &setup, |_| true);
            let found = search::find(id, &levels, &setup.engine)?;
            View::framing(&volume.space, &found.bounds, found.place)
        }
        None => View::of_whole(&volume.space, at.unwrap_or(volume.space.shape().map(|len| len / 2))),
    };
    let mut planes = view.planes();
    if trials.len() > 1 {
        // The next threshold goes where the third slice would.
        planes.truncate(2);
    }

    let sampler = Sampler { view: &view, aligned: None };
    // A coarser level holds means, whose foreground is not the one that `label` takes.
    if object.is_none() && trials.is_empty() {
        levels.open_coarser(&volumes.input, arrays, &setup, |factors| sampler.is_served_by(factors));
    }
    let level = levels.coarsest_where(|factors| sampler.is_served_by(factors));
    let image_sampler = Sampler { view: &view, aligned: underlay.as_ref().map(|image| &image.overlay.aligned) };
    let image_levels = underlay.as_ref().map(|image| {
        let mut levels = Levels::new(image.overlay.volume(), image.frame);
        levels.open_coarser(&image.path, arrays, &setup, |factors| image_sampler.is_served_by(factors));
        levels
    });
    let image_level = image_levels.as_ref().map(Levels::coarsest);

    let scale_bar = ScaleBar::of(&view, &volume.space);
    let figure = Figure {
        view: &view,
        volume,
        planes: &planes,
        trials: &trials,
        scale_bar: &scale_bar,
        caption: caption(&volumes, &level, image_level.as_ref()),
        chosen_object: object,
        has_cross: at.is_some(),
        is_filled: !options.outline,
    };
    check_memory(&figure, &level, image_level.as_ref(), &setup.engine)?;

    let volume_count = 1 + u64::from(image_level.is_some());
    let progress = setup.engine.monitor.stage("slices", Some(planes.len() as u64 * volume_count));
    let slices = sampler.read(&level, &planes, &progress)?;
    let image = image_level.map(|level| image_sampler.read(&level, &planes, &progress)).transpose()?;
    drop(progress);
    let mut contents = Contents { input: slices, input_holds_ids: false, image };
    if !options.asks_for_values() && (!volumes.is_image || object.is_some()) {
        take_as_ids(&mut contents, &level, options, &setup.engine)?;
    }
    let picture = figure.draw(&contents);
    picture.write(&output)?;
    Ok(PreviewReport {
        output: output.location(),
        width: picture.width,
        height: picture.height,
        at: volume.space.spatial().map(|(axis, _)| view.place[axis] + volume.offset[axis + 2]).collect(),
        level: level.number,
        scale_bar: scale_bar.text,
    })
}

fn find_volumes(options: &PreviewOptions, call: &Call) -> Result<Volumes> {
    if options.labels_name.is_none() && call.stored_input().is_err() {
        return Ok(Volumes::plain(&call.inputs[0], options));
    }
    Volumes::find(call.stored_input()?, options, &call.settings.access(), &call.settings.engine()?.monitor)
}

fn open_underlay<'a>(
    path: PathBuf,
    alignment: Alignment,
    channel: Option<Setting>,
    setup: &mut Setup<'a>,
) -> Result<Underlay<'a>> {
    let overlay = setup.open_overlay(&path, alignment)?;
    let channel = channel.map_or(Ok(0), |channel| setup.find_channel(overlay.volume(), &channel.0))?;
    let frame = overlay.aligned.frame([0, 0], Some(channel));
    Ok(Underlay { path, overlay, frame })
}

/// Says what was chosen where there was a choice.
fn caption(volumes: &Volumes, input: &Level, image: Option<&Level>) -> String {
    let mut parts = volumes.caption.clone();
    if input.volume.uncropped.frames()[0] > 1 {
        parts.push("first time point".to_owned());
    }
    parts.extend(channel_name(input).map(|name| format!("channel {name}")));
    parts.extend(image.and_then(channel_name).map(|name| format!("image channel {name}")));
    if input.number > 0 {
        parts.push(format!("level {}", input.number));
    }
    parts.join(" · ")
}

/// `None` for the only channel.
fn channel_name(level: &Level) -> Option<String> {
    let volume = level.volume;
    let index = volume.offset[1] + level.frame[1];
    let names = volume.image().map(Image::channel_names).unwrap_or_default();
    let name = names.into_iter().nth(index as usize).filter(|name| !name.is_empty());
    (volume.uncropped.frames()[1] > 1).then(|| name.unwrap_or_else(|| index.to_string()))
}

fn check_memory(figure: &Figure, input: &Level, image: Option<&Level>, engine: &Engine) -> Result<()> {
    let pixels = figure.view.pixels;
    let in_slices: usize = figure.planes.iter().map(|plane| pixels[plane.vertical] * pixels[plane.horizontal]).sum();
    let volumes = || std::iter::once(input).chain(image).map(|level| level.volume);
    let for_ids = if input.volume.dtype().is_float() && figure.trials.is_empty() { IDS_OF_FLOATS.size() } else { 0 };
    // A slice is copied out of the buffer that it is read into.
    let per_pixel = for_ids + volumes().map(|volume| 2 * volume.dtype().size()).sum::<usize>();
    let for_reading = |volume: &Volume| volume.decode_memory() + volume.shared_memory();
    let for_reading = volumes().map(for_reading).max().unwrap_or_default();
    // The PNG file may be as large as the picture.
    let layout = figure.layout();
    let for_picture = 2 * size_of::<Colour>() as u64 * layout.width as u64 * layout.height as u64;
    let for_legend = legend::MOST_BYTES.max(values::MOST_BYTES);
    let bytes = (in_slices * per_pixel) as u64 + for_reading + for_picture + for_legend;
    engine.resources.require("the picture", bytes, "draw less with --roi")
}

/// Floats that are no ids stay an image, unless the options need ids.
fn take_as_ids(contents: &mut Contents, level: &Level, options: &PreviewOptions, engine: &Engine) -> Result<()> {
    if let Some(cast) = Cast::to_ids(level.volume) {
        match contents.input.iter().map(|slice| slice.to_ids(&cast, level)).collect() {
            Ok(ids) => contents.input = ids,
            Err(cause) if options.asks_for_ids() => return Err(cause),
            Err(_) => return Ok(()),
        }
    }
    contents.input_holds_ids = true;
    let is_known = options.asks_for_ids() || level.volume.image().is_some_and(Image::is_labels);
    if !is_known && contents.input.first().is_some_and(looks_like_image) {
        engine.monitor.note("the values are drawn as ids, but most differ from the next; for an image, pass --grey");
    }
    Ok(())
}

/// Whether most voxels that are not 0 differ from the next such.
fn looks_like_image(slice: &Slice) -> bool {
    let mut voxels = 0;
    let mut changes = 0;
    for row in 0..slice.height() {
        let values = Vec::from_iter(slice.voxels_in_row(row).filter(|&bits| bits != 0));
        voxels += values.len();
        changes += values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    }
    voxels >= LEAST_VOXELS_TO_JUDGE && changes > voxels / 2
}
