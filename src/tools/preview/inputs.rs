//! Opening the input, and the image that goes under it.

use super::PreviewOptions;
use super::operands::Volumes;
use crate::input::Arrays;
use crate::job::command::{Call, Command};
use crate::job::{OpenedInput, Setup};
use crate::options::Setting;
use crate::sources::aligned::{Alignment, Overlay};
use segtools_base::{Result, ensure};
use segtools_grid::Frame;
use std::path::PathBuf;
use std::sync::Arc;

pub(super) struct Inputs<'a> {
    pub setup: Setup<'a>,
    /// What the paths may stand for.
    pub arrays: &'a Arrays<'a>,
    pub volumes: Volumes,
    pub input: OpenedInput<'a>,
    pub underlay: Option<Underlay<'a>>,
}

/// The image under the input.
pub(super) struct Underlay<'a> {
    pub path: PathBuf,
    pub overlay: Arc<Overlay<'a>>,
    pub frame: Frame,
}

impl<'a> Inputs<'a> {
    pub fn open(options: &PreviewOptions, mut call: Call<'a>) -> Result<Self> {
        let arrays = call.arrays;
        let volumes = find_volumes(options, &call)?;
        call.inputs[0] = volumes.input.clone();
        // Where the user has named the image, the channel is one of that.
        let own_channel = call.settings.selection.channel.take_if(|_| volumes.is_named_by_image).map(Setting);
        let image_channel = options.image_channel.clone().or(own_channel);

        let mut setup = Setup::new(PreviewOptions::SIGNATURE.name, call)?;
        let input = setup.open_input()?;
        let volume = input.volume();
        ensure!(!volume.space.lens().contains(&0), Input, "{} has no voxels to draw", volume.name());
        let alignment = Alignment::new(&volume.placement(), options.align.as_deref())?.with_own_channels();
        let underlay = volumes.image.clone().map(|path| open_underlay(path, alignment, image_channel, &mut setup));
        Ok(Self { underlay: underlay.transpose()?, setup, arrays, volumes, input })
    }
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
