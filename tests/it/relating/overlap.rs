//! `overlap` and `compare`.

use super::*;
use serde_json::json;

#[test]
fn overlaps_are_the_counts_on_the_finer_grid() {
    for seed in 0..60 {
        let case = Case::new(seed);
        let voxels = case.pairs_everywhere();
        let sizes = [0, 1].map(|side| counts(voxels.iter().map(|ids| ids[side])));
        let with_background = seed % 3 == 0;
        let expected = counts(voxels.into_iter().filter(|ids| with_background || !ids.contains(&0)));
        let rows = case.table(&format!("overlap {} a.zarr b.zarr", if with_background { "--background" } else { "" }));

        assert_eq!(rows.pairs(), Vec::from_iter(expected.keys().copied()), "seed {seed}");
        let size = if case.a.scale.len() == 3 { "volume" } else { "area" };
        assert_eq!(rows.names, ["label_a", "label_b", "voxels", size, "fraction_a", "fraction_b", "iou"]);
        rows.has("voxels", expected.values().copied(), seed);
        rows.has(size, expected.values().map(|voxels| voxels * case.finer_and_coarser()[0].voxel()), seed);
        rows.has("fraction_a", expected.iter().map(|([a, _], shared)| shared / sizes[0][a]), seed);
        rows.has("fraction_b", expected.iter().map(|([_, b], shared)| shared / sizes[1][b]), seed);
        rows.has("iou", expected.iter().map(|([a, b], shared)| shared / (sizes[0][a] + sizes[1][b] - shared)), seed);
    }
}

fn largest_matching(pairs: &[[i128; 2]]) -> usize {
    let Some(&[first, _]) = pairs.first() else { return 0 };
    let (own, rest): (Vec<_>, Vec<_>) = pairs.iter().partition(|pair| pair[0] == first);
    let without = |taken: i128| Vec::from_iter(rest.iter().copied().filter(|pair: &[i128; 2]| pair[1] != taken));
    own.iter().map(|pair| 1 + largest_matching(&without(pair[1]))).fold(largest_matching(&rest), usize::max)
}

#[test]
fn scores_are_their_definitions_where_both_volumes_reach() {
    for seed in 0..50 {
        let mut case = Case::new(seed);
        let min_iou = case.random.choice([0.0, 0.05, 0.125, 0.5]).unwrap();
        let [grid, _] = case.finer_and_coarser();
        let both = case.a.on(grid).into_iter().zip(case.b.on(grid));
        let voxels = Vec::from_iter(both.filter_map(|(a, b)| Some([a?, b?])));
        let scored = Vec::from_iter(voxels.iter().copied().filter(|ids| ids[1] != 0));
        let joint = counts(scored.iter().copied());
        let marginals = [0, 1].map(|side| counts(scored.iter().map(|ids| ids[side])));
        let entropy = |given: usize| {
            let terms = joint.iter().map(|(ids, count)| count * (marginals[given][&ids[given]] / count).log2());
            terms.sum::<f64>() / scored.len() as f64
        };
        let pairs = |counts: Vec<&f64>| counts.into_iter().map(|count| count * (count - 1.0)).sum::<f64>();
        let rand = 2.0 * pairs(joint.values().collect()) / pairs(marginals.iter().flat_map(|of| of.values()).collect());

        let sizes = [0, 1].map(|side| counts(voxels.iter().map(|ids| ids[side]).filter(|&id| id != 0)));
        let shared = counts(voxels.iter().copied().filter(|ids| !ids.contains(&0)));
        let iou = |ids: &[i128; 2]| shared[ids] / (sizes[0][&ids[0]] + sizes[1][&ids[1]] - shared[ids]);
        let matched = largest_matching(&Vec::from_iter(shared.keys().copied().filter(|ids| iou(ids) > min_iou))) as f64;
        let objects = sizes.each_ref().map(|sizes| sizes.len() as f64);

        let report = case.sandbox.ok(&format!("compare a.zarr b.zarr --min-iou {min_iou} {}", case.blocks));
        for (score, expected) in [
            ("vi_split", entropy(1)),
            ("vi_merge", entropy(0)),
            ("adapted_rand_error", 1.0 - rand),
            ("dice", 2.0 * shared.values().sum::<f64>() / sizes.iter().flat_map(|of| of.values()).sum::<f64>()),
            ("precision", matched / objects[0]),
            ("recall", matched / objects[1]),
            ("f1", 2.0 * matched / (objects[0] + objects[1])),
        ] {
            assert!(is_close(report[score].as_f64().unwrap_or(f64::NAN), expected), "{score}, seed {seed}: {report}");
        }
    }
}

#[test]
fn the_worst_splits_and_merges_are_named() {
    let sandbox = Sandbox::with(&array(&[1, 8], &[1, 2, 3, 3, 4, 4, 4, 4]), &Stored::v3(&[1, 3]));
    sandbox.save("truth.zarr", &array(&[1, 8], &[7, 7, 7, 7, 8, 8, 9, 0]), &Stored::v3(&[1, 3]));
    let report = sandbox.ok("compare in.zarr truth.zarr");
    assert_eq!(report["worst_splits"], json!([{"label": 7, "parts": 3, "vi": 6.0 / 7.0}]));
    assert_eq!(report["worst_merges"][0]["label"], 4);
    let summary = sandbox.run("compare in.zarr truth.zarr --quiet").stdout;
    assert!(summary.contains("worst splits, by the truth's id:\n  7 (3 parts"), "{summary}");
    assert_eq!(sandbox.names(), ["in.zarr", "truth.zarr"]);
}

#[test]
fn a_crop_limits_both_volumes() {
    let sandbox = Sandbox::new();
    sandbox.save_image("coarse.zarr", &array(&[1, 4], &[1, 1, 1, 2]), &Stored::v3(&[1, 2]), "yx", &[2.0; 2], &[0.5; 2]);
    sandbox.save_image("fine.zarr", &(zeros(&[2, 8]) + 5), &Stored::v3(&[2, 3]), "yx", &[1.0; 2], &[0.0; 2]);
    let rows = |command: &str| sandbox.run(command).stdout.lines().skip(1).collect::<Vec<_>>().join(" ");
    assert_eq!(rows("overlap coarse.zarr fine.zarr - --roi :,2:"), "1,5,4,4.0,1.0,0.5,0.5 2,5,4,4.0,1.0,0.5,0.5");
    assert_eq!(rows("overlap fine.zarr coarse.zarr - --roi :,:2"), "5,1,4,4.0,1.0,1.0,1.0");
    assert_eq!(rows("overlap fine.zarr coarse.zarr - --where 'area < 5nm2'"), "5,2,4,4.0,0.25,1.0,0.25");
}

#[test]
fn volumes_that_cannot_be_related_are_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4]) + 1), &Stored::v3(&[2, 2]));
    sandbox.save("small.zarr", &(zeros(&[3, 3]) + 1), &Stored::v3(&[2, 2]));
    sandbox.save("float.zarr", &(zeros(&[4, 4]) + u64::from(0.5_f32.to_bits())), &Stored::v3(&[2, 2]).dtype("<f4"));
    for (name, origin) in [("here.zarr", 0.0), ("there.zarr", 50.0)] {
        sandbox.save_image(name, &(zeros(&[4, 4]) + 1), &Stored::v3(&[2, 2]), "yx", &[1.0; 2], &[origin; 2]);
    }
    for command in
        ["overlap A B out.csv", "compare A B", "contacts A out.csv --with B", "measure A out.csv --parent p=B"]
    {
        let of = |a, b| command.replace('A', a).replace('B', b);
        sandbox.refuses(&of("in.zarr", "small.zarr"), 1, "--align extent");
        sandbox.refuses(&of("here.zarr", "there.zarr"), 1, "do not overlap");
        sandbox.fails(&format!("{} --restart", of("in.zarr", "float.zarr")), 1, "ids are whole numbers");
    }
    sandbox.refuses("overlap in.zarr in.zarr new.csv --where label>1", 2, "the columns are label_a, label_b");
    sandbox.refuses("compare in.zarr in.zarr --min-iou 1", 2, "--min-iou");
}
