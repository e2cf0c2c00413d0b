//! Running on every field of an HCS plate.

use segtools_macros::options;

#[options]
#[command(next_help_heading = "Plates")]
pub(crate) struct PlateInputOptions {
    /// For an HCS plate: read every field's `labels/NAME`, and not its image.
    #[arg(long, value_name = "NAME")]
    pub labels_name: Option<String>,
}

#[options]
#[command(next_help_heading = "Plates")]
pub(crate) struct PlateOutputOptions {
    /// For an HCS plate: write every field's `labels/NAME`.
    #[arg(long, value_name = "NAME")]
    #[no_setter]
    pub out_name: Option<String>,
}
