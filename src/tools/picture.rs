//! A picture in memory, and the PNG file that it goes to.

use crate::job::Setup;
use crate::job::output::Output;
use segtools_base::{Result, ensure, error};
use std::path::Path;

pub(super) struct Picture {
    pub height: usize,
    pub width: usize,
    /// Red, green and blue, row by row.
    pub colours: Vec<[u8; 3]>,
}

impl Picture {
    pub fn white(height: usize, width: usize) -> Self {
        Self { height, width, colours: vec![[255; 3]; height * width] }
    }

    /// Names the file, once the inputs are open. Fails if it may not be written.
    pub fn plan(path: &Path, overwrite: bool, setup: &mut Setup) -> Result<Output> {
        let is_png = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("png"));
        ensure!(is_png, Usage, "{} must end in .png", path.display());
        let output = Output::file(path, overwrite, &setup.settings.access())?;
        setup.add_output(&output);
        setup.check_outputs()?;
        output.check_free(false)?;
        Ok(output)
    }

    pub fn write(&self, output: &Output) -> Result<()> {
        let png = self.to_png().map_err(|cause| error!(Io, "cannot encode {}: {cause}", output.location()))?;
        output.node().map_or(Ok(()), |node| node.write(&png).map(drop))
    }

    fn to_png(&self) -> Result<Vec<u8>, png::EncodingError> {
        let mut png = Vec::new();
        let mut encoder = png::Encoder::new(&mut png, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(self.colours.as_flattened())?;
        Ok(png)
    }
}
