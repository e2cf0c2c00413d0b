//! Every way to run a command from Rust, and every field of the reports, with its type spelled out.
#![allow(clippy::needless_borrows_for_generic_args, reason = "that a borrowed array is taken is a part of the API")]

use super::{sample, two_objects};
use segtools::ndarray::{ArrayD, array};
use segtools::{
    ApplyField, BlockCounts, Cleanup, CleanupReport, Convert, Distance, Estimate, FillHoles, FillHolesReport, Filter,
    FilterReport, ImageReport, Info, InfoReport, Label, LabelReport, Measure, MeasureReport, Merge, Number, Preview,
    PreviewReport, Pyramid, Result, Seconds, StageStatus, Statistics, Status, StatusReport, Stitch, StitchReport,
};
use std::collections::BTreeMap;

/// Checks the exact type of each field.
macro_rules! fields {
    ($report:ident { $($field:ident: $type:ty),+ $(,)? }) => {
        $(let _: &$type = &$report.$field;)+
    };
}

#[track_caller]
fn check_work_done(blocks: BlockCounts, seconds: &Seconds) {
    fields!(blocks { total: u64, computed: u64, reused: u64 });
    assert!(blocks.total > 0);
    assert_eq!(blocks.total, blocks.computed + blocks.reused);
    let seconds: &BTreeMap<String, f64> = seconds;
    assert!(seconds.contains_key("total"));
}

#[test]
fn label_and_merge() -> Result<()> {
    let sandbox = sample();
    let label = Label::new();
    let report: LabelReport = label.run(sandbox.path("in.zarr"), sandbox.path("a.zarr"))?;
    fields!(report { objects: Option<u64>, output: Option<String>, table: Option<String>, work: Option<String> });
    fields!(report { voxel_size: Option<Vec<f64>>, unit: Option<String> });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(report.objects, Some(2));
    assert_eq!(label.to_array::<u64>(sandbox.path("in.zarr"))?, two_objects());

    let blocks: LabelReport = label.work(sandbox.path("job")).run_blocks(sandbox.path("in.zarr"))?;
    assert_eq!(blocks.objects, None);
    let merged: LabelReport = Merge::new().min_size(2).run(blocks.work.unwrap(), sandbox.path("b.zarr"))?;
    assert_eq!(merged.objects, Some(1));
    Ok(())
}

#[test]
fn masks_are_added_one_by_one() -> Result<()> {
    let mut label = Label::new().connectivity(4);
    for mask in [array![[1_u8, 1, 1, 1, 0]], array![[0, 1, 1, 1, 1]]] {
        label = label.mask(mask);
    }
    label = label.exclude_mask(array![[false, false, true, false, false]]);
    let labels: ArrayD<u32> = label.to_array(array![[1_u8, 1, 1, 1, 1]])?;
    assert_eq!(labels, array![[0, 1, 0, 2, 0]].into_dyn());
    Ok(())
}

#[test]
fn measure_and_plates() -> Result<()> {
    let sandbox = sample();
    let measure = Measure::new().properties("voxels");
    let report: MeasureReport = measure.run(&two_objects(), sandbox.path("a.csv"))?;
    fields!(report { objects: u64, columns: Vec<String>, table: String });
    fields!(report { voxel_size: Option<Vec<f64>>, unit: Option<String> });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(report.columns, ["label", "voxels"]);

    let name = String::from("cells");
    let labelled: LabelReport = Label::new().run_plate(sandbox.path("plate"), &name)?;
    assert_eq!(labelled.objects, Some(2));
    let measured: MeasureReport = measure.run_plate(sandbox.path("plate"), &name, sandbox.path("b.csv"))?;
    assert_eq!(measured.objects, 2);
    Ok(())
}

#[test]
fn filter() -> Result<()> {
    let sandbox = sample();
    let filter = Filter::new().keep_id_list([1, 2]).drop_id_list([1]);
    let report: FilterReport = filter.run(sandbox.path("in.zarr"), sandbox.path("out.zarr"))?;
    fields!(report { objects: u64, dropped: u64, output: String, voxel_size: Option<Vec<f64>>, unit: Option<String> });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(report.objects, 1);
    assert_eq!(report.dropped, 1);
    assert_eq!(filter.to_array::<u8>(&array![[1_u8, 2, 3]])?, array![[0, 2, 0]].into_dyn());
    Ok(())
}

#[test]
fn stitch() -> Result<()> {
    let sandbox = sample();
    let tiled = array![[5_u16, 5, 7, 7]];
    let stitch = Stitch::new().tile_shape([1, 2]);
    let report: StitchReport = stitch.run(&tiled, sandbox.path("out.zarr"))?;
    fields!(report { objects: u64, joined: u64, output: String });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(report.objects, 1);
    assert_eq!(stitch.to_array::<u32>(&tiled)?, array![[1, 1, 1, 1]].into_dyn());
    Ok(())
}

#[test]
fn fill_holes() -> Result<()> {
    let sandbox = sample();
    let ring = array![[3_u8, 3, 3], [3, 0, 3], [3, 3, 3]];
    let fill_holes = FillHoles::new();
    let report: FillHolesReport = fill_holes.run(&ring, sandbox.path("out.zarr"))?;
    fields!(report { holes: u64, output: String });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(report.holes, 1);
    assert_eq!(fill_holes.to_array::<u8>(&ring)?, ArrayD::from_elem(vec![3, 3], 3));
    Ok(())
}

#[test]
fn the_commands_that_write_an_image() -> Result<()> {
    let sandbox = sample();
    let row = array![[0_u8, 4, 8]];
    let convert = Convert::new();
    let report: ImageReport = convert.run(&row, sandbox.path("a.zarr"))?;
    fields!(report { output: String, levels: usize, voxel_size: Option<Vec<f64>>, unit: Option<String> });
    check_work_done(report.blocks, &report.seconds);
    assert_eq!(convert.to_array::<u8>(&report.output)?, row.clone().into_dyn());

    let report: ImageReport = Distance::new().run(&row, sandbox.path("b.zarr"))?;
    assert_eq!(convert.to_array::<f32>(report.output)?, array![[0.0, 1.0, 2.0]].into_dyn());
    let report: ImageReport =
        ApplyField::new().op(String::from("add")).run(&row, row.clone(), sandbox.path("c.zarr"))?;
    assert_eq!(convert.to_array::<f32>(report.output)?, array![[0.0, 8.0, 16.0]].into_dyn());
    let report: ImageReport = Pyramid::new().num_levels(2).run(sandbox.path("in.zarr"))?;
    assert_eq!(report.levels, 2);
    Ok(())
}

#[test]
fn preview() -> Result<()> {
    let sandbox = sample();
    let report: PreviewReport = Preview::new().image(two_objects()).run(&two_objects(), sandbox.path("out.png"))?;
    fields!(report { output: String, width: usize, height: usize });
    assert!(std::fs::read(report.output).unwrap().starts_with(b"\x89PNG"));
    Ok(())
}

#[test]
fn info() -> Result<()> {
    let sandbox = sample();
    let report: InfoReport = Info::new().stats(true).run(sandbox.path("in.zarr"))?;
    fields!(report { path: String, format: String, dtype: String, codecs: Vec<String>, levels: usize });
    fields!(report { shape: Vec<u64>, chunks: Vec<u64>, shards: Option<Vec<u64>>, channels: Vec<String> });
    fields!(report { axes: Vec<String>, voxel_size: Vec<f64>, origin: Vec<f64>, unit: Vec<Option<String>> });
    assert_eq!(report.shape, [2, 2, 4]);
    let statistics: Statistics = report.statistics.unwrap();
    fields!(statistics { min: Option<Number>, max: Option<serde_json::Number>, mean: f64, nonzero: u64 });
    assert_eq!(statistics.max, Some(Number::from(2)));
    Ok(())
}

#[test]
fn status_and_cleanup() -> Result<()> {
    let sandbox = sample();
    sandbox.ok("label in.zarr --no-merge --work job --block-shape 2,2,2");
    let status: StatusReport = Status::new().run(sandbox.path("job"))?;
    fields!(status { command: Option<String>, input: Option<String>, running: Option<String>, published: bool });
    let stages: Vec<StageStatus> = status.stages;
    let stage = &stages[0];
    fields!(stage { name: String, done: u64, total: u64 });
    assert_eq!(stage.done, 2);

    let report: CleanupReport = Cleanup::new().run(sandbox.path("job"))?;
    fields!(report { files: u64, strategy: String, reason: String, seconds: Option<f64> });
    fields!(report { deleted_by_key: Option<u64>, deleted_records: Option<u64> });
    fields!(report { deleted_by_sweep: Option<u64>, deleted_others: Option<u64> });
    assert_eq!(report.deleted_by_key, Some(2));
    let estimate: Estimate = report.estimate;
    fields!(estimate { local_seconds: f64, distributed_seconds: Option<f64> });
    Ok(())
}
