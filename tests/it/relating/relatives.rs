//! `measure`'s `--parent`, `--children` and `--grid`.

use super::*;
use std::collections::BTreeMap;

/// Each object's indices.
fn objects(volume: &Placed) -> BTreeMap<i128, Vec<Vec<f64>>> {
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    for (at, id) in volume.on(volume).indexed_iter().filter(|(_, id)| **id != Some(0)) {
        objects.entry(id.unwrap()).or_default().push(at.slice().iter().map(|&index| index as f64).collect());
    }
    objects
}

/// The parent of each object on one side.
fn parents(case: &Case, side: usize, by_centroid: bool) -> BTreeMap<i128, i128> {
    let volumes = [&case.a, &case.b];
    let shared = counts(case.pairs_everywhere());
    let parent = |id: i128, voxels: &[Vec<f64>]| {
        if by_centroid {
            let mean = |axis: usize| voxels.iter().map(|at| at[axis]).sum::<f64>() / voxels.len() as f64;
            return volumes[1 - side].at(volumes[side], (0..voxels[0].len()).map(mean)).unwrap_or(0);
        }
        let own = shared.iter().filter(|(ids, _)| ids[side] == id && ids[1 - side] != 0);
        own.min_by(|a, b| b.1.total_cmp(a.1)).map_or(0, |(ids, _)| ids[1 - side])
    };
    objects(volumes[side]).into_iter().map(|(id, voxels)| (id, parent(id, &voxels))).collect()
}

#[test]
fn parents_and_children_are_those_of_a_count() {
    for seed in 0..60 {
        let case = Case::new(seed);
        let by_centroid = seed % 2 == 1;
        let how = if by_centroid { "centroid" } else { "overlap" };
        let rows = case.table(&format!("measure --parent up=b.zarr --children down=b.zarr --parent-by {how} a.zarr"));

        let voxels = case.pairs_everywhere();
        let count = |passes: &dyn Fn([i128; 2]) -> bool| voxels.iter().filter(|&&ids| passes(ids)).count() as f64;
        let size = |id: i128| count(&|[a, _]| a == id).max(1.0);
        let occupied = |id: i128| count(&|[a, b]| a == id && b != 0);
        let ups = parents(&case, 0, by_centroid);
        let downs = counts(parents(&case, 1, by_centroid).into_values());
        let children = |id: &i128| downs.get(id).copied().unwrap_or(0.0);
        assert_eq!(rows.column::<i128>("up"), Vec::from_iter(ups.values().copied()), "seed {seed}");
        rows.has("up_fraction", ups.iter().map(|(&id, &up)| count(&|ids| up != 0 && ids == [id, up]) / size(id)), seed);
        rows.has("down_count", ups.keys().map(children), seed);
        let density = |(id, voxels): (&i128, &Vec<_>)| children(id) / (voxels.len() as f64 * case.a.voxel());
        rows.has("down_density", objects(&case.a).iter().map(density), seed);
        rows.has("down_volume", ups.keys().map(|&id| occupied(id) * case.finer_and_coarser()[0].voxel()), seed);
        rows.has("down_fraction", ups.keys().map(|&id| occupied(id) / size(id)), seed);
    }
}

#[test]
fn the_finest_grid_gives_what_resampled_labels_do() {
    let mut finer_cases = 0;
    for seed in 0..40 {
        let mut case = Case::new(seed);
        let measure = "measure --intensity b.zarr --properties all";
        let is_finer = case.b.voxel() < case.a.voxel();
        let warnings = case.sandbox.run(&format!("{measure} a.zarr -")).stderr;
        assert_eq!(warnings.contains("--grid finest"), is_finer, "seed {seed}");
        if !is_finer {
            continue;
        }
        finer_cases += 1;
        let labels = case.a.on(&case.b).mapv(|id| id.unwrap_or(0) as u64);
        Placed { labels, dtype: case.a.dtype, ..case.b.clone() }.save(&case.sandbox, "fine.zarr", &mut case.random);
        let found = case.table(&format!("{measure} --grid finest a.zarr"));
        let expected = case.table(&format!("{measure} fine.zarr"));
        assert_eq!(found.names, expected.names);
        for name in expected.names.iter().filter(|name| !name.starts_with("axis_major_") && *name != "touches_border") {
            found.has(name, expected.column(name), seed);
        }
    }
    assert!(finer_cases > 5);
}

/// `in.zarr` has the objects 1, 2 and 3, and `cells.zarr` has 8 and 9.
fn organelles() -> Sandbox {
    let sandbox = Sandbox::with(&array(&[1, 9], &[1, 1, 0, 2, 2, 2, 0, 0, 3]), &Stored::v3(&[1, 4]));
    sandbox.save("cells.zarr", &array(&[1, 9], &[9, 8, 8, 8, 9, 9, 9, 0, 0]), &Stored::v3(&[1, 2]));
    sandbox
}

#[test]
fn label_and_filter_take_relatives_too() {
    let sandbox = organelles();
    sandbox.ok("label in.zarr out.zarr --table out.csv --properties voxels --parent cell=cells.zarr");
    let table = fs::read_to_string(sandbox.path("out.csv")).unwrap();
    assert_eq!(table, "label,voxels,cell,cell_fraction\n1,2,8,0.5\n2,3,9,0.6666666666666666\n3,1,0,0.0\n");
    sandbox.ok("filter in.zarr kept.zarr --parent cell=cells.zarr --where 'cell == 9'");
    assert_eq!(sandbox.load("kept.zarr/0"), array(&[1, 9], &[0, 0, 0, 2, 2, 2, 0, 0, 0]));

    let labels = ndarray::array![[1_u8, 1, 2]];
    let table =
        segtools::Measure::new().parent("cell", ndarray::array![[4_u64, 4, u64::MAX]]).to_table(&labels).unwrap();
    assert_eq!(Vec::from_iter(table.rows().map(|row| row.integer("cell").unwrap())), [4, u64::MAX.into()]);
}

#[test]
fn relatives_that_are_wrongly_given_are_refused() {
    let sandbox = organelles();
    for (flags, message) in [
        ("--parent cells.zarr", "as in cell=cells.zarr"),
        ("--parent =cells.zarr", "need a NAME"),
        ("--parent voxels=cells.zarr", "'voxels' is taken"),
        ("--parent t=cells.zarr", "'t' is taken"),
        ("--parent x=cells.zarr --children x=cells.zarr", "'x_fraction' is taken"),
        ("--parent x=cells.zarr --parent-by size", "overlap or centroid"),
        ("--parent-by centroid", "needs --parent"),
        ("--grid coarse", "labels or finest"),
    ] {
        sandbox.refuses(&format!("measure in.zarr out.csv {flags}"), 2, message);
    }
    sandbox.refuses("label in.zarr out.zarr --parent cell=cells.zarr", 2, "pass --table");
    sandbox.refuses("filter in.zarr out.zarr --parent cell=cells.zarr", 2, "pass --where");
    sandbox.refuses("measure in.zarr cells.zarr/out.csv --children cell=cells.zarr", 1, "cells.zarr");
}
