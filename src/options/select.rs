//! Which part of the input is read, and corrections to its metadata.

use super::Setting;
use clap::ArgAction;
use segtools_macros::options;
use segtools_volume::Selection;

#[options]
#[command(next_help_heading = "Input")]
pub(crate) struct SelectOptions {
    /// The level of a multiscale image; 0 is the finest.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub level: usize,
    /// Read only this channel, by index or name. `name:1` is the channel named 1.
    #[arg(long, value_name = "INDEX|NAME")]
    pub channel: Option<Setting>,
    /// Treat a crop as the whole array, such as `0:100,:,500:900`.
    #[arg(long, value_name = "RANGES")]
    pub roi: Option<String>,
    /// Name the axes, such as `zyx` or `tcyx`, in place of the metadata.
    #[arg(long, value_name = "LETTERS")]
    pub axes: Option<String>,
    /// The voxel size along each spatial axis, or one for all, in place of the metadata's.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set)]
    pub voxel_size: Vec<f64>,
    /// The unit of the voxel size, such as `nm` or `um`.
    #[arg(long)]
    pub unit: Option<String>,
    /// The first voxel's centre along each spatial axis, in place of the metadata's.
    #[arg(long, value_name = "Z,Y,X", value_delimiter = ',', action = ArgAction::Set, allow_hyphen_values = true)]
    pub origin: Vec<f64>,
    /// The coordinate system, where the metadata offers several. Default: the first.
    #[arg(long, value_name = "NAME")]
    pub coordinates: Option<String>,
}

impl SelectOptions {
    pub fn selection(&self) -> Selection {
        Selection {
            level: self.level,
            channel: self.channel.clone().map(|channel| channel.0),
            roi: self.roi.clone(),
            axes: self.axes.clone(),
            voxel_size: Some(self.voxel_size.clone()).filter(|sizes| !sizes.is_empty()),
            unit: self.unit.clone(),
            origin: Some(self.origin.clone()).filter(|origin| !origin.is_empty()),
            coordinates: self.coordinates.clone(),
            ignores_faults: false,
        }
    }
}
