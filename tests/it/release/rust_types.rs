//! The rest of the Rust API: inputs, tables, errors, traits, and which traits each type has.

use super::{sample, two_objects};
use segtools::ndarray::{Array2, ArrayD, array};
use segtools::{
    BlockCounts, CleanupReport, Components, Convert, Element, Error, ErrorKind, Estimate, FillHolesReport,
    FilterReport, ImageReport, InfoReport, Input, Label, LabelReport, Measure, MeasureReport, Measurement, ObjectId,
    Observer, PreviewReport, Result, Row, Run, Setting, StageStatus, Statistics, StatusReport, StitchReport, Table,
    Truths, Values, connected_ids,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

/// Compiles only if each type has the traits in brackets, besides those that all have.
macro_rules! have {
    ([$($bound:tt)+]: $($type:ty),+) => {
        const _: () = {
            const fn has<T: Clone + Debug + Send + Sync + Unpin + $($bound)+>() {}
            $(has::<$type>();)+
        };
    };
}

have!([Default + Serialize + DeserializeOwned + UnwindSafe + RefUnwindSafe + 'static]:
    LabelReport, MeasureReport, FilterReport, ImageReport, StitchReport, FillHolesReport, BlockCounts);
have!([Serialize + UnwindSafe + RefUnwindSafe + 'static]:
    InfoReport, Statistics, PreviewReport, StatusReport, StageStatus, CleanupReport, Estimate);
have!([Default]: CleanupReport, Estimate);
have!([Copy]: BlockCounts, Estimate, ErrorKind, ObjectId, Row, Run, Truths, Values);
have!([Eq]: BlockCounts, Components, ErrorKind, ObjectId, Setting);
have!([PartialEq]: Table, Truths, Values);
have!([Ord + Hash]: ObjectId);
have!([Serialize + DeserializeOwned]: ErrorKind);
have!([std::error::Error + Display + 'static]: Error);
have!([Sized]: Input, Arc<dyn Observer>);
have!([Element]: bool, u8, u16, u32, u64, i8, i16, i32, i64, half::f16, f32, f64);

/// Generic code can read any element, and can get back those that are plain data.
fn round_trip<T: Element + bytemuck::Pod>(voxels: &Array2<T>) -> Result<ArrayD<T>> {
    Convert::new().to_array::<T>(voxels)
}

fn count_objects<'a>(input: impl Into<Input<'a>>) -> Result<usize> {
    Ok(Measure::new().to_table(input)?.len())
}

fn count_in_array<T: Element>(voxels: &Array2<T>) -> Result<usize> {
    count_objects(voxels)
}

#[test]
fn inputs_are_paths_or_arrays() -> Result<()> {
    let sandbox = sample();
    let path = sandbox.path("in.zarr");
    let text = path.to_str().unwrap().to_owned();
    let voxels = two_objects();
    let transposed = voxels.t();
    let shared = voxels.to_shared();
    let inputs: [Input<'_>; 10] = [
        Input::from(text.as_str()),
        Input::from(&text),
        Input::from(text.clone()),
        Input::from(path.as_path()),
        Input::from(&path),
        Input::from(path.clone()),
        Input::from(&voxels),
        Input::from(&transposed),
        Input::from(&shared),
        Input::from(voxels.clone()),
    ];
    for input in inputs {
        assert_eq!(count_objects(input)?, 2);
    }
    assert_eq!(count_in_array(&array![[-1_i8, 0, 1]])?, 2);
    assert_eq!(round_trip(&array![[half::f16::ONE]])?[[0, 0]], half::f16::ONE);
    Ok(())
}

fn measured() -> Result<Table> {
    Measure::new().voxel_size([2.0, 1.0, 1.0]).unit("um").to_table(two_objects())
}

#[test]
fn a_table_s_columns() -> Result<()> {
    let table = measured()?;
    assert_eq!(table.len(), 2_usize);
    assert!(!table.is_empty());
    assert_eq!(table.unit(), Some("micrometer"));
    assert_eq!(table.columns().len(), 22);
    let first: Option<(&str, Values<'_>)> = table.columns().next();
    assert_eq!(first, Some(("label", Values::UInt(&[1_u64, 2]))));
    assert_eq!(table.column("voxels"), Some(Values::Int(&[2_i64, 1])));
    assert_eq!(table.column("volume"), Some(Values::Float(&[4.0_f64, 2.0])));
    assert_eq!(table.column("absent"), None);
    let Some(Values::Bool(truths)) = table.column("touches_border") else { panic!("these are no truths") };
    let truths: Truths<'_> = truths;
    assert_eq!(truths.get(1_usize), Some(true));
    assert_eq!(truths.get(2), None);
    assert_eq!(truths.iter().len(), 2);
    assert_eq!(truths.iter().collect::<Vec<bool>>(), [true, true]);
    assert_eq!(table.clone(), table);
    Ok(())
}

#[test]
fn a_table_s_rows() -> Result<()> {
    let table = measured()?;
    assert_eq!(table.rows().len(), 2);
    let row: Row<'_> = table.rows().next().unwrap();
    assert_eq!(row.label(), 1_i128);
    assert_eq!(row.t(), 0_u64);
    assert_eq!(row.c(), 0_u64);
    assert_eq!(row.voxels(), Some(2_u64));
    assert_eq!(row.volume(), Some(4.0_f64));
    assert_eq!(row.centroid(), Some(vec![0.0_f64, 0.0, 0.5]));
    let bbox: Option<Vec<Range<u64>>> = row.bbox();
    assert_eq!(bbox, Some(vec![0..1, 0..1, 0..2]));
    assert_eq!(row.touches_border(), Some(true));
    assert_eq!(row.get("voxels"), Some(2.0_f64));
    assert_eq!(row.get("sphericity"), None);
    assert_eq!(row.integer("bbox_max_x"), Some(2_i128));
    assert_eq!(row.integer("volume"), None);
    Ok(())
}

#[test]
fn rows_are_visited_with_the_caller_s_own_error() {
    // Neither the closure nor its error has to be sendable.
    let labels = std::rc::Rc::new(std::cell::RefCell::new(Vec::new()));
    let stopped: Result<(), Box<dyn std::error::Error>> = Measure::new().for_each_row(two_objects(), |row: Row| {
        labels.borrow_mut().push(row.label());
        Err("enough".into())
    });
    assert_eq!(stopped.unwrap_err().to_string(), "enough");
    assert_eq!(*labels.borrow(), [1]);

    let mut count = 0;
    let visit = |_: Row| {
        count += 1;
        Ok(())
    };
    Measure::new().for_each_row::<Error>(two_objects(), visit).unwrap();
    assert_eq!(count, 2);
}

#[derive(Debug, PartialEq)]
struct SeenRun {
    start: Vec<u64>,
    len: u64,
    intensity: Vec<f64>,
}

struct EveryRun;

impl Measurement for EveryRun {
    type State = Vec<SeenRun>;

    fn accumulate(&self, runs: &mut Self::State, run: &Run<'_>) {
        let start: &[u64] = run.start;
        let intensity: &[f64] = run.intensity;
        runs.push(SeenRun { start: start.to_vec(), len: run.len, intensity: intensity.to_vec() });
    }

    fn combine(&self, runs: &mut Self::State, later: Self::State) {
        runs.extend(later);
    }
}

#[test]
fn a_measurement_of_one_s_own() -> Result<()> {
    let measure = Measure::new().intensity(array![[5_u8, 6, 7]]);
    let mut found: BTreeMap<ObjectId, Vec<SeenRun>> = measure.custom::<EveryRun>(&array![[0_u8, 9, 9]], &EveryRun)?;
    let (object, runs) = found.pop_first().unwrap();
    assert_eq!(object.t, 0_u64);
    assert_eq!(object.c, 0_u64);
    assert_eq!(object.label, 9_i128);
    assert_eq!(runs, [SeenRun { start: vec![0, 1], len: 2, intensity: vec![6.0, 7.0] }]);
    Ok(())
}

#[test]
fn components_of_ids() -> Result<()> {
    let components: Components = connected_ids(&[1, 2, 3], [(1, 3)])?;
    assert_eq!(components.len(), 2_usize);
    assert!(!components.is_empty());
    assert_eq!(components.offsets(), [0_usize, 2, 3]);
    assert_eq!(components.members(), [1_u64, 3, 2]);
    assert_eq!(components.iter().len(), 2);
    assert_eq!(components.iter().next(), Some(&[1_u64, 3][..]));
    let parts: (Vec<usize>, Vec<u64>) = components.into_parts();
    assert_eq!(parts, (vec![0, 2, 3], vec![1, 3, 2]));
    Ok(())
}

#[derive(Default)]
struct Log {
    cancels: bool,
    events: Mutex<Vec<String>>,
}

impl Observer for Log {
    fn stage_started(&self, name: &str, _total: Option<u64>) {
        self.events.lock().unwrap().push(format!("started {name}"));
    }

    fn advanced(&self, _steps: u64) {
        self.events.lock().unwrap().push("advanced".to_owned());
    }

    fn stage_ended(&self) {
        self.events.lock().unwrap().push("ended".to_owned());
    }

    fn warning(&self, _message: &str) {
        self.events.lock().unwrap().push("warned".to_owned());
    }

    fn is_cancelled(&self) -> bool {
        self.cancels
    }
}

#[test]
fn an_observer_is_told_everything() -> Result<()> {
    let log = Arc::new(Log::default());
    // Floats without a threshold get a warning.
    Label::new().observer(log.clone()).to_array::<u32>(array![[0.5_f32]])?;
    let events = log.events.lock().unwrap();
    for expected in ["started blocks", "advanced", "ended", "warned"] {
        assert!(events.iter().any(|event| event == expected), "{expected}");
    }
    Ok(())
}

#[test]
fn errors_have_their_kinds() {
    let sandbox = sample();
    sandbox.write("file", "");
    let kind = |label: Label, input: &str, output: &str| -> ErrorKind {
        let error: Error = label.run(sandbox.path(input), sandbox.path(output)).unwrap_err();
        error.kind()
    };
    assert_eq!(kind(Label::new().connectivity(5), "in.zarr", "a.zarr"), ErrorKind::Usage);
    assert_eq!(kind(Label::new().codec("unknown"), "in.zarr", "a.zarr"), ErrorKind::Usage);
    assert_eq!(kind(Label::new(), "absent.zarr", "a.zarr"), ErrorKind::Input);
    assert_eq!(kind(Label::new(), "in.zarr", "in.zarr"), ErrorKind::Refused);
    assert_eq!(kind(Label::new().memory("1M"), "in.zarr", "b.zarr"), ErrorKind::Memory);
    assert_eq!(kind(Label::new(), "in.zarr", "file/c.zarr"), ErrorKind::Io);
    assert_eq!(kind(Label::new().submit("false {}").workers(1), "in.zarr", "d.zarr"), ErrorKind::Cluster);
    let cancelling = Arc::new(Log { cancels: true, ..Log::default() });
    assert_eq!(kind(Label::new().observer(cancelling), "in.zarr", "e.zarr"), ErrorKind::Interrupted);
}
