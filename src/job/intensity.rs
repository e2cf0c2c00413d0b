//! Opening an intensity image, and choosing its channels.

use super::Setup;
use crate::options::TableOptions;
use crate::sources::aligned::{Alignment, Intensity};
use segtools_base::{Result, ensure};
use segtools_table::objects::Channels;

/// More channels than this are probably another axis.
const MOST_CHANNELS: u64 = 1024;

impl<'a> Setup<'a> {
    pub fn open_intensity(&mut self, options: &TableOptions, alignment: Alignment) -> Result<Option<Intensity<'a>>> {
        let Some(image) = &options.intensity else {
            ensure!(options.intensity_channel.is_empty(), Usage, "--intensity-channel needs --intensity");
            return Ok(None);
        };
        let overlay = self.open_overlay(&image.0, alignment.with_own_channels())?;
        let volume = overlay.volume();
        let asked = options.intensity_channel.iter().map(|channel| self.find_channel(volume, &channel.0));
        let mut channels = asked.collect::<Result<Vec<_>>>()?;
        if channels.is_empty() {
            let count = volume.space.frames()[1];
            ensure!(
                count <= MOST_CHANNELS,
                Usage,
                "{} has {count} channels; pick some with --intensity-channel",
                volume.name()
            );
            channels = (0..count).collect();
        }
        channels.sort_unstable();
        channels.dedup();
        Ok(Some(Intensity { overlay, channels }))
    }

    /// Warns if an image that is measured leaves out some of the labels.
    pub fn warn_of_cover(&self, Intensity { overlay, .. }: &Intensity) {
        if !overlay.aligned.covers_all() {
            let name = overlay.volume().name();
            self.warn(format!(
                "{name} covers only a part of the labels; voxels outside it are left out of its statistics"
            ));
        }
    }

    /// Says that the job's work on the blocks reads an image, or none.
    pub fn blocks_depend_on_intensity(&mut self, intensity: Option<&Intensity>) {
        self.blocks_depend_on("intensity", &intensity.map(|image| &image.overlay.spec.source.path));
        self.blocks_depend_on("intensity_channel", &intensity.map_or(&[][..], |image| &image.channels));
    }
}

/// What a table needs to know of an image.
pub(crate) fn describe(Intensity { overlay, channels }: &Intensity) -> Channels {
    let volume = overlay.volume();
    let names = volume.image().map(|image| image.channel_names()).unwrap_or_default();
    let name_of = |&channel: &u64| names.get(channel as usize).filter(|name| !name.is_empty());
    let named: Vec<_> = channels.iter().filter_map(name_of).collect();
    let are_distinct =
        named.len() == channels.len() && (1..named.len()).all(|place| !named[..place].contains(&named[place]));
    let suffix = |place: usize| match channels.len() {
        1 => String::new(),
        _ if are_distinct => format!("_{}", named[place]),
        _ => format!("_{}", channels[place]),
    };
    let suffixes = (0..channels.len()).map(suffix).collect();
    Channels { dtype: volume.dtype(), suffixes, cover_all: overlay.aligned.covers_all() }
}
