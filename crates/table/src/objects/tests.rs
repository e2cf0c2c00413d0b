use super::*;
use crate::Values;
use segtools_grid::{Axis, AxisKind};

/// Two time points of 10 by 20 pixels, each half a micrometre wide.
fn space() -> Space {
    let axis =
        |name, len| Axis { scale: 0.5, unit: Some("micrometer".into()), ..Axis::new(name, AxisKind::Space, len) };
    Space::try_from(vec![Axis::new("t", AxisKind::Time, 2), axis("y", 10), axis("x", 20)]).unwrap()
}

fn columns(properties: Option<&str>, condition: Option<&str>, channels: Option<&Channels>) -> Result<ObjectColumns> {
    ObjectColumns::new(Request {
        space: &space(),
        ids: DataType::Uint64,
        properties,
        condition,
        channels,
        relatives: &[],
        extras: &[],
    })
}

/// The sums of the first `len` pixels in the row y = 3.
fn line(len: u64) -> Totals {
    let sums = [0, 3 * len, (0..len).sum()].map(i128::from);
    Totals { voxels: len, min: [0, 3, 0], max: [1, 4, len], sums, ..Totals::default() }
}

#[test]
fn rows_hold_the_objects_that_pass() {
    let columns = columns(Some("area, bbox,centroid"), Some("voxels > 2"), None).unwrap();
    let mut rows = columns.rows();
    rows.reserve(100);
    for len in 1..=4 {
        let key = ObjectKey { frame: [1, 0], key: u64::MAX - len };
        assert_eq!(columns.admits(key, &line(len), &Attached::default()), len > 2);
        rows.add(key, &line(len), &Attached::default());
    }
    let table = rows.finish();
    assert!(table.has_layout_of(&columns.empty()));
    assert_eq!(table.unit(), Some("micrometer"));
    assert_eq!(table.column("label"), Some(Values::UInt(&[u64::MAX - 3, u64::MAX - 4])));
    assert_eq!(table.column("area"), Some(Values::Float(&[0.75, 1.0])));

    let row = table.rows().last().unwrap();
    assert_eq!([row.t(), row.c()], [1, 0]);
    assert_eq!(row.voxels(), None);
    assert_eq!(row.bbox(), Some(vec![3..4, 0..4]));
    assert_eq!(row.centroid(), Some(vec![1.5, 0.75]));
    assert_eq!(row.touches_border(), Some(true));
}

#[test]
fn only_the_sums_that_are_shown_or_tested_are_wanted() {
    let image = Channels { dtype: DataType::Uint8, suffixes: vec!["_a".into(), "_b".into()], cover_all: true };
    let wanted = |properties, condition| columns(properties, condition, Some(&image)).unwrap().wanted();
    assert_eq!(wanted(None, None), Wanted { moments: true, pairs: false, channels: 2 });
    assert_eq!(wanted(Some("all"), None), Wanted { moments: true, pairs: true, channels: 2 });
    assert_eq!(wanted(Some("voxels"), None), Wanted::default());
    let condition = Some("perimeter > 1 or intensity_max_b > 1");
    assert_eq!(wanted(Some("voxels"), condition), Wanted { moments: false, pairs: true, channels: 2 });
}

#[test]
fn properties_that_cannot_be_measured_are_refused() {
    let message = |properties| columns(Some(properties), None, None).err().unwrap().to_string();
    assert_eq!(message("voxels,intensity"), "the intensity properties need --intensity IMAGE");
    assert!(message("size").starts_with("there is no property 'size'; --properties takes voxels, volume"));
    assert_eq!(columns(Some("all"), None, None).unwrap().wanted().channels, 0);
}
