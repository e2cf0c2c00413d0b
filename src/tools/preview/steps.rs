//! The steps from the options to the picture.

use super::figure::{Contents, Figure};
use super::inputs::Inputs;
use super::levels::Levels;
use super::scale_bar::ScaleBar;
use super::slices::Sampler;
use super::thresholds::Trial;
use super::view::View;
use super::{PreviewOptions, PreviewReport, caption, ids, memory, place, search, thresholds};
use crate::job::command::Call;
use crate::job::output::Output;
use crate::tools::picture::Picture;
use segtools_base::Result;

pub(super) fn run(options: &PreviewOptions, call: Call) -> Result<PreviewReport> {
    let choices = thresholds::parse(&options.foreground())?;
    let object = options.object_id()?;
    let mut inputs = Inputs::open(options, call)?;
    let path = inputs.setup.destination()?.to_owned();
    let output = Picture::plan(&path, options.overwrite, &mut inputs.setup)?;

    let Inputs { setup, arrays, volumes, input, .. } = &inputs;
    let volume = input.volume();
    let mut levels = Levels::new(volume, [0, 0]);
    let room = memory::room_for_pixels(&inputs, choices.len());
    let view = match (object, &options.at) {
        (Some(id), _) => {
            levels.open_coarser(&volumes.input, arrays, setup, |_| true);
            let found = search::find(id, &levels, &setup.engine)?;
            View::framing(&volume.space, &found.bounds, found.place, room)
        }
        (None, Some(at)) => View::of_whole(&volume.space, place::parse(&at.0, volume)?, room),
        (None, None) => View::of_whole(&volume.space, volume.space.shape().map(|len| len / 2), room),
    };
    // A coarser level holds means, whose foreground is not the one that `label` takes.
    if object.is_none() && choices.is_empty() {
        let sampler = Sampler::of_input(&view);
        levels.open_coarser(&volumes.input, arrays, setup, |factors| sampler.is_served_by(factors));
    }
    let trials = thresholds::resolve(&choices, input, setup)?;
    Drawing { options, inputs: &inputs, view, levels, trials, object }.write(&output)
}

/// All that has been decided before the slices are read.
struct Drawing<'a, 'call> {
    options: &'a PreviewOptions,
    inputs: &'a Inputs<'call>,
    view: View,
    /// The input's.
    levels: Levels<'a>,
    trials: Vec<Trial>,
    object: Option<i128>,
}

impl Drawing<'_, '_> {
    fn write(&self, output: &Output) -> Result<PreviewReport> {
        let Self { options, view, trials, .. } = self;
        let Inputs { setup, arrays, volumes, input, underlay } = self.inputs;
        let volume = input.volume();
        let sampler = Sampler::of_input(view);
        let level = self.levels.coarsest_where(|factors| sampler.is_served_by(factors));
        let image_sampler = Sampler { view, aligned: underlay.as_ref().map(|image| &image.overlay.aligned) };
        let image_levels = underlay.as_ref().map(|image| {
            let mut levels = Levels::new(image.overlay.volume(), image.frame);
            levels.open_coarser(&image.path, arrays, setup, |factors| image_sampler.is_served_by(factors));
            levels
        });
        let image_level = image_levels.as_ref().map(Levels::coarsest);

        let mut planes = view.planes();
        if trials.len() > 1 {
            // The next threshold goes where the third slice would.
            planes.truncate(2);
        }
        let figure = Figure {
            view,
            volume,
            planes: &planes,
            trials,
            scale_bar: ScaleBar::of(view, &volume.space),
            caption: caption::of(volumes, &level, image_level.as_ref()),
            chosen_object: self.object,
            has_cross: options.at.is_some(),
            is_filled: !options.outline,
        };
        memory::check(&figure, level.volume, image_level.map(|level| level.volume), &setup.engine)?;

        let volume_count = 1 + u64::from(image_level.is_some());
        let progress = setup.engine.monitor.stage("slices", Some(planes.len() as u64 * volume_count));
        let mut contents = Contents {
            input: sampler.read(&level, &planes, &progress)?,
            image: image_level.map(|level| image_sampler.read(&level, &planes, &progress)).transpose()?,
            input_holds_ids: false,
        };
        drop(progress);
        let is_image = options.asks_for_values() || volumes.is_image && self.object.is_none();
        if !is_image {
            ids::take_as_ids(&mut contents, &level, options.asks_for_ids(), &setup.engine.monitor)?;
        }

        let picture = figure.draw(&contents);
        picture.write(output)?;
        Ok(PreviewReport {
            output: output.location(),
            width: picture.width,
            height: picture.height,
            at: volume.space.spatial().map(|(axis, _)| view.place[axis] + volume.offset[axis + 2]).collect(),
            level: level.number,
            scale_bar: figure.scale_bar.text,
        })
    }
}
