//! `contacts`.

use super::*;
use std::collections::BTreeMap;

struct Face {
    area: f64,
    centre: Vec<f64>,
    /// The voxel that it is of, and the one beyond it, which may lie outside.
    voxels: [Vec<usize>; 2],
}

/// The faces of a voxel.
fn faces(grid: &Placed, at: &[usize]) -> Vec<Face> {
    let face = |axis: usize, step: isize| {
        let mut beyond = at.to_vec();
        beyond[axis] = at[axis].wrapping_add_signed(step);
        let index = |along: usize| at[along] as f64 + if along == axis { step as f64 / 2.0 } else { 0.0 };
        let centre = (0..at.len()).map(|along| grid.position(along, index(along))).collect();
        Face { area: grid.voxel() / grid.scale[axis].abs(), centre, voxels: [at.to_vec(), beyond] }
    };
    (0..at.len()).flat_map(|axis| [-1, 1].map(|step| face(axis, step))).collect()
}

fn area(faces: &[Face]) -> f64 {
    faces.iter().map(|face| face.area).sum()
}

#[derive(Default)]
struct Contact {
    shared: Vec<Face>,
    exposed: [Vec<Face>; 2],
    distances: Vec<f64>,
    is_near: bool,
}

/// Volumes on one grid. With one, both are the same.
struct Search<'a> {
    grid: &'a Placed,
    sides: [ArrayD<i128>; 2],
    is_one: bool,
    /// The length, and what a step along each axis counts for it.
    reach: Option<(f64, Vec<f64>)>,
}

fn distance(from: &[usize], to: &[usize], steps: &[f64]) -> f64 {
    (0..from.len()).map(|axis| (from[axis].abs_diff(to[axis]) as f64 * steps[axis]).powi(2)).sum::<f64>().sqrt()
}

impl Search<'_> {
    fn is_pair(&self, ids: [i128; 2]) -> bool {
        !ids.contains(&0) && (!self.is_one || ids[0] < ids[1])
    }

    fn contacts(&self) -> BTreeMap<[i128; 2], Contact> {
        let mut contacts = BTreeMap::<_, Contact>::new();
        let [a, b] = &self.sides;
        for (at, &own) in a.indexed_iter() {
            for face in faces(self.grid, at.slice()) {
                let beyond = &face.voxels[1][..];
                let Some(&other) = b.get(beyond) else { continue };
                if self.is_pair([own, other]) && a[beyond] != own && b[&at] != other {
                    contacts.entry([own, other]).or_default().shared.push(face);
                }
            }
        }
        if let Some((length, steps)) = &self.reach {
            (0..2).for_each(|side| self.add_nearness(side, *length, steps, &mut contacts));
            contacts.retain(|_, contact| contact.is_near);
        }
        contacts
    }

    fn add_nearness(&self, side: usize, length: f64, steps: &[f64], contacts: &mut BTreeMap<[i128; 2], Contact>) {
        let objects = |side: usize| Vec::from_iter(self.sides[side].indexed_iter().filter(|(_, id)| **id != 0));
        let others = objects(1 - side);
        for (at, &own) in objects(side) {
            let mut nearest = BTreeMap::new();
            for (other_at, other) in &others {
                let least = nearest.entry(**other).or_insert([f64::INFINITY; 2]);
                least[0] = least[0].min(distance(at.slice(), other_at.slice(), steps));
                least[1] = least[1].min(distance(at.slice(), other_at.slice(), &self.grid.scale));
            }
            for (other, [counted, physical]) in nearest {
                let ids = if side == 0 { [own, other] } else { [other, own] };
                if !self.is_pair(ids) {
                    continue;
                }
                let contact = contacts.entry(ids).or_default();
                contact.distances.push(physical);
                if counted <= length {
                    contact.is_near = true;
                    let is_exposed = |face: &Face| self.sides[side].get(&face.voxels[1][..]) != Some(&own);
                    contact.exposed[side].extend(faces(self.grid, at.slice()).into_iter().filter(is_exposed));
                }
            }
        }
    }

    /// Where the distances to both volumes add up to at most the length.
    fn between(&self) -> Labels {
        let (length, steps) = self.reach.as_ref().unwrap();
        let objects = self.sides.each_ref().map(|side| Vec::from_iter(side.indexed_iter().filter(|(_, id)| **id != 0)));
        ArrayD::from_shape_fn(self.sides[0].shape(), |at| {
            let to = |side: usize| {
                objects[side]
                    .iter()
                    .map(|(other, _)| distance(at.slice(), other.slice(), steps))
                    .fold(f64::INFINITY, f64::min)
            };
            u64::from(to(0) + to(1) <= length * (1.0 + 1e-9))
        })
    }
}

#[test]
fn contacts_are_those_found_face_by_face_and_voxel_by_voxel() {
    for seed in 0..80 {
        let mut case = Case::new(seed);
        let image = case.a.other(&mut case.random);
        let image = Placed { labels: image.labels.mapv(|value| value % 251), dtype: "|u1", ..image };
        image.save(&case.sandbox, "image.zarr", &mut case.random);
        let length = case.random.choice([0.0, 1.0, 1.5, 2.0, 3.25]).unwrap();
        let is_physical = case.random.bool();
        let is_one = seed % 2 == 0;
        let grid = if is_one { &case.a } else { case.finer_and_coarser()[0] };
        let steps = if is_physical { grid.scale.clone() } else { vec![1.0; grid.scale.len()] };
        let sides =
            [&case.a, if is_one { &case.a } else { &case.b }].map(|side| side.on(grid).mapv(Option::unwrap_or_default));
        let search = Search { grid, sides, is_one, reach: (seed % 8 > 2).then_some((length, steps)) };

        let mut flags = vec!["--intensity image.zarr".to_owned()];
        flags.extend((!is_one).then(|| "--with b.zarr".to_owned()));
        flags
            .extend(search.reach.iter().map(|_| format!("--distance {length}{}", if is_physical { "nm" } else { "" })));
        let has_sites = !is_one && search.reach.is_some();
        flags.extend(has_sites.then(|| "--sites sites.zarr".to_owned()));
        let rows = case.table(&format!("contacts {} a.zarr", flags.join(" ")));

        let expected = search.contacts();
        assert_eq!(rows.pairs(), Vec::from_iter(expected.keys().copied()), "seed {seed}");
        let name = if grid.scale.len() == 3 { "contact_area" } else { "contact_length" };
        rows.has(name, expected.values().map(|contact| area(&contact.shared)), seed);
        for (axis, name) in "zyx"[3 - grid.scale.len()..].chars().enumerate() {
            let centre = |Contact { shared, exposed, .. }: &Contact| {
                let faces = Vec::from_iter(
                    if shared.is_empty() { &exposed[..] } else { std::slice::from_ref(shared) }.iter().flatten(),
                );
                faces.iter().map(|face| face.area * face.centre[axis]).sum::<f64>()
                    / faces.iter().map(|face| face.area).sum::<f64>()
            };
            rows.has(&format!("centroid_{name}"), expected.values().map(centre), seed);
        }
        let values = image.on(grid);
        let mean = |contact: &Contact| {
            let found =
                Vec::from_iter(contact.shared.iter().flat_map(|face| &face.voxels).filter_map(|at| values[&at[..]]));
            found.iter().sum::<i128>() as f64 / found.len() as f64
        };
        rows.has("intensity_mean", expected.values().map(mean), seed);
        if search.reach.is_some() {
            rows.has(
                "distance",
                expected.values().map(|contact| contact.distances.iter().copied().fold(f64::MAX, f64::min)),
                seed,
            );
            rows.has("area_a", expected.values().map(|contact| area(&contact.exposed[0])), seed);
            rows.has("area_b", expected.values().map(|contact| area(&contact.exposed[1])), seed);
        }
        if has_sites {
            case.sandbox.save("between.zarr", &search.between(), &Stored::v3(grid.labels.shape()));
            case.sandbox.ok("label between.zarr pieces.zarr");
            assert_eq!(case.sandbox.load("sites.zarr/0"), case.sandbox.load("pieces.zarr/0"), "seed {seed}");
        }
    }
}

#[test]
fn long_runs_are_near_along_their_whole_length() {
    let mut labels = zeros(&[3, 200]);
    labels.slice_mut(ndarray::s![0, ..]).fill(1);
    labels.slice_mut(ndarray::s![2, 30..170]).fill(2);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[3, 200]));
    let table = sandbox.run("contacts in.zarr - --distance 2").stdout;
    let row = Vec::from_iter(table.lines().nth(1).unwrap().split(',').map(|cell| cell.parse::<f64>().unwrap()));
    assert_eq!([row[2], row[4], row[5], row[6], row[7]], [0.0, 99.5, 2.0, 280.0, 282.0]);
}

#[test]
fn sites_that_are_wrongly_asked_for_are_refused() {
    let sandbox = Sandbox::with(&(zeros(&[4, 4]) + 1), &Stored::v3(&[2, 2]));
    sandbox.refuses("contacts in.zarr out.csv --sites out.zarr --distance 2", 2, "need --with and --distance");
    sandbox.refuses("contacts in.zarr out.csv --chunks 2,2", 2, "pass --sites");
    sandbox.refuses("contacts in.zarr out.csv --distance 2nm", 2, "--voxel-size");
    sandbox.refuses("contacts in.zarr out.csv --with in.zarr --distance 2 --sites in.zarr --overwrite", 1, "input");
}
