//! Reports as a few lines for people.

use crate::commands::demo;
use crate::{
    BlockCounts, CleanupReport, FillHolesReport, FilterReport, ImageReport, InfoReport, LabelReport, MeasureReport,
    Seconds, StatusReport, StitchReport,
};
use segtools_base::text::{count, join, plural, shell_quote};
use std::path::Path;

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.2} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

fn effort(blocks: BlockCounts, seconds: &Seconds) -> String {
    let reused = if blocks.reused > 0 { format!(" ({} reused)", count(blocks.reused)) } else { String::new() };
    format!("{}{reused}, {}", plural(blocks.total, "block"), duration(seconds.get("total").copied().unwrap_or(0.0)))
}

fn coordinates(voxel_size: Option<&[f64]>, unit: Option<&str>) -> String {
    match voxel_size {
        Some(sizes) => format!("voxel size {} {}", join(sizes, " x "), unit.unwrap_or("(no unit)")),
        None => "no coordinates: sizes are in voxels".to_owned(),
    }
}

pub(super) fn label(report: &LabelReport) -> String {
    let work = report.work.as_deref().map(shell_quote);
    let mut lines = match report.objects.zip(report.output.as_ref()) {
        Some((objects, output)) => vec![format!("{} in {output}", plural(objects, "object"))],
        None => vec![format!("the blocks are labelled; next: segtools merge {} OUT", work.clone().unwrap_or_default())],
    };
    lines.extend(report.table.iter().map(|table| format!("their table in {table}")));
    lines.push(coordinates(report.voxel_size.as_deref(), report.unit.as_deref()));
    lines.push(effort(report.blocks, &report.seconds));
    lines.extend(work.map(|work| format!("the work folder is kept; delete it with: segtools cleanup {work}")));
    lines.join("\n")
}

pub(super) fn cleanup(report: &CleanupReport) -> String {
    let estimate = report.estimate;
    let distributed = estimate.distributed_seconds.map(|seconds| format!(", {} on the cluster", duration(seconds)));
    let mut lines = vec![
        format!(
            "{}: about {} locally{}",
            plural(report.files, "file"),
            duration(estimate.local_seconds),
            distributed.unwrap_or_default()
        ),
        format!("strategy: {}, since {}", report.strategy, report.reason),
    ];
    lines.push(match report.seconds {
        None => "nothing was removed".to_owned(),
        Some(seconds) => format!(
            "deleted {} by key, {}, {} by sweep and {} in {}",
            plural(report.deleted_by_key.unwrap_or(0), "chunk"),
            plural(report.deleted_records.unwrap_or(0), "record file"),
            plural(report.deleted_by_sweep.unwrap_or(0), "chunk"),
            plural(report.deleted_others.unwrap_or(0), "other file"),
            duration(seconds)
        ),
    });
    lines.join("\n")
}

pub(super) fn info(report: &InfoReport) -> String {
    let mut rows = vec![
        ("path", report.path.clone()),
        ("format", report.format.clone()),
        ("axes", report.axes.join(", ")),
        ("shape", join(&report.shape, " x ")),
        ("type", report.dtype.clone()),
        ("chunks", join(&report.chunks, " x ")),
    ];
    rows.extend(report.shards.as_ref().map(|shards| ("shards", join(shards, " x "))));
    rows.push(("codecs", report.codecs.join(", ")));
    let is_unplaced =
        report.voxel_size.iter().all(|&size| size == 1.0) && report.origin.iter().all(|&origin| origin == 0.0);
    if is_unplaced && report.unit.iter().all(Option::is_none) {
        rows.push(("voxel size", "none: sizes are in voxels".to_owned()));
    } else {
        let mut units: Vec<_> = report.unit.iter().map(|unit| unit.as_deref().unwrap_or("(no unit)")).collect();
        if units.windows(2).all(|pair| pair[0] == pair[1]) {
            units.truncate(1);
        }
        rows.push(("voxel size", format!("{} {}", join(&report.voxel_size, " x "), units.join(", "))));
        rows.push(("origin", join(&report.origin, ", ")));
    }
    rows.push(("levels", report.levels.to_string()));
    rows.extend((!report.channels.is_empty()).then(|| ("channels", report.channels.join(", "))));
    if let Some(statistics) = &report.statistics {
        let [min, max] = [&statistics.min, &statistics.max]
            .map(|end| end.as_ref().map_or("not finite".to_owned(), ToString::to_string));
        rows.extend([
            ("min", min),
            ("max", max),
            ("mean", statistics.mean.to_string()),
            ("nonzero", count(statistics.nonzero)),
        ]);
    }
    join(rows.iter().map(|(name, value)| format!("{name:<11} {value}")), "\n")
}

pub(super) fn demo(report: &LabelReport, folder: &Path) -> String {
    let path = |name: &str| shell_quote(&folder.join(name).to_string_lossy());
    let (input, labels) = (path(demo::INPUT), path(demo::LABELS));
    let (table, picture, large) = (path(demo::TABLE), path(demo::PICTURE), path("large.zarr"));
    format!(
        "made a sample prediction, and ran:
  segtools label {input} {labels} --threshold 128 --min-size 1e5nm3 --table {table}
  segtools preview {labels} {picture} --image {input}
{}

look at {picture}, and try next:
  segtools measure {labels} - --properties volume,surface --where 'not touches_border'
  segtools filter {labels} {large} --min-size 0.005um3
  segtools label --help",
        label(report)
    )
}

pub(super) fn measure(report: &MeasureReport) -> String {
    let (objects, columns) = (plural(report.objects, "object"), plural(report.columns.len() as u64, "column"));
    let coordinates = coordinates(report.voxel_size.as_deref(), report.unit.as_deref());
    format!("{objects} and {columns} in {}\n{coordinates}\n{}", report.table, effort(report.blocks, &report.seconds))
}

pub(super) fn filter(report: &FilterReport) -> String {
    let (kept, dropped) = (plural(report.objects, "object"), count(report.dropped));
    let coordinates = coordinates(report.voxel_size.as_deref(), report.unit.as_deref());
    format!(
        "{kept} kept in {}, {dropped} dropped\n{coordinates}\n{}",
        report.output,
        effort(report.blocks, &report.seconds)
    )
}

pub(super) fn status(report: &StatusReport) -> String {
    let job = report.command.iter().chain(&report.input).cloned().collect::<Vec<_>>().join(" of ");
    let state = match &report.running {
        Some(process) => format!("running ({process})"),
        None if report.published => {
            "the result is complete; run the command again, or `segtools cleanup`, to finish".to_owned()
        }
        None if report.stages.iter().all(|stage| stage.done == stage.total) => {
            "not running; the stages below are complete".to_owned()
        }
        None => "not running; run the same command again to resume it".to_owned(),
    };
    let stages =
        report.stages.iter().map(|stage| format!("{:>10} {} of {}", stage.name, count(stage.done), count(stage.total)));
    join([job, state].into_iter().chain(stages), "\n")
}

pub(super) fn image(report: &ImageReport) -> String {
    format!(
        "{} in {}\n{}\n{}",
        plural(report.levels as u64, "level"),
        report.output,
        coordinates(report.voxel_size.as_deref(), report.unit.as_deref()),
        effort(report.blocks, &report.seconds)
    )
}

pub(super) fn stitch(report: &StitchReport) -> String {
    let (objects, joins) = (plural(report.objects, "object"), plural(report.joined, "join"));
    format!("{objects} in {}, after {joins} across seams\n{}", report.output, effort(report.blocks, &report.seconds))
}

pub(super) fn fill_holes(report: &FillHolesReport) -> String {
    format!("{} filled in {}\n{}", plural(report.holes, "hole"), report.output, effort(report.blocks, &report.seconds))
}
