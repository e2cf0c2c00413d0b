//! `pyramid`: adding coarser levels to an image, in place.

use crate::ImageReport;
use crate::input::Input;
use crate::options::{ClusterOptions, RunOptions, Setting, Template, WorkOptions};
use crate::pipeline::dense::{Dense, Operation, Origin};
use crate::pipeline::image::{coarser_array, dense_piece, halvings};
use crate::pipeline::write::{Content, Writing};
use crate::session::{Output, Request, Session};
use clap::Args;
use derive_setters::Setters;
use segtools_base::{Result, ensure, error};
use segtools_kernels::downsample::Method;
use segtools_volume::Selection;
use segtools_volume::write::{ArraySpec, Codec, metadata};
use serde_json::{Value, json};
use std::path::Path;

/// Adds coarser levels to an OME-Zarr image, each from the one before. Existing levels stay.
#[derive(Args, Clone, Debug, Default, Setters)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[setters(strip_option, into, generate_private = false)]
pub struct Pyramid {
    /// The number of levels in the end, or `auto` (the default) to stop when no axis is over 256.
    #[arg(long, value_name = "N|auto")]
    #[setters(generate)]
    num_levels: Option<Setting>,
    /// `mode`, `mean` or `nearest`. Default: mode for label images, else mean.
    #[arg(long, value_name = "mode|mean|nearest")]
    #[setters(generate)]
    method: Option<String>,
    #[command(flatten)]
    pub(crate) work: WorkOptions,
    #[command(flatten)]
    pub(crate) run: RunOptions,
    #[command(flatten)]
    pub(crate) cluster: ClusterOptions,
}

impl Pyramid {
    /// The default options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the levels. Each is listed only once it is complete.
    ///
    /// # Errors
    /// If this is no OME-Zarr image that can be written, something else has a new level's name, or the observer cancels.
    pub fn run(&self, image: impl AsRef<Path>) -> Result<ImageReport> {
        let (input, mut session) = (Input::from(image.as_ref()), Session::new(&self.run, &self.cluster)?);
        let bare = || {
            error!(
                Input,
                "{} is not an OME-Zarr image; make one with `segtools convert --num-levels auto`",
                image.as_ref().display()
            )
        };
        let (first, _) = session.open(&input, &Selection::default())?;
        let multiscale = first
            .image()
            .and_then(|image| image.multiscale.clone())
            .filter(|found| found.entry()["axes"].is_array())
            .ok_or_else(bare)?;
        ensure!(
            multiscale.entry()["datasets"][multiscale.levels.len() - 1]["coordinateTransformations"].is_array(),
            Input,
            "{} is older than OME-Zarr 0.4, and does not say how its levels lie; use `segtools convert --num-levels auto`",
            multiscale.node
        );
        let parse = |name: &str| {
            serde_json::from_value(name.into()).map_err(|_| error!(Usage, "--method is mode, mean or nearest"))
        };
        let method = self
            .method
            .as_deref()
            .map_or(Ok(if first.kind().is_labels { Method::Mode } else { Method::Mean }), parse)?;
        let (existing, root) = (multiscale.levels.len(), Input::from(multiscale.node.to_string()));
        let (last, mut source) =
            root.open(&Selection { level: existing - 1, ..Selection::default() }, &session.access)?;
        let levels =
            halvings(&last.space, existing, self.num_levels.as_ref().map_or("auto", |count| &count.0), method)?;
        self.work.given_block_shape(&last.space)?;

        // A level's own transform leaves out the group's, which applies to the new levels too.
        let (mut own, mut outputs) = (multiscale.own_transform(existing - 1, &last.space)?, Vec::new());
        for (number, level) in (existing..).zip(&levels) {
            for (axis, factor) in level.factors.into_iter().enumerate().filter(|(_, factor)| *factor > 1.0) {
                own.edit(axis + 2, |axis| {
                    axis.origin += if method == Method::Nearest { 0.0 } else { axis.scale * (factor - 1.0) / 2.0 };
                    axis.scale *= factor;
                });
            }
            let path = next_path(&multiscale.levels[existing - 1], number + 1 - existing, number);
            ensure!(
                !multiscale.levels.contains(&path),
                Refused,
                "{} lists a level {path} already; rename it",
                multiscale.node
            );
            outputs.push(Output::level(&multiscale, &path, metadata::dataset(&path, &own))?);
        }
        let place = Output::table(multiscale.node.to_string().as_ref(), false, &session.access)?;
        let work = WorkOptions {
            work: Some(self.work.work.clone().map_or_else(|| place.beside(".pyramid.work"), Ok)?),
            ..self.work.clone()
        };
        let job = json!({"command": "pyramid", "input": multiscale.node.to_string(), "method": method});
        session.begin::<crate::BlockCounts>(Request { job, finishing: Value::Null, outputs: &outputs, work: &work })?;

        let Template { zarr_format, chunks, shards, .. } = Template::of(&last, &source);
        let codec = last.layout.codecs.iter().find_map(|name| name.parse().ok()).unwrap_or(Codec::Zstd);
        let mut array = ArraySpec {
            space: last.space.clone(),
            dtype: last.dtype(),
            fill: last.layout.fill,
            zarr_format,
            chunks,
            shards,
            codec,
        };
        let mut report = ImageReport::new(multiscale.node.to_string(), existing + levels.len(), &first.space);
        for (level, output) in levels.iter().zip(&outputs) {
            let dense = Dense::open(
                Origin::Input(source.clone()),
                Operation::Downsample(level.factors, method),
                session.engine.task_resources(),
            )?;
            array = coarser_array(&array, &level.space);
            let piece = self
                .work
                .given_block_shape(&array.space)?
                .unwrap_or_else(|| dense_piece(&dense, &array, &session.engine));
            let writing = Writing::new(Content::Voxels(&dense), piece, array.clone(), &session.engine)?;
            let staged = session.staging(output, &writing.key(&Value::Null))?;
            source.selection.level += 1;
            report.blocks = report
                .blocks
                .plus(writing.run(&format!("level{}", source.selection.level), &staged, "", &session)?.blocks);
            metadata::write_array(&staged, &array, true)?;
            session.publish(&[(output, staged)], &Value::Null)?;
        }
        session.end()?;
        Ok(ImageReport { seconds: session.seconds(), ..report })
    }
}

/// The last level's path with its number raised, such as `s2` for `s1`; or else just the new level's number.
fn next_path(last: &str, steps: usize, number: usize) -> String {
    let stem = last.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let raised = last[stem.len()..]
        .parse::<usize>()
        .ok()
        .filter(|_| !stem.contains('/'))
        .and_then(|last| last.checked_add(steps));
    raised.map_or_else(|| number.to_string(), |raised| format!("{stem}{raised}"))
}
