//! Every builder method of every command, with the kinds of argument that programs give it.
//!
//! Most of this is a test by compiling: each call must infer its argument's type, and return the builder's own.

use segtools::ndarray::Array3;
use segtools::{
    ApplyField, Cleanup, Convert, Distance, FillHoles, Filter, Info, Input, Label, Measure, Merge, Observer, Preview,
    Pyramid, Setting, Status, Stitch,
};
use std::borrow::Cow;
use std::error::Error;
use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type Outcome = Result<(), Box<dyn Error>>;

struct Silent;

impl Observer for Silent {}

/// Calls a method once with each argument, assigning the result back.
macro_rules! set {
    ($builder:ident.$method:ident: $($argument:expr),+) => {
        $($builder = $builder.$method($argument);)+
    };
}

macro_rules! text {
    ($builder:ident.$method:ident: $text:literal) => {
        set!($builder.$method: $text, String::from($text), &String::from($text), Cow::from($text), Box::<str>::from($text));
    };
}

macro_rules! setting {
    ($builder:ident.$method:ident) => {
        set!($builder.$method: 2, 2.0, "2", String::from("2"), Setting::from(2));
        set!($builder.$method: 2_u8, 2_u16, 2_u32, 2_u64, 2_usize, 2_i32, 2_i64, 2_f32, 2_f64);
    };
}

macro_rules! path {
    ($builder:ident.$method:ident) => {
        set!($builder.$method: "a", String::from("a"), &String::from("a"));
        set!($builder.$method: Path::new("a"), PathBuf::from("a"), &PathBuf::from("a"));
    };
}

macro_rules! volume {
    ($builder:ident.$method:ident) => {
        path!($builder.$method);
        set!($builder.$method: Array3::<u8>::ones((2, 2, 2)), Input::from("a"));
        // A reference was taken only if it lived for ever.
        set!($builder.$method: &*Box::leak(Box::new(Array3::<f32>::ones((2, 2, 2)))));
    };
}

macro_rules! shape {
    ($builder:ident.$method:ident) => {
        set!($builder.$method: [8, 8, 8], [8, 8], vec![8, 8, 8], &[8, 8, 8][..], Vec::new());
        set!($builder.$method: ["8".parse()?, "8".parse()?]);
    };
}

/// The method takes exactly one type, which inference can therefore find.
macro_rules! exactly {
    ($builder:ident.$method:ident: $value:literal as $type:ty) => {
        set!($builder.$method: $value, <$type>::default(), stringify!($value).parse()?, Default::default());
    };
}

macro_rules! ids {
    ($builder:ident.$method:ident) => {
        set!($builder.$method: [1, -2], vec![u64::MAX], 1_u8..4, [1_i128], [1_u32, 2].iter().copied());
    };
}

macro_rules! resources {
    ($builder:ident) => {
        exactly!($builder.threads: 4 as usize);
        setting!($builder.memory);
        exactly!($builder.anonymous: true as bool);
        set!($builder.observer: Arc::new(Silent), Arc::new(Silent) as Arc<dyn Observer>);
    };
}

macro_rules! cluster {
    ($builder:ident) => {
        text!($builder.cluster: "slurm");
        text!($builder.submit: "srun {}");
        exactly!($builder.workers: 4 as usize);
        set!($builder.cluster_arg: vec!["--time=5".to_owned()], ["--time=5".into()], Vec::new());
        setting!($builder.merge_memory);
        exactly!($builder.cluster_startup: 1.5 as f64);
        set!($builder.worker_command: vec!["segtools".to_owned()], ["segtools".into()], Vec::new());
    };
}

macro_rules! work {
    ($builder:ident) => {
        path!($builder.work);
        exactly!($builder.keep_work: true as bool);
        exactly!($builder.restart: true as bool);
        shape!($builder.block_shape);
    };
}

macro_rules! input {
    ($builder:ident) => {
        exactly!($builder.level: 1 as usize);
        setting!($builder.channel);
        text!($builder.roi: "0:9,:,:");
        text!($builder.axes: "zyx");
        set!($builder.voxel_size: [4.0, 0.5, 0.5], vec![0.5, 0.5], &[0.5, 0.5][..], ["4".parse()?, "4".parse()?]);
        text!($builder.unit: "um");
    };
}

macro_rules! output {
    ($builder:ident) => {
        exactly!($builder.overwrite: true as bool);
        text!($builder.dtype: "uint16");
        exactly!($builder.zarr_format: 3 as u8);
        shape!($builder.chunks);
        shape!($builder.shards);
        text!($builder.codec: "gzip");
        setting!($builder.num_levels);
    };
}

macro_rules! foreground {
    ($builder:ident) => {
        setting!($builder.threshold);
        setting!($builder.threshold_max);
        exactly!($builder.invert: true as bool);
    };
}

macro_rules! size {
    ($builder:ident) => {
        setting!($builder.min_size);
        setting!($builder.max_size);
    };
}

macro_rules! measuring {
    ($builder:ident) => {
        text!($builder.condition: "voxels > 1");
        volume!($builder.intensity);
        setting!($builder.intensity_channel);
        text!($builder.align: "extent");
    };
}

macro_rules! finishing {
    ($builder:ident) => {
        exactly!($builder.fill_holes: true as bool);
        path!($builder.table);
        text!($builder.properties: "all");
    };
}

macro_rules! groups {
    ($builder:ident: $($group:ident),+) => {
        $($group!($builder);)+
    };
}

/// Checks a builder's traits, and that it has kept what was set.
#[track_caller]
fn differs_from_default<B: Clone + Debug + Default + Send + Sync + Unpin + 'static>(builder: B) {
    assert_ne!(format!("{:?}", builder.clone()), format!("{:?}", B::default()));
}

#[test]
fn label() -> Outcome {
    let mut label: Label = Label::new();
    groups!(label: foreground, finishing, size, measuring, input, output, work, resources, cluster);
    exactly!(label.multilabel: true as bool);
    exactly!(label.connectivity: 26 as u8);
    volume!(label.mask);
    volume!(label.exclude_mask);
    ids!(label.mask_ids);
    differs_from_default(label);
    Ok(())
}

#[test]
fn merge() -> Outcome {
    let mut merge: Merge = Merge::new();
    groups!(merge: finishing, size, measuring, output, resources, cluster);
    differs_from_default(merge);
    Ok(())
}

#[test]
fn measure() -> Outcome {
    let mut measure: Measure = Measure::new();
    groups!(measure: measuring, input, work, resources, cluster);
    text!(measure.properties: "all");
    exactly!(measure.overwrite: true as bool);
    differs_from_default(measure);
    Ok(())
}

#[test]
fn filter() -> Outcome {
    let mut filter: Filter = Filter::new();
    groups!(filter: size, measuring, input, output, work, resources, cluster);
    path!(filter.keep_ids);
    path!(filter.drop_ids);
    ids!(filter.keep_id_list);
    ids!(filter.drop_id_list);
    exactly!(filter.renumber: true as bool);
    differs_from_default(filter);
    Ok(())
}

#[test]
fn stitch() -> Outcome {
    let mut stitch: Stitch = Stitch::new();
    groups!(stitch: input, output, work, resources, cluster);
    shape!(stitch.tile_shape);
    exactly!(stitch.min_iou: 0.5 as f64);
    differs_from_default(stitch);
    Ok(())
}

#[test]
fn fill_holes() -> Outcome {
    let mut fill_holes: FillHoles = FillHoles::new();
    groups!(fill_holes: input, output, work, resources, cluster);
    differs_from_default(fill_holes);
    Ok(())
}

#[test]
fn distance() -> Outcome {
    let mut distance: Distance = Distance::new();
    groups!(distance: foreground, input, output, work, resources, cluster);
    exactly!(distance.signed: true as bool);
    setting!(distance.max_distance);
    differs_from_default(distance);
    Ok(())
}

#[test]
fn apply_field() -> Outcome {
    let mut apply_field: ApplyField = ApplyField::new();
    groups!(apply_field: input, output, work, resources, cluster);
    text!(apply_field.op: "divide");
    text!(apply_field.align: "extent");
    differs_from_default(apply_field);
    Ok(())
}

#[test]
fn convert() -> Outcome {
    let mut convert: Convert = Convert::new();
    groups!(convert: input, output, work, resources, cluster);
    differs_from_default(convert);
    Ok(())
}

#[test]
fn pyramid() -> Outcome {
    let mut pyramid: Pyramid = Pyramid::new();
    groups!(pyramid: work, resources, cluster);
    setting!(pyramid.num_levels);
    text!(pyramid.method: "mode");
    differs_from_default(pyramid);
    Ok(())
}

#[test]
fn preview() -> Outcome {
    let mut preview: Preview = Preview::new();
    groups!(preview: input, resources);
    volume!(preview.image);
    setting!(preview.image_channel);
    text!(preview.align: "extent");
    exactly!(preview.overwrite: true as bool);
    differs_from_default(preview);
    Ok(())
}

#[test]
fn info() -> Outcome {
    let mut info: Info = Info::new();
    groups!(info: input, resources);
    exactly!(info.stats: true as bool);
    differs_from_default(info);
    Ok(())
}

#[test]
fn cleanup() -> Outcome {
    let mut cleanup: Cleanup = Cleanup::new();
    groups!(cleanup: resources, cluster);
    exactly!(cleanup.estimate: true as bool);
    exactly!(cleanup.force: true as bool);
    text!(cleanup.strategy: "local");
    differs_from_default(cleanup);
    Ok(())
}

/// A builder with a lifetime or a type parameter could not be named like this.
#[derive(Clone, Debug, Default)]
#[expect(dead_code, reason = "only Debug reads the fields")]
struct Stored {
    apply_field: ApplyField,
    cleanup: Cleanup,
    convert: Convert,
    distance: Distance,
    fill_holes: FillHoles,
    filter: Filter,
    info: Info,
    label: Label,
    measure: Measure,
    merge: Merge,
    preview: Preview,
    pyramid: Pyramid,
    status: Status,
    stitch: Stitch,
}

/// The builder outlives all that it was given by reference.
fn label_within(mask: &Path, unit: &str) -> Label {
    Label::new().mask(mask).intensity(mask).work(mask).unit(unit).min_size(unit)
}

#[test]
fn builders_can_be_stored_returned_and_sent() {
    let stored = Stored {
        apply_field: ApplyField::new(),
        cleanup: Cleanup::new(),
        convert: Convert::new(),
        distance: Distance::new(),
        fill_holes: FillHoles::new(),
        filter: Filter::new(),
        info: Info::new(),
        label: label_within(&PathBuf::from("mask.zarr"), &String::from("um")),
        measure: Measure::new(),
        merge: Merge::new(),
        preview: Preview::new(),
        pyramid: Pyramid::new(),
        status: Status::new(),
        stitch: Stitch::new(),
    };
    differs_from_default(std::thread::spawn(move || stored).join().unwrap());
}
