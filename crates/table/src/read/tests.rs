use super::*;
use crate::Table;
use crate::column::Column;
use crate::table::Scale;
use crate::write::{Format, TableEncoder, TableWriter};
use segtools_base::ErrorKind;

fn listed_at(path: &Path, field: Option<FieldName>) -> Result<Vec<ListedId>> {
    let mut listed = Vec::new();
    for_each_id(path, field, &mut |id| {
        listed.push(id);
        Ok(())
    })?;
    Ok(listed)
}

fn file_of(bytes: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

fn ids_of(field: Option<FieldName>, bytes: impl AsRef<[u8]>) -> Result<Vec<i128>> {
    Ok(listed_at(file_of(bytes).path(), field)?.iter().map(|listed| listed.id).collect())
}

fn ids(bytes: impl AsRef<[u8]>) -> Result<Vec<i128>> {
    ids_of(None, bytes)
}

fn parquet(columns: Vec<(&str, Cells)>) -> Vec<u8> {
    let columns = columns.into_iter().map(|(name, cells)| Column { name: name.into(), is_nullable: true, cells });
    let table = Table { columns: columns.collect(), scale: Scale { unit: None, voxel_size: vec![1.0; 2] } };
    let encoder = TableEncoder::new(Format::Parquet, &table).unwrap();
    let mut bytes = Vec::new();
    let mut writer = TableWriter::new(&encoder, &mut bytes).unwrap();
    writer.append(encoder.encode(&table).unwrap()).unwrap();
    writer.finish().unwrap();
    bytes
}

#[test]
fn lists_and_tables_as_people_save_them() {
    for text in [
        "3\n12",
        "3\r12\r\u{1a}",
        "\u{feff}3\r\n\r\n12.0\r\n",
        "3, 12",
        "3;12;",
        "[3, 12]",
        "id\n3\n12 # the big one\n",
        "3.000000000000000000e+00\n1.200000000000000000e+01\n",
        "volume;Label\n1,5;3\n;\n2,5;12,0\n",
        "Objects to keep\n\n,label,note\n0,3,\"a, b\"\n1,\"12\",\n",
        "sep=;\nlabel;a\n3;1\n\u{feff}label;a\n# 5;1\n12;1",
        "  size  label\n    40      3\n     5     12\n",
        "# label,size\n3,40\n12,5\n",
    ] {
        assert_eq!(ids(text).unwrap(), [3, 12], "{text}");
    }
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide = Vec::from_iter("\u{feff}label\tnote\r\n3\tx\r\n12\ty\r\n".encode_utf16().flat_map(to_bytes));
        assert_eq!(ids(wide).unwrap(), [3, 12]);
    }
    assert_eq!(ids(b"label,\xb5m\n3,\xe9\n").unwrap(), [3]);
    assert_eq!(ids("18446744073709551615\n-4").unwrap(), [u64::MAX.into(), -4]);
    assert_eq!(ids("label\n").unwrap(), []);
    assert_eq!(ids("").unwrap(), []);
    let listed = listed_at(file_of("C,label,t\n1,3,2.0\n").path(), None).unwrap();
    assert_eq!(listed, [ListedId { id: 3, t: Some(2), c: Some(1) }]);
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    for (text, expected) in [
        ("3\n12.5", "line 2: '12.5' is not a whole number"),
        ("3\r\n\r\ntwelve", "line 3: 'twelve'"),
        ("n/a\n3\n", "line 1: 'n/a'"),
        ("ids\nNaN\n3\n", "line 2: 'NaN'"),
        ("True\n", "line 1: 'True'"),
        ("3\n#REF!\n", "line 2: '#REF!'"),
        ("label,a\n#N/A,1\n", "line 2: '#N/A'"),
        ("\nlabel,a\n1,\"x\ny\"\n\n\nz,1\n", "line 7: 'z'"),
        ("label,a\n1,2,3\n", "line 2 has more cells than the header"),
        ("label,a\n,1", "line 2 has no value in the column 'label'"),
        ("label,t\n1", "line 2 has no value in the column 't'"),
        ("id,size\n3,40\n", "line 1 is the header of a table without a 'label' column"),
        ("3,40\n12,50\n", "several columns and no header"),
        (",0\n0,3\n1,12\n", "several columns and no header"),
        ("7,40\n12,\n14,3", "several columns and no header"),
        (&"7,0.5\n".repeat(3 * BATCH_ROWS), "several columns and no header"),
        ("label,well,field\n1,A/1,0\n1,A/2,0\n", "several wells or fields, from line 3 on"),
        ("7.11261E+11", "has lost digits"),
        ("9007199254740993.0", "went through a float"),
        ("label\n1.000", "may be a number of thousands"),
        ("some\nwords\n", "holds no ids"),
        ("3\n\0", "not a text file"),
        (&"0".repeat(5000), "line 1 has a value of more than"),
        (&format!("label\n{}", "0".repeat(5000)), "line 2 has a value of more than"),
        ("PAR1 and no more", "cannot read this Parquet file"),
    ] {
        let error = ids(text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Input);
        assert!(error.to_string().contains(expected), "{text:.50}: {error}");
    }
}

#[test]
fn long_files_lines_and_cells_are_read_across_every_buffer() {
    let expected = Vec::from_iter(0..30_000);
    let joined = |separator: &str| segtools_base::text::join(&expected, separator);
    for text in [joined(&format!("{:40}", ",")), joined("\r\n"), format!("label;note\r\n{};é", joined(";é\r\n"))] {
        assert!(ids(&text).unwrap() == expected, "{text:.50}");
    }
    let error = ids(joined("\r\n") + "\r\nx").unwrap_err().to_string();
    assert!(error.contains("line 30001: 'x'"), "{error}");
    assert_eq!(ids(format!("outline,label\n\"{}\",3\n,12", "é,\n".repeat(30_000))).unwrap(), [3, 12]);
}

#[test]
fn parquet_ids_may_be_of_any_type_that_holds_them() {
    let labels = |cells| ids(parquet(vec![("label", cells)]));
    assert_eq!(labels(Cells::UInt(vec![3, u64::MAX].into())).unwrap(), [3, u64::MAX.into()]);
    assert_eq!(labels(Cells::Float(vec![3.0, -12.0].into())).unwrap(), [3, -12]);
    assert_eq!(labels(Cells::Text(vec!["3", "12.0"].into())).unwrap(), [3, 12]);

    let mut with_null = vec![Some(1); 3000];
    with_null[2500] = None;
    for (cells, expected) in [
        (Cells::Int(with_null.into()), "row 2501 has no value in the column 'label'"),
        (Cells::Float(vec![3.0, 0.5].into()), "row 2: '0.5' is not a whole number"),
        (Cells::Float(vec![f64::NAN].into()), "row 1: 'NaN' is not a whole number"),
        (Cells::Float(vec![1e17].into()), "went through a float"),
        (Cells::Bool(vec![true].into()), "row 1: 'true' is not a whole number"),
    ] {
        let error = labels(cells).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
    let error = ids(parquet(vec![("id", Cells::Int(vec![1].into()))])).unwrap_err().to_string();
    assert!(error.contains("it has no 'label' column"), "{error}");
}

#[test]
fn a_plates_table_gives_each_field_its_rows() {
    let field = Some(FieldName { well: "A/1", field: "0" });
    for text in [
        "label,well,field\n3,A/1,0\n4,A/1,1\n5,A/10,0\n12,A/1,0\n",
        "Label;Well;Field\n3;A/1;0,0\n4;A/1;1,0\n12;A/1;0.0\n",
        "label,well\n3,A/1\n5,B/1\n12,A/1\n",
        "3\n12\n",
    ] {
        assert_eq!(ids_of(field, text).unwrap(), [3, 12], "{text}");
    }
    for fields in [Cells::Int(vec![0, 1, 0].into()), Cells::Float(vec![0.0, 1.0, 0.0].into())] {
        let wells = Cells::Text(vec!["A/1", "A/1", "B/1"].into());
        let bytes = parquet(vec![("label", Cells::Int(vec![3, 4, 5].into())), ("well", wells), ("field", fields)]);
        assert_eq!(ids_of(field, &bytes).unwrap(), [3]);
        assert!(ids(&bytes).unwrap_err().to_string().contains("several wells or fields"));
    }
    let error = ids_of(field, "label,well\n3,A/1\n4,\n").unwrap_err().to_string();
    assert!(error.contains("line 3 has no value in the column 'well'"), "{error}");
}

#[test]
fn a_line_that_may_be_no_heading_and_a_file_without_ids_get_a_warning() {
    let warnings = |text: &str| for_each_id(file_of(text).path(), None, &mut |_| Ok(())).unwrap().join("\n");
    for text in ["3", "Cell_ID\n3", "Objects to keep\n3", "sep=;\n3", "# from 2 runs\n3"] {
        assert_eq!(warnings(text), "", "{text}");
    }
    for text in ["\nunknown\n3", "\nids 7 8\n3", "ids\nO7\n3"] {
        assert!(warnings(text).ends_with("line 2 is taken as a heading, not as ids"), "{text}");
    }
    for text in ["", " \n", "# none\n", "label,voxels\n"] {
        assert!(warnings(text).ends_with("holds no ids"), "{text}");
    }
}

#[test]
fn the_visitors_error_comes_back_as_it_is() {
    let error = for_each_id(file_of("3").path(), None, &mut |_| Err(Error::short_of_memory("ids", 7))).unwrap_err();
    assert_eq!(error.to_string(), "ids");
    assert_eq!(error.missing_bytes(), Some(7));
}

#[cfg(unix)]
#[test]
fn text_and_parquet_may_come_through_a_pipe() {
    use std::os::fd::AsRawFd;
    for bytes in [b"label\n3\n12\n".to_vec(), parquet(vec![("label", Cells::Int(vec![3, 12].into()))])] {
        let (output, mut input) = io::pipe().unwrap();
        input.write_all(&bytes).unwrap();
        drop(input);
        let listed = listed_at(Path::new(&format!("/dev/fd/{}", output.as_raw_fd())), None).unwrap();
        assert_eq!(Vec::from_iter(listed.iter().map(|listed| listed.id)), [3, 12]);
    }
}

#[test]
fn commas_that_may_stand_between_thousands_are_refused() {
    for text in ["3\n1,200\n", "3\r\n17\r\n\"1,200\"\r\n\"2,045,000\"\r\n"] {
        assert!(ids(text).unwrap_err().to_string().contains("thousands"), "{text}");
    }
    for text in ["100,200,300", "100, 200\n300", "100,200,\n300", "100 200\n300"] {
        assert_eq!(ids(text).unwrap(), [100, 200, 300], "{text}");
    }
    assert_eq!(ids("1,20\n300").unwrap(), [1, 20, 300]);
}
