//! The line under the picture, which says what was chosen where there was a choice.

use super::levels::Level;
use super::operands::Volumes;
use segtools_volume::image::Image;

pub(super) fn of(volumes: &Volumes, input: &Level, image: Option<&Level>) -> String {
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
