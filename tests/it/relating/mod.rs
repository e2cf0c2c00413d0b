//! Overlaps, scores, relatives, contacts and relabelling equal their plain definitions.

mod contacts;
mod frames;
mod limits;
mod overlap;
mod relabel;
mod relatives;

use crate::support::*;
use ndarray::{ArrayD, Dimension};
use std::fs;

/// Labels with coordinates, which are exact in binary.
#[derive(Clone)]
struct Placed {
    /// The voxels' bits.
    labels: Labels,
    dtype: &'static str,
    scale: Vec<f64>,
    origin: Vec<f64>,
}

impl Placed {
    /// With a few ids, of which some are negative or beyond 2^63.
    fn random(random: &mut fastrand::Rng, shape: &[usize], scale: Vec<f64>, origin: Vec<f64>) -> Self {
        let labels = if random.bool() { random_boxes(random, shape, 5) } else { random_volume(random, shape, 0.6, 6) };
        let (dtype, top) = random.choice([("|u1", 255), ("<i2", 0xffff), ("<u8", u64::MAX)]).unwrap();
        Self { labels: labels.mapv(|id| if id > 3 { top - id } else { id }), dtype, scale, origin }
    }

    /// Another around the same middle: on the same grid, or with other voxels, flips and ends.
    fn other(&self, random: &mut fastrand::Rng) -> Self {
        if random.u8(0..3) == 0 {
            return Self::random(random, self.labels.shape(), self.scale.clone(), self.origin.clone());
        }
        let ratios =
            random.choice([[1.0, 1.0], [2.0, 3.0], [0.5, 1.0], [0.5, 2.0], [0.75, -1.0], [-0.5, -2.0]]).unwrap();
        let (mut shape, mut scale, mut origin) = (Vec::new(), Vec::new(), Vec::new());
        for (axis, &len) in self.labels.shape().iter().enumerate() {
            let ratio: f64 = ratios[random.usize(0..2)];
            let own_len = ((len as f64 / ratio.abs()) as usize + random.usize(0..7)).saturating_sub(3).max(3);
            let step = self.scale[axis] * ratio;
            let middle =
                self.origin[axis] + (len / 2) as f64 * self.scale[axis] + f64::from(random.i8(-1..=1)) * step / 4.0;
            shape.push(own_len);
            scale.push(step);
            origin.push(middle - (own_len / 2) as f64 * step);
        }
        Self::random(random, &shape, scale, origin)
    }

    fn save(&self, sandbox: &Sandbox, name: &str, random: &mut fastrand::Rng) {
        let chunks = Vec::from_iter(self.labels.shape().iter().map(|&len| random.usize(len.div_ceil(3)..=len)));
        let axes = &"zyx"[3 - chunks.len()..];
        sandbox.save_image(name, &self.labels, &Stored::v3(&chunks).dtype(self.dtype), axes, &self.scale, &self.origin);
    }

    fn voxel(&self) -> f64 {
        self.scale.iter().product::<f64>().abs()
    }

    fn position(&self, axis: usize, index: f64) -> f64 {
        self.origin[axis] + index * self.scale[axis]
    }

    fn nearest(&self, axis: usize, position: f64) -> i64 {
        ((position - self.origin[axis]) / self.scale[axis] + 0.5).floor() as i64
    }

    /// The id nearest to an index of another's grid, unless that lies outside.
    fn at(&self, grid: &Self, index: impl IntoIterator<Item = f64>) -> Option<i128> {
        let nearest = |(axis, index)| self.nearest(axis, grid.position(axis, index)) as usize;
        let &bits = self.labels.get(&Vec::from_iter(index.into_iter().enumerate().map(nearest))[..])?;
        Some(if self.dtype == "<i2" { (bits as i16).into() } else { bits.into() })
    }

    /// Its ids at each voxel of another's grid.
    fn on(&self, grid: &Self) -> ArrayD<Option<i128>> {
        ArrayD::from_shape_fn(grid.labels.shape(), |at| self.at(grid, at.slice().iter().map(|&index| index as f64)))
    }
}

/// Two volumes, saved as `a.zarr` and `b.zarr`.
struct Case {
    sandbox: Sandbox,
    a: Placed,
    b: Placed,
    /// The flags for small blocks, which workers do in some cases.
    blocks: String,
    random: fastrand::Rng,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let layout = Layout::random(&mut random, 400);
        let size = layout.voxel_size(&mut random);
        let a = Placed::random(&mut random, &layout.shape, size, vec![10.0; layout.shape.len()]);
        let b = a.other(&mut random);
        let sandbox = Sandbox::new();
        a.save(&sandbox, "a.zarr", &mut random);
        b.save(&sandbox, "b.zarr", &mut random);
        let blocks = list(&Vec::from_iter(layout.blocks.iter().map(|&len| len + 1)));
        // The period is odd, so that each kind of case that tests choose by the seed's parity meets the workers.
        let workers = if seed % 7 == 3 { "--submit {} --workers 2" } else { "" };
        Self { sandbox, a, b, blocks: format!("--block-shape {blocks} {workers}"), random }
    }

    /// The volume whose grid the two are compared on, and the other.
    fn finer_and_coarser(&self) -> [&Placed; 2] {
        if self.b.voxel() < self.a.voxel() { [&self.b, &self.a] } else { [&self.a, &self.b] }
    }

    /// The two ids at each voxel of that grid, which goes on as far as the coarser volume does.
    fn pairs_everywhere(&self) -> Vec<[i128; 2]> {
        let [fine, coarse] = self.finer_and_coarser();
        let along = |axis: usize| {
            let last = fine.labels.shape()[axis] as i64 - 1;
            let nearest = |index: i64| coarse.nearest(axis, fine.position(axis, index as f64));
            let is_in_coarse = |index: &i64| (0..coarse.labels.shape()[axis] as i64).contains(&nearest(*index));
            let ends = |volume: &Placed| {
                let ends = [0, volume.labels.shape()[axis]].map(|edge| volume.position(axis, edge as f64 - 0.5));
                [ends[0].min(ends[1]), ends[0].max(ends[1])]
            };
            let voxel = fine.scale[axis].abs().max(coarse.scale[axis].abs());
            let do_ends_meet = (0..2).all(|end| (ends(fine)[end] - ends(coarse)[end]).abs() < voxel);
            Vec::from_iter(
                (-99..last + 99).filter(|index| (0..=last).contains(index) || !do_ends_meet && is_in_coarse(index)),
            )
        };
        let axes = Vec::from_iter((0..fine.scale.len()).map(along));
        let ids = |at: ndarray::IxDyn| {
            [&self.a, &self.b]
                .map(|volume| volume.at(fine, axes.iter().zip(at.slice()).map(|(axis, &at)| axis[at] as f64)))
        };
        let all = ndarray::indices(Vec::from_iter(axes.iter().map(Vec::len))).into_iter().map(ids);
        all.filter(|ids| *ids != [None, None]).map(|ids| ids.map(Option::unwrap_or_default)).collect()
    }

    /// Runs a command that writes `out.csv`.
    #[track_caller]
    fn table(&self, command: &str) -> Rows {
        self.sandbox.ok(&format!("{command} out.csv --overwrite {}", self.blocks));
        Rows::read(&self.sandbox, "out.csv")
    }
}

struct Rows {
    names: Vec<String>,
    cells: Vec<Vec<String>>,
}

impl Rows {
    fn read(sandbox: &Sandbox, name: &str) -> Self {
        let text = fs::read_to_string(sandbox.path(name)).unwrap();
        let mut lines = text.lines().map(|line| Vec::from_iter(line.split(',').map(str::to_owned)));
        Self { names: lines.next().unwrap(), cells: lines.collect() }
    }

    fn column<T: std::str::FromStr<Err: std::fmt::Debug>>(&self, name: &str) -> Vec<T> {
        let place = self.names.iter().position(|found| found == name).unwrap_or_else(|| panic!("no column {name}"));
        self.cells.iter().map(|row| row[place].parse().unwrap()).collect()
    }

    fn pairs(&self) -> Vec<[i128; 2]> {
        self.column("label_a").into_iter().zip(self.column("label_b")).map(<[i128; 2]>::from).collect()
    }

    #[track_caller]
    fn has(&self, name: &str, expected: impl IntoIterator<Item = f64>, seed: u64) {
        let found = self.column(name);
        let expected = Vec::from_iter(expected);
        let are_close = found.len() == expected.len() && found.iter().zip(&expected).all(|(&a, &b)| is_close(a, b));
        assert!(are_close, "{name}, seed {seed}: {found:?} in place of {expected:?}");
    }
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-9 * b.abs().max(1.0) || a.is_nan() && b.is_nan()
}

/// How often each item comes.
fn counts<T: Ord>(items: impl IntoIterator<Item = T>) -> std::collections::BTreeMap<T, f64> {
    let mut counts = std::collections::BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1.0);
    counts
}
