//! `relabel`.

use super::*;
use std::collections::{BTreeMap, BTreeSet};

fn numbered(values: &ArrayD<i128>) -> ArrayD<i128> {
    let ids = Vec::from_iter(BTreeSet::from_iter(values.iter().copied().filter(|&id| id != 0)));
    values.mapv(|id| ids.binary_search(&id).map_or(0, |place| place as i128 + 1))
}

#[test]
fn maps_and_merges_are_those_of_a_lookup() {
    for seed in 0..30 {
        let Case { sandbox, a, blocks, mut random, .. } = Case::new(seed);
        let labels = a.on(&a).mapv(Option::unwrap);
        let ids = Vec::from_iter(BTreeSet::from_iter(labels.iter().copied().chain([1, 77])));
        let pairs = Vec::from_iter((0..4).map(|_| [(); 2].map(|()| ids[random.usize(0..ids.len())])));
        let map = BTreeMap::from_iter(pairs.iter().map(|&[id, value]| (id, value)).filter(|&(id, _)| id != 0));
        sandbox.write(
            "map.csv",
            map.iter().fold("label,to\n".to_owned(), |text, (id, to)| text + &format!("{id},{to}\n")),
        );
        sandbox.write("pairs.txt", pairs.iter().fold(String::new(), |text, [a, b]| text + &format!("{a} {b}\n")));

        let mut merged = labels.clone();
        let mut pairs = Vec::from_iter(pairs.into_iter().filter(|pair| !pair.contains(&0)));
        while let Some([a, b]) = pairs.pop() {
            let rename = |id: &mut i128| *id = if *id == a.max(b) { a.min(b) } else { *id };
            merged.iter_mut().chain(pairs.iter_mut().flatten()).for_each(rename);
        }
        let mapped = |unlisted: Option<i128>| {
            labels.mapv(|id| map.get(&id).copied().or(unlisted.filter(|_| id != 0)).unwrap_or(id))
        };
        let mask = u64::MAX >> (64 - 8 * a.dtype[2..].parse::<u32>().unwrap());
        for (flags, expected) in [
            ("--map map.csv", mapped(None)),
            ("--map map.csv --column to --unlisted 9", mapped(Some(9))),
            ("--map map.csv --renumber", numbered(&mapped(None))),
            ("--merge pairs.txt --renumber", numbered(&merged)),
            ("--merge pairs.txt", merged),
        ] {
            sandbox.ok(&format!("relabel a.zarr out.zarr --overwrite {flags} {blocks}"));
            assert_eq!(sandbox.load("out.zarr/0"), expected.mapv(|id| id as u64 & mask), "{flags}, seed {seed}");
        }
    }
}

fn sandbox() -> Sandbox {
    Sandbox::with(&array(&[1, 4], &[1, 2, 3, 0]), &Stored::v3(&[1, 2]))
}

/// The result's type and values, and the warnings.
fn relabel(flag: &str, file: &str, more: &str) -> (String, Vec<f64>, String) {
    let sandbox = sandbox();
    sandbox.write("file.csv", file);
    let outcome = sandbox.run(&format!("relabel in.zarr out.zarr {flag} file.csv {more} --quiet"));
    assert_eq!(outcome.status, 0, "{file}: {}", outcome.stderr);
    let dtype = sandbox.json("out.zarr/0/zarr.json")["data_type"].as_str().unwrap().to_owned();
    let number = |&bits: &u64| if dtype == "float32" { f32::from_bits(bits as u32).into() } else { bits as f64 };
    let values = sandbox.load("out.zarr/0").iter().map(number).collect();
    (dtype, values, outcome.stderr)
}

#[test]
fn the_column_decides_the_type() {
    for (file, more, dtype, expected, warning) in [
        ("label,v\n1,7\n2,7\n1,7\n", "", "uint8", [7.0, 7.0, 3.0], ""),
        ("label,v\n1,0.5\n2,7\n", "", "float32", [0.5, 7.0, 0.0], ""),
        ("Label;V\r\n1;0,5\r\n2;\r\n", "--column v", "float32", [0.5, f64::NAN, 0.0], ""),
        ("label;v\n1;1,125\n2;0,5\n", "", "float32", [1.125, 0.5, 0.0], ""),
        ("label,v\n1,0.5\n", "--unlisted nan", "float32", [0.5, f64::NAN, f64::NAN], ""),
        ("label,v\n1,512.0\n", "", "float32", [512.0, 0.0, 0.0], "pass an integer --dtype"),
        ("label,v\n1,512.0\n", "--dtype uint16", "uint16", [512.0, 2.0, 3.0], ""),
        ("label,v\n1.0,5.0\n", "", "uint8", [5.0, 2.0, 3.0], ""),
        ("label,v\n1,512\n", "--dtype float32", "float32", [512.0, 0.0, 0.0], ""),
        ("label,v\n1,true\n2,False\n", "", "uint8", [1.0, 0.0, 3.0], ""),
        ("label,v\n0,4\n1,5\n", "", "uint8", [5.0, 2.0, 3.0], "from line 2 on: 0 is the background"),
        ("label,v\n257,4\n", "", "uint8", [1.0, 2.0, 3.0], "uint8 cannot hold their labels"),
        ("label,v\n", "", "uint8", [1.0, 2.0, 3.0], "holds no ids"),
    ] {
        let (found_dtype, values, warnings) = relabel("--map", file, more);
        assert_eq!(found_dtype, dtype, "{file}");
        assert!(
            values.iter().zip(expected.into_iter().chain([0.0])).all(|(&a, b)| is_close(a, b)),
            "{file}: {values:?}"
        );
        assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{file}: {warnings}");
    }
}

#[test]
fn pairs_are_read_as_people_save_them() {
    for file in [
        "label_a,label_b,area\n3,1,0.5\n",
        "area;LABEL_B;Label A\r\n0,5;3;1\r\n",
        "\u{feff}source,target\n3,1\n\n1,1\n",
        "id1\tid2\n3\t1",
        "# checked\n3.0 1.0\n",
        "[3, 1],\n[1, 3]\n",
    ] {
        let (_, values, warnings) = relabel("--merge", file, "");
        assert_eq!((values, warnings), (vec![1.0, 2.0, 1.0, 0.0], String::new()), "{file}");
    }
    assert!(relabel("--merge", "0,1\n", "").2.contains("joins nothing"));
}

#[test]
fn a_file_that_is_wrong_is_refused_with_its_line() {
    let sandbox = sandbox();
    for (flags, file, message) in [
        ("--map", "label,v\n1,5\n2,6\n1,7\n", "the id 1 has two values: 5 in line 2, and 7 in line 4"),
        ("--map", "label,v\n1,5\n2,300\n", "line 3: uint8 cannot hold 300"),
        ("--map", "label,v\n1,-1\n", "line 2: uint8 cannot hold -1; pass --dtype int64"),
        ("--map", "label,v\n1,1e99\n", "line 2: float32 cannot hold 1e99"),
        ("--map", "label,v\n1,99999999999999999999999\n", "line 2"),
        ("--map", "label,v\n1,5\n2,\n", "line 3 has no value in the column 'v'"),
        ("--map", "label,v\n1,mito\n", "line 2: 'mito' is not a number"),
        ("--map", "label;v\n1;5\n2;1.200\n", "line 3: the value may be a number of thousands"),
        ("--map", "label;v\n1;0.5\n2;1,200\n", "line 3: the value may be a number of thousands"),
        ("--dtype uint8 --map", "label,v\n1,0.5\n", "line 2: '0.5' is not a whole number"),
        ("--dtype uint64 --map", "label,v\n1,7.11261E+11\n", "has lost digits"),
        ("--column w --map", "label,v\n1,5\n", "no column 'w'; --column takes one of v"),
        ("--map", "1,5\n2,6\n", "header"),
        ("--merge", "1,2\n3\n4,5\n", "line 2 has only one value"),
        ("--merge", "1,2\n3\n", "line 2 has only one value"),
        ("--merge", "a,b,area\n1,2,3\n", "line 2 has more than two values"),
        ("--merge", "a,b,area\n1,2,0.5\n", "line 2 has more than two values"),
        ("--merge", "label_a,label_b\n1,\n", "line 2 has no value in the column 'label_b'"),
        ("--merge", "label_a,label_b\n1,256\n", "line 2: the volume's uint8 cannot hold the id 256"),
    ] {
        sandbox.write("file.csv", file);
        sandbox.refuses(&format!("relabel in.zarr out.zarr {flags} file.csv"), 1, message);
    }
    sandbox.write("file.csv", "label,v,w\n1,5,0.5\n");
    for (flags, message) in [
        ("", "needs --map, --merge or --renumber"),
        ("--map file.csv", "pass --column with one of v, w"),
        ("--map file.csv --merge file.csv", "only one"),
        ("--map file.csv --column w --renumber", "--renumber is for ids"),
        ("--map file.csv --column v --unlisted 0.5", "is no id"),
        ("--merge file.csv --unlisted 0", "need --map"),
    ] {
        sandbox.refuses(&format!("relabel in.zarr out.zarr {flags}"), 2, message);
    }
}

#[test]
fn a_rerun_reads_a_changed_map() {
    let sandbox = sandbox();
    for value in [5, 6] {
        sandbox.write("map.csv", format!("label,v\n1,{value}\n"));
        sandbox.ok("relabel in.zarr out.zarr --map map.csv --keep-work --overwrite");
        assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 4], &[value, 2, 3, 0]));
    }
}

/// On Windows, the map's temporary files may have names, and cannot be deleted while they are open.
#[test]
fn an_earlier_work_folder_is_emptied_while_the_map_is_open() {
    let sandbox = Sandbox::with(&array(&[1, 3], &[1, 0, 7]), &Stored::v3(&[1, 3]));
    sandbox.write("pairs.txt", "1,7\n");
    sandbox.ok("relabel in.zarr out.zarr --merge pairs.txt --keep-work");
    sandbox.ok("relabel in.zarr out.zarr --merge pairs.txt --overwrite --restart");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 3], &[1, 0, 1]));
    assert_eq!(sandbox.names(), ["in.zarr", "out.zarr", "pairs.txt"]);
}
