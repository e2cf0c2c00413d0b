//! The kernels on one thread: `cargo bench --bench kernels [-- NAME]`.

use segtools_grid::{Connectivity, DataType, Runs, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::gaussian::{Gaussian, GaussianBuffers};
use segtools_kernels::label::{Labeller, Objects};
use segtools_kernels::measure::{BlockMeasurer, Wanted};
use segtools_kernels::scan::{Rule, append_runs};
use segtools_run_codec::{RunCodec, Tuning};
use std::hint::black_box;
use std::time::Instant;

const SIDE: usize = 128;
const DIMS: [usize; 3] = [SIDE; 3];
const REPEATS: usize = 11;

fn main() {
    let mut random = fastrand::Rng::with_seed(0);
    block("speckle", &speckle(&mut random), Rule::Binary(Foreground::nonzero(DataType::Uint8)));
    block("cells", &cells(&mut random), Rule::Values);

    let nodes = Vec::from_iter(0..2_000_000);
    let edges = Vec::from_iter((0..300_000).map(|_| (random.u64(0..2_000_000), random.u64(0..2_000_000))));
    time("connected_ids", || drop(black_box(segtools::connected_ids(&nodes, edges.iter().copied()))));

    smooth(&mut random);
}

/// Prints the median time of some work, unless other benchmarks were named.
fn time(name: &str, mut work: impl FnMut()) {
    let is_wanted = std::env::args().nth(1).is_none_or(|wanted| wanted.starts_with('-') || name.contains(&wanted));
    if !is_wanted {
        return;
    }
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let start = Instant::now();
        work();
        times.push(start.elapsed());
    }
    times.sort();
    println!("{name:<40} {:>9.3} ms", times[REPEATS / 2].as_secs_f64() * 1e3);
}

/// A block in which one voxel in 25 is set.
fn speckle(random: &mut fastrand::Rng) -> Vec<u8> {
    (0..SIDE.pow(3)).map(|_| u8::from(random.u8(0..25) == 0)).collect()
}

/// A block filled with small labels whose sides are ragged.
fn cells(random: &mut fastrand::Rng) -> Vec<u8> {
    let label = |at: usize| {
        let row = at / SIDE;
        let x = at % SIDE + row % 7 + random.usize(0..2);
        let y = row % SIDE;
        let z = row / SIDE;
        (x / 14 + y / 11 * 13 + z / 9 * 31) as u8
    };
    (0..SIDE.pow(3)).map(label).collect()
}

/// Times each step from a block's voxels to its stored labels and their measurements.
fn block(name: &str, bytes: &[u8], rule: Rule) {
    let voxels = Voxels::packed(bytes, DataType::Uint8, DIMS);
    let mut runs = Runs::default();
    let mut objects = Objects::default();
    for instructions in [Instructions::Portable, Instructions::Best] {
        let mut labeller = Labeller::default();
        labeller.instructions = instructions;
        let scan = |runs: &mut Runs| {
            runs.reset(DIMS);
            assert!(append_runs(voxels, rule, runs, usize::MAX, instructions));
        };
        time(&format!("{name}: find runs, {instructions:?}"), || scan(&mut runs));
        let mut label = || {
            scan(&mut runs);
            labeller.label(&mut runs, Connectivity::FULL, &mut objects);
        };
        // The later benchmarks need the labels, even if this one is left out.
        label();
        time(&format!("{name}: find and join runs, {instructions:?}"), label);
    }
    run_codec(name, &runs, objects.count());

    let mut measurer = BlockMeasurer::default();
    time(&format!("{name}: measure"), || {
        measurer.reset(Wanted { moments: true, ..Wanted::default() });
        measurer.find_pieces(&runs, usize::MAX).unwrap();
        measurer.add_geometry(&runs);
    });
}

fn run_codec(name: &str, runs: &Runs, objects: usize) {
    let mut codec = RunCodec::default();
    let mut frame = Vec::new();
    time(&format!("{name}: encode"), || codec.encode(runs, DIMS, 4, Tuning::Size, &mut frame));

    codec.encode(runs, DIMS, 4, Tuning::Reading, &mut frame);
    let ids = Vec::from_iter(1..=objects as u64);
    let mut relabelled = Vec::new();
    time(&format!("{name}: relabel a frame"), || codec.translate(&frame, &ids, &mut relabelled).unwrap());
    let mut decoded = Runs::default();
    time(&format!("{name}: decode to runs"), || RunCodec::decode(&frame, DIMS, DIMS, &mut decoded).unwrap());
}

/// Smooths a block from the middle of a volume of bytes.
fn smooth(random: &mut fastrand::Rng) {
    let gaussian = Gaussian::new([2.0; 3]);
    let offset = gaussian.radius().map(|radius| radius as usize);
    let padded_dims = offset.map(|radius| SIDE + 2 * radius);
    let mut bytes = vec![0; padded_dims.iter().product()];
    random.fill(&mut bytes);
    let padded = Voxels::packed(&bytes, DataType::Uint8, padded_dims);
    let mut buffers = GaussianBuffers::default();
    let mut discard = |_: usize, plane: &[f32]| {
        black_box(plane);
        Ok(())
    };
    for instructions in [Instructions::Portable, Instructions::Best] {
        time(&format!("smooth: sigma 2, {instructions:?}"), || {
            gaussian.smooth(padded, offset, DIMS, &mut buffers, instructions, &mut discard).unwrap();
        });
    }
}
