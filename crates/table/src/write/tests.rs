use super::*;
use crate::Values;
use crate::column::{Cells, Column};
use crate::read::StoredTable;
use crate::table::Scale;
use std::panic::{RefUnwindSafe, UnwindSafe};

/// Three rows, with a column of each kind. In those whose names end in `?`, the middle cell is null.
fn sample(unit: Option<&str>, voxel_size: &[f64]) -> Table {
    let nullable = |name: &str, cells| Column { name: name.to_owned(), is_nullable: true, cells };
    let columns = vec![
        Column::required("label", Cells::UInt(vec![1, 2, u64::MAX].into())),
        Column::required("t", Cells::Int(vec![0, -1, i64::MAX].into())),
        Column::required("mean, a", Cells::Float(vec![0.1, f64::NAN, 2.0].into())),
        Column::required("big", Cells::Bool(vec![true, false, true].into())),
        nullable("count?", Cells::Int(vec![Some(7), None, Some(9)].into())),
        nullable("share?", Cells::Float(vec![Some(0.5), None, Some(1e300)].into())),
        nullable("is?", Cells::Bool(vec![Some(false), None, Some(true)].into())),
        nullable("note?", Cells::Text(vec![Some("é"), None, Some("a \"b\"")].into())),
    ];
    Table { columns, scale: Scale { unit: unit.map(str::to_owned), voxel_size: voxel_size.to_vec() } }
}

fn without_rows(table: &Table) -> Table {
    Table::concat(table, Vec::new()).unwrap()
}

fn written(format: Format, batches: &[Table]) -> Vec<u8> {
    let encoder = TableEncoder::new(format, &without_rows(&batches[0])).unwrap();
    let mut bytes = Vec::new();
    let mut writer = TableWriter::new(&encoder, &mut bytes).unwrap();
    for batch in batches {
        writer.append(encoder.encode(batch).unwrap()).unwrap();
    }
    assert_eq!(writer.finish().unwrap(), batches.iter().map(|batch| batch.len() as u64).sum::<u64>());
    bytes
}

#[test]
fn text_is_quoted_only_where_it_must_be() {
    let table = sample(None, &[1.0; 2]).with_field("A/1", "0").unwrap();
    let expected = "label,t,well,field,\"mean, a\",big,count?,share?,is?,note?\n\
                    1,0,A/1,0,0.1,true,7,0.5,false,é\n\
                    2,-1,A/1,0,NaN,false,,,,\n\
                    18446744073709551615,9223372036854775807,A/1,0,2.0,true,9,1e+300,true,\"a \"\"b\"\"\"\n";
    assert_eq!(String::from_utf8(written(Format::Text(b','), std::slice::from_ref(&table))).unwrap(), expected);
    assert!(written(Format::Text(b'\t'), &[table]).starts_with(b"label\tt\twell\tfield\tmean, a\tbig"));
}

#[test]
fn parquet_reads_back_as_it_was() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (unit, voxel_size, note) in
        [(Some("nanometer"), [0.1, 4.0], "nanometer"), (None, [1.0, 1.0], "voxel"), (None, [1.0, 2.0], "unknown")]
    {
        let table = sample(unit, &voxel_size).with_field("A/1", "0").unwrap();
        let batches = vec![table.clone(), without_rows(&table), table.clone()];
        std::fs::write(&file, written(Format::Parquet, &batches)).unwrap();

        let stored = StoredTable::open(file.path()).unwrap();
        let empty = stored.empty();
        assert_eq!(empty, without_rows(&table));
        assert_eq!(empty.scale.voxel_size, voxel_size);
        assert_eq!(empty.scale.unit_note(), note);
        let read = Vec::from_iter(stored.batches(2).map(Result::unwrap));
        assert_eq!(Vec::from_iter(read.iter().map(Table::len)), [2, 1, 2, 1]);
        assert_eq!(Table::concat(&empty, read).unwrap(), Table::concat(&empty, batches).unwrap());
    }
}

#[test]
fn joined_batches_keep_their_text_and_nulls() {
    let table = sample(None, &[1.0; 2]);
    let batches = vec![table.with_field("A/1", "0").unwrap(), table.with_field("B/12", "1").unwrap()];
    let joined = Table::concat(&without_rows(&batches[0]), batches).unwrap();
    assert_eq!(joined.column("label"), Some(Values::UInt(&[1, 2, u64::MAX, 1, 2, u64::MAX])));
    let Some(Values::Text(wells)) = joined.column("well") else { panic!("the wells are not text") };
    assert_eq!(Vec::from_iter(wells.iter()), ["A/1", "A/1", "A/1", "B/12", "B/12", "B/12"]);
    assert_eq!(wells.get(6), None);

    let rows = Vec::from_iter(joined.rows().skip(3));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.integer("count?"))), [Some(7), None, Some(9)]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.get("is?"))), [Some(0.0), None, Some(1.0)]);
    assert_eq!(Vec::from_iter(rows.iter().map(|row| row.text("note?"))), [Some("é"), None, Some("a \"b\"")]);
    assert_eq!(rows[0].centroid(), None);

    let batch = joined.record_batch();
    assert_eq!(batch.schema().metadata()["unit"], "voxel");
    assert!(batch.schema().fields().iter().all(|field| field.is_nullable() == field.name().ends_with('?')));
}

#[test]
fn batches_of_another_layout_are_refused() {
    let table = sample(None, &[1.0; 2]);
    let encoder = TableEncoder::new(Format::Parquet, &without_rows(&table)).unwrap();
    for other in [sample(Some("meter"), &[1.0; 2]), table.with_field("A/1", "0").unwrap()] {
        assert!(encoder.encode(&other).is_err());
        assert!(Table::concat(&table, vec![other]).is_err());
    }
}

/// Programs rely on these traits, and a change of Arrow's types could take them away.
const _: fn() = || {
    fn is_plain<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe>() {}
    fn is_shared<T: Sync>() {}
    is_plain::<(Table, crate::Row, Values)>();
    is_shared::<(TableEncoder, crate::objects::ObjectColumns)>();
};
