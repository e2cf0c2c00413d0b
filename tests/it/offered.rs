//! Every option that a command's help offers is accepted by it.

use crate::support::*;
use std::collections::BTreeSet;

/// Each command with its operands. `image` is a fresh image, and `job` holds its labelled blocks.
const COMMANDS: [&str; 24] = [
    "label image out.zarr",
    "merge job out.zarr",
    "measure image out.csv",
    "filter image out.zarr",
    "fill-holes image out.zarr",
    "stitch image out.zarr --tile-shape 2,2,2",
    "smooth image out.zarr --sigma 1",
    "dilate image out.zarr --radius 1",
    "erode image out.zarr --radius 1",
    "opening image out.zarr --radius 1",
    "closing image out.zarr --radius 1",
    "watershed image out.zarr --min-depth 1",
    "split image out.zarr",
    "overlap image image out.csv",
    "contacts image out.csv",
    "compare image image",
    "relabel image out.zarr",
    "distance image out.zarr",
    "apply-field image image out.zarr --op add",
    "convert image out.zarr",
    "pyramid image",
    "preview image out.png",
    "info image",
    "status job",
];

/// Options with a value, all of which go together.
const TOGETHER: &str = "--multilabel; --connectivity 6; --threshold 1; --threshold-max 9; --invert; --mask image; \
    --mask-ids 3; --exclude-mask empty; --fill-holes; --min-size 1; --max-size 99; --table t.csv; --properties all; \
    --intensity image; --intensity-channel 0; --align extent; --level 0; --channel 0; --roi :,:,:; --axes zyx; \
    --voxel-size 1,1,1; --unit nm; --origin 0,0,0; --ome-axes; --overwrite; --zarr-format 3; --chunks 2,2,2; \
    --shards 4,4,4; --codec gzip; --num-levels 2; --work other; --keep-work; --restart; --block-shape 4,4,4; \
    --threads 1; --memory 500M; --anonymous; --submit {}; --workers 1; --merge-memory 500M; --cluster-startup 60; \
    --where voxels>0; --keep-ids ids.txt; --drop-ids ids.txt; --renumber; --min-iou 0.5; --signed; --max-distance 3; \
    --method mode; --image image; --image-channel 0; --stats; --histogram; --plot p.png; \
    --parent up=image; --children down=image; --parent-by centroid; --grid finest; --background; --with image; \
    --distance 1; --sites sites.zarr; --map map.csv; --column to; --unlisted 0; --from-peaks; \
    --percentiles 5; --largest 1; --at 1,1,1; --outline; --quiet";

/// Those that are given anyway, or that take the place of others and have tests of their own.
const ELSEWHERE: &str = "--help --json --tile-shape --sigma --radius --min-depth --seeds --op --dtype --no-merge \
    --smooth --merge --labels-name --out-name --cluster --cluster-arg --coordinates --mosaic --object --grey \
    --dry-run";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save_image("image", &(zeros(&[4, 4, 4]) + 3), &Stored::v3(&[2, 2, 2]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox.save_image("empty", &zeros(&[4, 4, 4]), &Stored::v3(&[2, 2, 2]), "zyx", &[1.0; 3], &[0.0; 3]);
    sandbox.write("ids.txt", "3");
    sandbox.write("map.csv", "label,to\n3,4");
    sandbox.ok("label image --no-merge --work job");
    sandbox
}

fn offered(sandbox: &Sandbox, command: &str) -> BTreeSet<String> {
    let help = sandbox.run(&format!("{command} --help")).stdout;
    let is_heading_of_flag = |line: &&str| line.starts_with("      --") || line.starts_with("  -");
    let flag_in = |line: &str| line.split_whitespace().find(|word| word.starts_with("--")).map(str::to_owned);
    help.lines().filter(is_heading_of_flag).filter_map(flag_in).collect()
}

#[test]
fn every_option_in_the_help_is_accepted() {
    for command in COMMANDS {
        let sandbox = sandbox();
        let mut flags = offered(&sandbox, command);
        assert!(flags.contains("--threads"), "{command}");
        let options =
            Vec::from_iter(TOGETHER.split("; ").filter(|option| flags.remove(option.split(' ').next().unwrap())));
        let options = options.join(" ");
        // Contacts have no column of voxels.
        let options = if command.starts_with("contacts") { options.replace("voxels>0", "distance>0") } else { options };
        sandbox.ok(&format!("{command} {options}"));
        flags.retain(|flag| !ELSEWHERE.split(' ').any(|known| known == flag));
        assert_eq!(flags, BTreeSet::new(), "{command} has options that are not tried");
    }
}

#[test]
fn each_command_takes_the_types_that_the_help_gives_for_it() {
    let sandbox = sandbox();
    for command in COMMANDS.into_iter().filter(|command| offered(&sandbox, command).contains("--dtype")) {
        let dtypes = match command.split(' ').next().unwrap() {
            "smooth" | "distance" | "apply-field" => vec!["float32"],
            "convert" => vec!["uint8", "int64", "float16"],
            _ => vec!["uint8", "int64"],
        };
        let needed = match command.split(' ').next().unwrap() {
            "contacts" => "--with image --distance 1 --sites out.zarr",
            "relabel" => "--map map.csv",
            _ => "",
        };
        for dtype in dtypes {
            sandbox.ok(&format!("{command} {needed} --overwrite --dtype {dtype}"));
            assert_eq!(sandbox.ok("info out.zarr")["dtype"], dtype, "{command}");
        }
    }
}
