//! Every released command and flag is still accepted, and listed in the help.

use crate::support::Sandbox;

// A flag that takes a value is written with one, and a repeatable flag twice.
const PRINTING: &str = "--json --quiet";
const RESOURCES: &str = "--threads=2 --memory=1G --anonymous";
const INPUT: &str = "--level=1 --channel=Dapi --roi=0:9,:,5: --axes=zyx --voxel-size=4,0.5,0.5 --unit=um";
const OUTPUT: &str =
    "--overwrite --dtype=uint16 --zarr-format=3 --chunks=8,8,8 --shards=16,16,16 --codec=gzip --num-levels=auto";
const WORK: &str = "--work=job --keep-work --restart --block-shape=8,8,8";
const CLUSTER: &str = "--cluster=slurm --submit={} --workers=2 --cluster-arg=--time=5 --cluster-arg=--qos=low \
                       --merge-memory=2G --cluster-startup=1.5";
const FOREGROUND: &str = "--threshold=-0.5 --threshold-max=200 --invert";
const MASKS: &str = "--mask=a.zarr --mask=b.zarr --mask-ids=1,2 --exclude-mask=c.zarr --exclude-mask=d.zarr";
const SIZE: &str = "--min-size=100 --max-size=1e7nm3";
const INTENSITY: &str = "--intensity=raw.zarr --intensity-channel=0 --intensity-channel=Dapi --align=extent";
const FINISHING: &str = "--fill-holes --table=out.csv --properties=voxels,bbox";

struct Released {
    command: &'static str,
    /// The flags that no other command has in a group.
    own: &'static str,
    groups: &'static [&'static str],
}

const COMMANDS: &[Released] = &[
    Released {
        command: "label",
        own: "--no-merge --labels-name=cells --multilabel --connectivity=26",
        groups: &[FOREGROUND, MASKS, FINISHING, SIZE, INTENSITY, INPUT, OUTPUT, WORK, RESOURCES, CLUSTER],
    },
    Released { command: "merge", own: "", groups: &[FINISHING, SIZE, INTENSITY, OUTPUT, RESOURCES, CLUSTER] },
    Released {
        command: "measure",
        own: "--labels-name=cells --properties=all --overwrite --where=voxels>1",
        groups: &[INTENSITY, INPUT, WORK, RESOURCES, CLUSTER],
    },
    Released {
        command: "filter",
        own: "--keep-ids=a.csv --drop-ids=b.csv --renumber --where=voxels>1",
        groups: &[SIZE, INTENSITY, INPUT, OUTPUT, WORK, RESOURCES, CLUSTER],
    },
    Released { command: "fill-holes", own: "", groups: &[INPUT, OUTPUT, WORK, RESOURCES, CLUSTER] },
    Released {
        command: "stitch",
        own: "--tile-shape=8,8,8 --min-iou=0.5",
        groups: &[INPUT, OUTPUT, WORK, RESOURCES, CLUSTER],
    },
    Released {
        command: "distance",
        own: "--signed --max-distance=200nm",
        groups: &[FOREGROUND, INPUT, OUTPUT, WORK, RESOURCES, CLUSTER],
    },
    Released {
        command: "apply-field",
        own: "--op=divide --align=physical",
        groups: &[INPUT, OUTPUT, WORK, RESOURCES, CLUSTER],
    },
    Released { command: "convert", own: "", groups: &[INPUT, OUTPUT, WORK, RESOURCES, CLUSTER] },
    Released { command: "pyramid", own: "--num-levels=3 --method=nearest", groups: &[WORK, RESOURCES, CLUSTER] },
    Released {
        command: "preview",
        own: "--image=raw.zarr --image-channel=0 --align=extent --overwrite",
        groups: &[INPUT, RESOURCES],
    },
    Released { command: "cleanup", own: "--estimate --force --strategy=local", groups: &[RESOURCES, CLUSTER] },
    Released { command: "status", own: "", groups: &[RESOURCES] },
    Released { command: "info", own: "--stats", groups: &[INPUT, RESOURCES] },
    Released { command: "demo", own: "", groups: &[RESOURCES] },
    Released { command: "completions", own: "", groups: &[] },
];

/// The parser reads from the left, so it reaches a last `--help` only if it takes all that comes before.
#[track_caller]
fn help_after(sandbox: &Sandbox, arguments: &str) -> String {
    let outcome = sandbox.run(&format!("{arguments} --help"));
    assert_eq!(outcome.status, 0, "{arguments}: {}", outcome.stderr);
    outcome.stdout
}

#[test]
fn every_flag_is_accepted_and_listed() {
    let sandbox = Sandbox::new();
    for Released { command, own, groups } in COMMANDS {
        let flags = format!("{own} {} {PRINTING}", groups.join(" "));
        let help = help_after(&sandbox, &format!("{command} {flags}"));
        for flag in flags.split_whitespace() {
            let name = flag.split('=').next().unwrap();
            assert!(help.split_whitespace().any(|word| word == name), "the help of {command} lacks {name}");
        }
        sandbox.fails(&format!("{command} {flags} --no-such-flag --help"), 2, "--no-such-flag");
    }
}

#[test]
fn values_may_begin_with_a_hyphen() {
    let sandbox = Sandbox::new();
    help_after(&sandbox, "label --threshold -2 --threshold-max -1 --mask-ids -3,4 --cluster-arg --time=5");
    help_after(&sandbox, "distance --threshold -2 --threshold-max -1");
    help_after(&sandbox, "measure --where '-1 < centroid_x'");
    help_after(&sandbox, "filter --where '-1 < centroid_x'");
}

#[test]
fn the_short_and_global_flags_stay() {
    let sandbox = super::sample();
    for flag in ["-V", "--version"] {
        assert_eq!(sandbox.run(flag).stdout.trim(), concat!("segtools ", env!("CARGO_PKG_VERSION")));
    }
    assert!(sandbox.run("label -h").stdout.contains("--threshold"));
    assert!(sandbox.run("help label").stdout.contains("--threshold"));
    assert!(sandbox.run("--json info in.zarr").stdout.starts_with('{'));
    let quiet = sandbox.run("-q label in.zarr out.zarr");
    assert_eq!(quiet.status, 0);
    assert_eq!(quiet.stdout + &quiet.stderr, "");
}

#[test]
fn every_shell_gets_its_completions() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        assert!(Sandbox::new().run(&format!("completions {shell}")).stdout.contains("threshold-max"), "{shell}");
    }
}
