use super::*;
use crate::testing::{random_block, runs_of};
use std::array::from_fn;

struct Case {
    dims: [usize; 3],
    values: Vec<u64>,
    steps: [f64; 3],
    radius: f64,
    offset: [usize; 3],
    inner: [usize; 3],
}

impl Case {
    fn random(random: &mut fastrand::Rng) -> Self {
        let largest = random.choice([[7, 8, 20], [1, 14, 14], [2, 3, 150]]).unwrap();
        let palettes: [&[u64]; 3] = [&[0, 0, 0, 0, 0, 0, 0, 3, 9, 200], &[5, 5, 5, 5, 5, 0, 2], &[7]];
        let palette = random.choice(palettes).unwrap();
        let (dims, values) = random_block(random, largest, palette);
        let steps = random.choice([[1.0; 3], [0.3, 0.1, 0.1], [2.0, 1.0, 1.5], [0.77, 1.31, 0.59]]).unwrap();
        let radius = steps[2] * random.choice([0.0, 1.0, 1.5, 2.0, 3.0, 3.5, 5.0, 40.0]).unwrap();
        let offset = dims.map(|len| random.usize(0..len.div_ceil(2)));
        Self { dims, values, steps, radius, offset, inner: from_fn(|axis| random.usize(1..=dims[axis] - offset[axis])) }
    }

    fn position(&self, voxel: usize) -> [usize; 3] {
        [voxel / self.dims[2] / self.dims[1], voxel / self.dims[2] % self.dims[1], voxel % self.dims[2]]
    }

    /// What `rule` makes of each voxel of the box: its value, and the distances and values of all within the radius.
    fn plainly<T>(&self, rule: impl Fn(u64, Vec<(f64, u64)>) -> T) -> Vec<T> {
        let is_inside = |&voxel: &usize| {
            (0..3).all(|axis| self.position(voxel)[axis].wrapping_sub(self.offset[axis]) < self.inner[axis])
        };
        let around = |voxel: usize| {
            let along = |other, axis: usize| {
                self.position(voxel)[axis].abs_diff(self.position(other)[axis]) as f64 * self.steps[axis]
            };
            let distance = |other| (0..3).map(|axis| along(other, axis).powi(2)).sum::<f64>().sqrt();
            let all = self.values.iter().enumerate().map(|(other, &value)| (distance(other), value));
            all.filter(|near| near.0 <= self.radius * (1.0 + 1e-9)).collect()
        };
        (0..self.values.len()).filter(is_inside).map(|voxel| rule(self.values[voxel], around(voxel))).collect()
    }

    /// The box from tiles of a shape, in any order.
    fn by_tiles(&self, runs: &Runs, tile: Index, grows: bool) -> Runs {
        let shape = self.dims.map(|len| len as u64);
        let mut part = Runs::default();
        part.copy_box(runs, self.offset, self.inner);
        let mut tiled = TiledBox::new(&part, Ball::new(self.radius, self.steps, shape), DataType::Int8, grows);
        for tile in segtools_grid::Region::whole([0, 0], shape).tiles(tile) {
            let start = from_fn(|axis| tile.start[axis] as isize - self.offset[axis] as isize);
            if tiled.is_reached_from(start, tile.dims()) {
                part.copy_box(runs, tile.start.map(|at| at as usize), tile.dims());
                tiled.add(&part, start);
            }
        }
        tiled.finish(usize::MAX, &mut part).unwrap();
        part
    }

    /// One for each way of working.
    fn morphologists(&self) -> [Morphologist; 3] {
        let ball = Ball::new(self.radius, self.steps, self.dims.map(|len| len as u64));
        let with = |instructions| Morphologist::new(ball, DataType::Int8, instructions);
        let for_large_balls = Morphologist { stamper: None, eroder: None, ..with(Instructions::Best) };
        [with(Instructions::Best), with(Instructions::Portable), for_large_balls]
    }
}

#[test]
fn every_way_gives_the_plain_result() {
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..400 {
        let case = Case::random(&mut random);
        let runs = runs_of(case.dims, &case.values);
        let window = Window { runs: &runs, offset: case.offset, dims: case.inner };
        let dilated = case.plainly(|_, mut near| {
            near.retain(|near| near.1 != 0);
            let least = near.iter().map(|near| near.0).fold(f64::INFINITY, f64::min);
            let tied = near.iter().filter(|near| near.0 <= least * (1.0 + 1e-12));
            tied.map(|near| near.1).min_by_key(|&label| label as i8).unwrap_or(0)
        });
        let eroded = case.plainly(|value, near| if near.iter().all(|near| near.1 == value) { value } else { 0 });
        let tile = case.dims.map(|len| random.u64(1..=len as u64));
        assert_eq!(case.by_tiles(&runs, tile, true), runs_of(case.inner, &dilated));
        assert_eq!(case.by_tiles(&runs, tile, false), runs_of(case.inner, &eroded));
        for mut morphologist in case.morphologists() {
            let mut result = Runs::default();
            morphologist.dilate(window, usize::MAX, &mut result).unwrap();
            assert_eq!(result, runs_of(case.inner, &dilated));
            morphologist.erode(window, usize::MAX, &mut result).unwrap();
            assert_eq!(result, runs_of(case.inner, &eroded));
        }
        let [mut morphologist, ..] = case.morphologists();
        let reach = morphologist.ball.reach()[1] as usize;
        let mut result = Runs::default();
        let dilate = |band: Window, most, result: &mut Runs| morphologist.dilate(band, most, result);
        bands::change_in_bands(window, random.usize(1..5), reach, usize::MAX, &mut result, dilate).unwrap();
        assert_eq!(result, runs_of(case.inner, &dilated));
        let erode = |band: Window, most, result: &mut Runs| morphologist.erode(band, most, result);
        bands::change_in_bands(window, random.usize(1..5), reach, usize::MAX, &mut result, erode).unwrap();
        assert_eq!(result, runs_of(case.inner, &eroded));
    }
}

#[test]
fn what_is_laid_over_hides_what_is_under() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..300 {
        let (dims, over) = random_block(&mut random, [2, 3, 30], &[0, 0, 1, 2]);
        let under = Vec::from_iter((0..over.len() as u64).map(|voxel| (voxel / 5 + random.u64(0..8) / 7) % 3));
        let both = Vec::from_iter(over.iter().zip(&under).map(|(&over, &under)| if over == 0 { under } else { over }));
        let mut result = Runs::default();
        lay_over(&runs_of(dims, &over), &runs_of(dims, &under), &mut result);
        assert_eq!(result, runs_of(dims, &both));
    }
}
