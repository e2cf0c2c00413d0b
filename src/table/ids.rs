//! Files of ids as people save them: a plain list, or a table with a `label` column.

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::schema::types::Type;
use segtools_base::{IoContext, Result, bail, ensure, error};
use std::collections::BTreeSet;
use std::path::Path;

/// An id, with the time point and channel that it is limited to, if any.
pub(crate) type Listed = (i128, [Option<u64>; 2]);

/// The columns that name an object.
const COLUMNS: [&str; 3] = ["label", "t", "c"];

/// The columns that name a plate's field.
const FIELD: [&str; 2] = ["well", "field"];

/// Fails if a row is of another field than the `first`, since each field has ids of its own.
fn check_one_field(first: &mut Option<[Option<String>; 2]>, field: [Option<String>; 2]) -> Result<()> {
    let is_same = field.contains(&None) || *first.get_or_insert_with(|| field.clone()) == field;
    ensure!(is_same, Input, "it lists objects of several wells or fields; save only this field's rows");
    Ok(())
}

pub(crate) fn read(path: &Path) -> Result<Vec<Listed>> {
    let bytes = std::fs::read(path).cannot("read the id file", path)?;
    let listed =
        if bytes.starts_with(b"PAR1") { parse_parquet(bytes) } else { decode(&bytes).and_then(|text| parse(&text)) };
    listed.map_err(|cause| cause.about(path.display()))
}

fn decode(bytes: &[u8]) -> Result<String> {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    ensure!(!text.contains('\0'), Input, "this is not a text file; save the ids as CSV");
    Ok(text.replace(['\u{feff}', '\u{1a}'], "").replace("\r\n", "\n").replace('\r', "\n"))
}

/// A whole number, which a spreadsheet may have written as `12.0`, `12,0` or `1.2e1`.
fn parse_id(cell: &str) -> Result<i128, &'static str> {
    let cell = cell.trim().trim_matches(['\'', '"']);
    let (whole, decimals) = cell.split_once(['.', ',']).unwrap_or((cell, ""));
    if let Ok(id) = whole
        .parse::<i128>()
        .map_err(drop)
        .and_then(|id| if decimals.bytes().all(|digit| digit == b'0') { Ok(id) } else { Err(()) })
    {
        return match decimals.len() {
            3 if whole.len() <= 3 => Err("may be a number of thousands; write it without the separator"),
            1.. if id.unsigned_abs() > 1 << 53 => {
                Err("went through a float, which may have changed it; save ids as integers")
            }
            _ => Ok(id),
        };
    }
    let number: f64 = cell.parse().ok().filter(|number: &f64| number.fract() == 0.0).ok_or("is not a whole number")?;
    // 1.23E+11 is how a spreadsheet shows a long id that it has cut short.
    let digits =
        cell.bytes().take_while(|letter| !letter.eq_ignore_ascii_case(&b'e')).filter(u8::is_ascii_digit).count();
    match number.abs() {
        size if size > 9e15 || size >= 1e11 && size >= 10_f64.powi(digits as i32) => {
            Err("has lost digits; save ids as integers")
        }
        _ => Ok(number as i128),
    }
}

/// Whether text starts with what a spreadsheet shows for a failed formula, which is no comment.
fn is_error(text: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"].iter().any(|error| text.starts_with(error))
}

fn split(text: &str, delimiter: u8) -> Vec<(u64, Vec<String>)> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes());
    let rows = reader.records().filter_map(Result::ok).map(|row| {
        let cells = row.iter().map(|cell| cell.trim().trim_matches('"').to_owned());
        let cells = cells.filter(|cell| delimiter != b' ' || !cell.is_empty());
        (row.position().map_or(0, csv::Position::line), cells.collect::<Vec<_>>())
    });
    rows.filter(|(_, cells)| cells.iter().any(|cell| !cell.is_empty())).collect()
}

fn parse(text: &str) -> Result<Vec<Listed>> {
    let is_named = |cell: &str, name: &str| cell.trim_start_matches(['#', ' ']).eq_ignore_ascii_case(name);
    let is_comment = |cells: &[String]| {
        cells[0].starts_with('#') && !is_error(&cells[0]) || cells[0].to_lowercase().starts_with("sep=")
    };
    let id =
        |line: u64, cell: &str| parse_id(cell).map_err(|problem| error!(Input, "line {line}: '{cell:.40}' {problem}"));
    let head = &text[..text.match_indices('\n').nth(50).map_or(text.len(), |(at, _)| at)];
    // The header is the row with a cell that is just `label`, under the delimiter that gives it the most cells.
    let headers = b";\t|, ".iter().filter_map(|&delimiter| {
        let is_header = |cells: &[String]| {
            cells.iter().any(|cell| is_named(cell, "label")) && !(delimiter == b' ' && is_comment(cells))
        };
        let is_sentence = delimiter == b' ' && head.contains([',', ';', '\t']);
        let (line, cells) = split(head, delimiter).into_iter().find(|(_, cells)| is_header(cells) && !is_sentence)?;
        Some((cells.len(), delimiter, line, cells))
    });
    if let Some((width, delimiter, header_line, header)) = headers.rev().max_by_key(|header| header.0) {
        let places = COLUMNS.map(|name| header.iter().position(|cell| is_named(cell, name)));
        let rows = split(text, delimiter)
            .into_iter()
            .filter(|(line, cells)| *line > header_line && !is_comment(cells) && *cells != header);
        let (field, mut first_field) = (FIELD.map(|name| header.iter().position(|cell| cell == name)), None);
        return rows
            .map(|(line, cells)| {
                check_one_field(&mut first_field, field.map(|place| cells.get(place?).cloned()))?;
                let is_wider = cells.iter().skip(width).any(|cell| !cell.is_empty());
                ensure!(!is_wider, Input, "line {line} has more cells than the header; give every column a name");
                let [label, t, c] = places
                    .map(|place| place.map(|place| id(line, cells.get(place).map_or("", String::as_str))).transpose());
                Ok((label?.unwrap_or(0), [t?, c?].map(|index| index.map(|index| index as u64))))
            })
            .collect();
    }

    let (mut rows, mut delimiters) = (Vec::<(u64, Vec<&str>)>::new(), BTreeSet::new());
    for (line, row) in (1..).zip(text.lines()) {
        let row = if is_error(row) { row } else { row.split('#').next().unwrap_or_default() };
        let cells: Vec<_> = row
            .split(|letter: char| letter.is_whitespace() || ",;|[]\"".contains(letter))
            .filter(|cell| !cell.is_empty())
            .collect();
        // Lines of words above a list are its heading.
        let is_heading = rows.is_empty() && cells.first().is_some_and(|cell| cell.starts_with(char::is_alphabetic));
        if is_heading && row.trim_matches([',', ';', '\t', ' ']).contains([',', ';', '\t']) && !row.starts_with("sep=")
        {
            bail!(Input, "line {line} is the header of a table without a 'label' column; name the column of ids so");
        }
        if !is_heading && !cells.is_empty() {
            delimiters.insert(row.matches([',', ';', '|', '\t']).count());
            rows.push((line, cells));
        }
    }
    // Rows with as many delimiters are a table's even if some of their cells are empty.
    let is_regular =
        delimiters.len() == 1 && !delimiters.contains(&0) || rows.iter().all(|row| row.1.len() == rows[0].1.len());
    let is_table = rows.len() > 1 && is_regular && rows.iter().any(|row| row.1.len() > 1);
    ensure!(
        !is_table,
        Input,
        "it has several columns and no header; name the column of ids 'label', or put one id on each line"
    );
    ensure!(
        !rows.is_empty() || text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).count() <= 1,
        Input,
        "it holds no ids"
    );
    rows.iter().flat_map(|(line, cells)| cells.iter().map(|cell| Ok((id(*line, cell)?, [None; 2])))).collect()
}

fn parse_parquet(bytes: Vec<u8>) -> Result<Vec<Listed>> {
    let unreadable = |cause| error!(Input, "cannot read this Parquet file ({cause}); save the ids as CSV");
    let reader = SerializedFileReader::new(bytes::Bytes::from(bytes)).map_err(unreadable)?;
    let schema = reader.metadata().file_metadata().schema();
    let is_wanted = |name: &str| COLUMNS.contains(&name) || FIELD.contains(&name);
    let fields: Vec<_> = schema.get_fields().iter().filter(|field| is_wanted(field.name())).cloned().collect();
    ensure!(
        fields.iter().any(|field| field.name() == "label"),
        Input,
        "it has no 'label' column; name the column of ids so"
    );
    let wanted = Type::group_type_builder(schema.name()).with_fields(fields).build().map_err(unreadable)?;
    let (mut listed, mut first_field) = (Vec::new(), None);
    for (number, row) in (1..).zip(reader.get_row_iter(Some(wanted)).map_err(unreadable)?) {
        let row = row.map_err(unreadable)?;
        let cell = |wanted: &str| {
            row.get_column_iter().find(|(name, _)| *name == wanted).map(|(_, cell): (_, &Field)| cell.to_string())
        };
        check_one_field(&mut first_field, FIELD.map(cell))?;
        let [label, t, c] = COLUMNS.map(|wanted| {
            cell(wanted)
                .map(|cell| parse_id(&cell).map_err(|problem| error!(Input, "row {number}: {cell:.40} {problem}")))
                .transpose()
        });
        listed.push((label?.unwrap_or(0), [t?, c?].map(|index| index.map(|index| index as u64))));
    }
    Ok(listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids(bytes: &[u8]) -> Result<Vec<i128>> {
        Ok(parse(&decode(bytes)?)?.into_iter().map(|listed| listed.0).collect())
    }

    #[test]
    fn lists_and_tables_as_people_save_them() {
        let utf16: Vec<u8> =
            "\u{feff}label\tnote\r\n3\tx\r\n12\ty\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            "3\n12",
            "\u{feff}3\r\n\r\n12.0\r\n",
            "3, 12",
            "3;12;",
            "[3, 12]",
            "id\n3\n12 # the big one\n",
            "3.000000000000000000e+00\n1.200000000000000000e+01\n",
            "volume;Label\n1,5;3\n;\n2,5;12,0\n",
            "Objects to keep\n\n,label,note\n0,3,\"a, b\"\n1,\"12\",\n",
        ];
        for bytes in texts.iter().map(|text| text.as_bytes()).chain([&utf16[..]]) {
            assert_eq!(ids(bytes).unwrap(), [3, 12], "{}", String::from_utf8_lossy(bytes));
        }
        assert_eq!(ids(b"18446744073709551615\n-4").unwrap(), [u64::MAX.into(), -4]);
        assert!(ids(b"label\n").unwrap().is_empty());
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for text in [
            "3\n12.5",
            "3\ntwelve",
            "3\n#REF!\n",
            "label,a\n#N/A,1\n",
            "id,size\n3,40\n",
            "3,40\n12,50\n",
            ",0\n0,3\n1,12\n",
            "7,40\n12,\n14,3",
            "label,well,field\n1,A/1,0\n1,A/2,0\n",
            "7.11261E+11",
            "9007199254740993.0",
            "label\n1.000",
            "label,a\n,1",
        ] {
            assert!(ids(text.as_bytes()).is_err(), "{text}");
        }
    }
}
