//! Where a message suggests a command, a pattern or an amount, doing as it says works.

use crate::support::*;
use crate::tiff::plain_tiff;
use serde_json::json;

/// `in.zarr`, which has two objects of 8 voxels, with the ids 300 and 7.
fn sandbox() -> Sandbox {
    let mut voxels = zeros(&[6, 6, 6]);
    voxels.slice_mut(ndarray::s![..2, ..2, ..2]).fill(300);
    voxels.slice_mut(ndarray::s![4.., 4.., 4..]).fill(7);
    Sandbox::with(&voxels, &Stored::v3(&[3, 3, 3]).dtype("<u2"))
}

/// What a command says between two pieces of text, or up to the end of that line.
#[track_caller]
fn advice(sandbox: &Sandbox, command: &str, before: &str, after: &str) -> String {
    let Outcome { stdout, stderr, .. } = sandbox.run(command);
    let said = stderr + &stdout;
    let (_, rest) = said.split_once(before).unwrap_or_else(|| panic!("{command} does not say '{before}': {said}"));
    let line = rest.lines().next().unwrap();
    requoted(line.split_once(after).filter(|_| !after.is_empty()).map_or(line, |(advice, _)| advice))
}

/// The items of a list such as `4, 6 or 8`.
fn choices(list: &str) -> Vec<String> {
    list.replace(", or ", ", ").replace(" or ", ", ").replace(" and ", ", ").split(", ").map(str::to_owned).collect()
}

#[test]
fn each_value_that_is_offered_is_taken() {
    let sandbox = sandbox();
    let label = "label in.zarr out.zarr --overwrite --voxel-size 1,1,1";
    for (command, wrong, before, after) in [
        (format!("{label} --memory"), "lots", "write it as ", ""),
        (format!("{label} --threshold"), "high", "write it as ", ""),
        (format!("{label} --unit"), "kg", "; use ", ""),
        (format!("{label} --connectivity"), "8", "; use ", " ("),
        (format!("{label} --connectivity"), "8", "(also ", ")"),
        (format!("{label} --unit um --min-size"), "5kg", "write it as ", " or 20um2"),
        (format!("{label} --unit nm --smooth"), "wide", "write it as ", ", or as"),
        (format!("{label} --codec"), "rar", "the codecs are ", ""),
        (format!("{label} --mask in.zarr --align"), "no", "--align is ", ", not"),
        (
            "measure in.zarr out.csv --overwrite --intensity in.zarr --properties".into(),
            "no",
            "--properties takes ",
            "",
        ),
        ("pyramid out.zarr --method".into(), "no", "--method is ", ""),
    ] {
        for choice in choices(&advice(&sandbox, &format!("{command} {wrong}"), before, after)) {
            sandbox.ok(&format!("{command} {choice}"));
        }
    }
    for unit in choices(&advice(&sandbox, &format!("{label} --unit um --min-size 1um2"), "such as ", "")) {
        sandbox.ok(&format!("{label} --unit um --min-size 1{unit}"));
    }
    let range = advice(&sandbox, "info in.zarr --roi 0:9,:,:", "has the range ", "");
    assert_eq!(sandbox.ok(&format!("info in.zarr --roi {range},:,:"))["shape"], json!([6, 6, 6]));
    let level = advice(&sandbox, "info out.zarr --level 5", "--level can be 0 to ", "");
    sandbox.ok(&format!("info out.zarr --level {level}"));
}

#[test]
fn the_memory_that_is_asked_for_is_enough() {
    let sandbox = sandbox();
    sandbox.write("ids.txt", "7");
    sandbox.ok("convert in.zarr image.zarr");
    for command in [
        "label in.zarr a.zarr --table a.csv",
        "measure in.zarr b.parquet --intensity in.zarr",
        "filter in.zarr c.zarr --keep-ids ids.txt",
        "fill-holes in.zarr d.zarr",
        "stitch in.zarr e.zarr --tile-shape 3,3,3",
        "smooth in.zarr f.zarr --sigma 1",
        "distance in.zarr g.zarr",
        "apply-field in.zarr in.zarr h.zarr --op add",
        "convert in.zarr i.zarr --dtype float64",
        "pyramid image.zarr --num-levels 2",
        "preview in.zarr j.png",
        "info in.zarr --stats",
    ] {
        let amount = advice(&sandbox, &format!("{command} --memory 1M"), "pass --memory ", ",");
        sandbox.ok(&format!("{command} --memory {amount}"));
    }
}

#[test]
fn the_memory_that_one_block_asks_for_is_enough_for_a_denser_one() {
    let mut voxels = crate::bounded::shuffled(&[1024, 512]);
    voxels.slice_mut(ndarray::s![..512;2, ..]).fill(0);
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[512, 512]).dtype("<u4"));
    for command in
        ["label in.zarr a.zarr --multilabel", "measure in.zarr b.csv --properties voxels", "fill-holes in.zarr c.zarr"]
    {
        let command = format!("{command} --block-shape 512,512 --threads 1 --memory");
        let amount = advice(&sandbox, &format!("{command} 32M"), "pass --memory ", ",");
        sandbox.ok(&format!("{command} {amount}"));
    }
}

#[test]
fn an_output_can_be_named_as_is_suggested() {
    let sandbox = sandbox();
    for (wrong, right) in [
        ("a.mrc", "a.zarr"),
        ("'my b.ome.BTF'", "'my b.ome.tif'"),
        ("c.zarr.zip", "c.zarr"),
        ("sub/d.nii.gz", "sub/d.zarr"),
        ("e.h5/volumes/labels", "e.zarr/volumes/labels"),
        ("f.n5/s0", "f.zarr/s0"),
        ("g.png", "g.zarr"),
        ("h.csv", "h.zarr"),
    ] {
        let name = advice(&sandbox, &format!("label in.zarr {wrong}"), "; name it ", " and ");
        assert_eq!(name, right);
        assert_eq!(sandbox.ok(&format!("label in.zarr {name}"))["objects"], 2);
    }
    let command = advice(&sandbox, "label in.zarr h.csv", "a table of that with `segtools ", "`");
    assert_eq!(sandbox.ok(&format!("{command} h.zarr h.csv"))["objects"], 2);
    for ending in choices(&advice(&sandbox, "measure in.zarr t.zarr", "must end in ", ", or be")) {
        sandbox.ok(&format!("measure in.zarr t{ending}"));
    }
}

#[test]
fn a_folder_s_files_are_read_by_the_pattern_that_is_suggested() {
    let sandbox = Sandbox::new();
    for (folder, name, pages, axes, shape) in [
        ("a", "img_z0A_ch0B.tif", 1, "czyx", vec![2, 3]),
        ("my b", "TA ZB.tif", 1, "tzyx", vec![3, 2]),
        ("c", "s_cB_tA.tif", 4, "tczyx", vec![3, 2, 4]),
        ("d", "stackA.tif", 4, "tzyx", vec![3, 4]),
        ("e", "cell_tA.tif", 1, "tyx", vec![3]),
    ] {
        for (a, b) in (0..3).flat_map(|a| [(a, 0), (a, 1)]) {
            let name = name.replace('A', &a.to_string()).replace('B', &b.to_string());
            sandbox.write(&format!("{folder}/{name}"), plain_tiff(pages, ""));
        }
        let pattern = advice(&sandbox, &format!("info '{folder}'"), "a pattern such as ", " to keep");
        let info = sandbox.ok(&format!("info {pattern} --stats"));
        assert_eq!(info["axes"], json!(Vec::from_iter(axes.chars())), "{pattern}");
        assert_eq!(info["shape"], json!([shape, vec![4, 6]].concat()), "{pattern}");
    }
    sandbox.write("f.dat", plain_tiff(1, ""));
    let ending = advice(&sandbox, "info f.dat", "a name that ends in ", "");
    std::fs::rename(sandbox.path("f.dat"), sandbox.path(&format!("f{ending}"))).unwrap();
    sandbox.ok(&format!("info f{ending}"));
}

#[test]
fn the_commands_that_are_suggested_run() {
    let sandbox = sandbox();
    let blocks = "label in.zarr --no-merge --work 'my job'";
    assert_eq!(advice(&sandbox, "merge 'my job' out.zarr", "make it with `segtools ", "`"), "label --no-merge");
    let merge = advice(&sandbox, blocks, "next: segtools ", "").replace("OUT", "out.zarr");
    let cleanup = advice(&sandbox, &merge, "delete it with: segtools ", "");
    sandbox.ok(&cleanup);
    assert_eq!(sandbox.names(), ["in.zarr", "out.zarr"]);

    let filter = advice(&sandbox, "label in.zarr new.zarr --where voxels>8", "use `segtools ", "`");
    assert_eq!(sandbox.ok(&format!("{filter} out.zarr new.zarr --where voxels>8"))["dropped"], 2);
    let convert = advice(&sandbox, "pyramid in.zarr", "make one with `segtools ", "`");
    sandbox.ok(&format!("{convert} in.zarr image.zarr"));
    sandbox.ok("pyramid image.zarr --num-levels 2");

    sandbox.ok("smooth in.zarr soft.zarr --sigma 0.5");
    for wrong in ["measure soft.zarr t.csv", "label soft.zarr made.zarr --multilabel --overwrite"] {
        let label = advice(&sandbox, wrong, "make labels with `segtools ", "`").replace(" T", " 3");
        assert_eq!(sandbox.ok(&format!("{label} soft.zarr made.zarr --overwrite"))["objects"], 2);
    }
    assert_eq!(sandbox.ok("measure made.zarr t.csv")["objects"], 2);
}

#[test]
fn the_flags_that_are_asked_for_help() {
    let sandbox = sandbox();
    sandbox.ok("label in.zarr old.zarr");
    sandbox.ok("label in.zarr --no-merge --work job");
    sandbox.ok("label in.zarr --no-merge --work torn");
    sandbox.write("torn/segtools-work.json", "{");
    for (command, before, after) in [
        ("label in.zarr old.zarr", "; pass ", " to replace"),
        ("label in.zarr --no-merge --work job --threshold 9", "or pass ", " to discard"),
        ("label in.zarr --no-merge --work job --threshold 9 --block-shape 2,2,2", "or pass ", " to discard"),
        ("label in.zarr --no-merge --work torn", "made it with ", ""),
        ("label in.zarr a.zarr --zarr-format 2 --shards 6,6,6", "; leave out --shards, or pass ", ""),
        ("label in.zarr b.zarr --properties voxels", "; pass ", ""),
        ("cleanup old.zarr", "or image, pass ", ""),
    ] {
        let flags = advice(&sandbox, command, before, after).replace("FILE", "t.csv");
        sandbox.ok(&format!("{} {flags}", command.replace("--zarr-format 2", "")));
    }
    let shape =
        advice(&sandbox, "label in.zarr --no-merge --work job --threshold 9 --block-shape 6,6,6", "with ", ". ");
    let resumed = sandbox.ok(&format!("label in.zarr --no-merge --work job --threshold 9 {shape}"));
    assert_eq!(resumed["blocks"]["computed"], 0);

    let dtype = advice(&sandbox, "convert in.zarr c.zarr --dtype uint8", "such as ", "");
    sandbox.ok(&format!("convert in.zarr c.zarr --dtype {dtype}"));
    for command in ["filter in.zarr d.zarr", "fill-holes in.zarr e.zarr"] {
        assert_eq!(advice(&sandbox, &format!("{command} --dtype uint8"), "--dtype, or ", ""), "none");
        sandbox.ok(command);
    }
    for size in ["--min-size 8um3", "--where volume>=8um3"] {
        let filter = format!("filter in.zarr f.zarr --overwrite {size}");
        let flags = advice(&sandbox, &filter, "; pass ", ",").replace(" and", " 1,1,1");
        assert_eq!(sandbox.ok(&format!("{filter} {flags} um"))["objects"], 2);
    }
}

#[test]
fn an_option_that_is_to_be_left_out_is_the_only_obstacle() {
    let sandbox = sandbox();
    sandbox.ok("convert in.zarr image.zarr --zarr-format 2");
    for (command, option) in [
        ("label image.zarr image.zarr/labels/a", "--shards 6,6,6"),
        ("label image.zarr image.zarr/labels/b", "--zarr-format 3"),
        ("label image.zarr image.zarr/labels/c", "--num-levels 2"),
        ("distance in.zarr d.zarr", "--dtype uint8"),
    ] {
        let flag = advice(&sandbox, &format!("{command} {option}"), "; leave out ", "");
        assert_eq!(Some(flag.as_str()), option.split(' ').next());
        sandbox.ok(command);
    }
}

#[test]
fn a_scaled_threshold_takes_the_probabilities_that_were_meant() {
    let sandbox = Sandbox::with(&array(&[1, 4], &[178, 179, 0, 255]), &Stored::v3(&[1, 4]));
    for (probability, expected) in [("0.7", [0, 1, 0, 2]), ("0.699", [0, 1, 0, 2]), ("0.001", [1, 1, 0, 2])] {
        let label = "label in.zarr out.zarr --overwrite --threshold";
        let scaled = advice(&sandbox, &format!("{label} {probability}"), "threshold too (", " for");
        sandbox.ok(&format!("{label} {scaled}"));
        assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 4], &expected), "{probability}");
    }
}

#[test]
fn the_paths_that_are_suggested_open() {
    let sandbox = sandbox();
    sandbox.ok("convert in.zarr group.zarr/0");
    sandbox.ok("convert in.zarr group.zarr/1");
    let below = advice(&sandbox, "info group.zarr", "under it:\n  ", " (");
    sandbox.ok(&format!("info group.zarr/{below}"));
    sandbox.write("group.zarr/.zattrs", json!({"bioformats2raw.layout": 3}).to_string());
    sandbox.ok(&format!("info {}", advice(&sandbox, "info group.zarr", "name another as ", "")));
}

#[test]
fn a_plate_can_be_run_as_is_suggested() {
    let sandbox = sandbox();
    sandbox.save_plate("plate", 2);
    for field in 0..2 {
        sandbox.ok(&format!("convert in.zarr plate/A/1/{field}"));
    }
    let field = advice(&sandbox, "label plate out.zarr", "with 2 fields: ", ", ");
    assert_eq!(sandbox.ok(&format!("label plate/{field} out.zarr"))["objects"], 2);
    let path = advice(&sandbox, "info plate", "give its path, as in ", "");
    assert_eq!(sandbox.ok(&format!("info '{path}'"))["shape"], json!([6, 6, 6]));
    let flag = advice(&sandbox, "label plate out.zarr", "on all fields take ", " ");
    assert_eq!(sandbox.ok(&format!("label plate {flag} cells"))["objects"], 4);
    let flag = advice(&sandbox, "filter plate --labels-name cells", "; pass ", " NAME");
    assert_eq!(sandbox.ok(&format!("filter plate --labels-name cells {flag} kept"))["objects"], 4);

    sandbox.write("none.txt", "");
    let emptied = sandbox.run("filter plate --labels-name cells --out-name none --keep-ids none.txt");
    assert_eq!(emptied.stderr.matches("none.txt holds no ids").count(), 1, "{}", emptied.stderr);

    std::fs::remove_file(sandbox.path("plate/A/1/zarr.json")).unwrap();
    let measure = "measure plate t.csv --labels-name cells --overwrite";
    assert_eq!(advice(&sandbox, measure, "its images are taken: ", ""), "0, 1");
    let mut plate = sandbox.json("plate/zarr.json");
    let mut list_wells = |wells| {
        plate["attributes"]["ome"]["plate"]["wells"] = wells;
        sandbox.write("plate/zarr.json", plate.to_string());
    };
    list_wells(json!([{"path": "A/1"}, {"path": "A/2"}]));
    assert_eq!(
        advice(
            &sandbox,
            measure,
            "A/2, but no metadata or images are to be found there; restore the well, or remove it from ",
            " in"
        ),
        requoted("\"wells\"")
    );
    list_wells(json!([{"path": "A/1"}]));
    assert_eq!(sandbox.ok(measure)["objects"], 4);
}
