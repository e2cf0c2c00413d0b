//! The kernels on one thread, and the floor under any tool: `cargo bench --bench kernels [-- NAME]`.
//!
//! `-- floor IN LABELS` times zarrs alone as it decodes the array IN and encodes the chunks of the array LABELS.

use rayon::prelude::*;
use segtools_grid::{Connectivity, DataType, Runs, Voxels};
use segtools_kernels::Instructions;
use segtools_kernels::foreground::Foreground;
use segtools_kernels::label::{Labeller, Objects};
use segtools_kernels::measure::{BlockMeasurer, Wanted};
use segtools_kernels::scan::{Rule, append_runs};
use segtools_run_codec::{RunCodec, Tuning};
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;
use zarrs::array::{Array, ArrayBytes, ArraySubset, ArrayToBytesCodecTraits, CodecOptions};
use zarrs_filesystem::FilesystemStore;

const DIMS: [usize; 3] = [128; 3];

/// Prints the median time of some work, unless other benchmarks were named.
fn time(name: &str, mut work: impl FnMut()) {
    if std::env::args().nth(1).is_none_or(|wanted| wanted.starts_with('-') || name.contains(&wanted)) {
        let mut times = [(); 11].map(|()| Some(Instant::now()).inspect(|_| work()).unwrap().elapsed());
        times.sort();
        println!("{name:<40} {:>9.3} ms", times[5].as_secs_f64() * 1e3);
    }
}

fn main() {
    if let [_, floor_word, input, labels, ..] = &Vec::from_iter(std::env::args())[..]
        && floor_word == "floor"
    {
        return floor(input, labels);
    }
    let mut random = fastrand::Rng::with_seed(0);
    let count = DIMS.iter().product::<usize>();
    let speckle: Vec<u8> = (0..count).map(|_| u8::from(random.u8(0..25) == 0)).collect();
    let cell = |at: usize| {
        (at % 128 + at / 128 % 7 + random.usize(0..2)) / 14 + at / 128 % 128 / 11 * 13 + at / 16384 / 9 * 31
    };
    let cells: Vec<u8> = (0..count).map(cell).map(|cell| cell as u8).collect();
    block("speckle", &speckle, Rule::Binary(Foreground::nonzero(DataType::Uint8)));
    block("cells", &cells, Rule::Values);

    let nodes = Vec::from_iter(0..2_000_000);
    let edges = Vec::from_iter((0..300_000).map(|_| (random.u64(0..2_000_000), random.u64(0..2_000_000))));
    time("connected_ids", || drop(black_box(segtools::connected_ids(&nodes, edges.iter().copied()))));
}

fn block(name: &str, bytes: &[u8], rule: Rule) {
    let (voxels, mut runs, mut objects) =
        (Voxels::packed(bytes, DataType::Uint8, DIMS), Runs::default(), Objects::default());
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
        label();
        time(&format!("{name}: find and join runs, {instructions:?}"), label);
    }
    let (mut codec, mut frame, mut other, mut measurer) =
        (RunCodec::default(), Vec::new(), Vec::new(), BlockMeasurer::default());
    time(&format!("{name}: encode"), || codec.encode(&runs, DIMS, 4, Tuning::Size, &mut frame));
    codec.encode(&runs, DIMS, 4, Tuning::Reading, &mut frame);
    let (ids, mut decoded) = (Vec::from_iter(1..=objects.count() as u64), Runs::default());
    time(&format!("{name}: relabel a frame"), || codec.translate(&frame, &ids, &mut other).unwrap());
    time(&format!("{name}: decode to runs"), || RunCodec::decode(&frame, DIMS, DIMS, &mut decoded).unwrap());
    time(&format!("{name}: measure"), || {
        measurer.reset(Wanted { moments: true, ..Wanted::default() });
        measurer.find_pieces(&runs, usize::MAX).unwrap();
        measurer.add_geometry(&runs);
    });
}

fn floor(input: &str, labels: &str) {
    let [input, labels] =
        [input, labels].map(|path| Array::open(Arc::new(FilesystemStore::new(path).unwrap()), "/").unwrap());
    let positions = Vec::from_iter(
        ArraySubset::new_with_shape(labels.chunk_grid_shape().to_vec()).indices().iter().map(|at| at.to_vec()),
    );
    let chunks: Vec<ArrayBytes> = positions.iter().map(|at| labels.retrieve_chunk(at).unwrap()).collect();
    time("floor: decode and encode with zarrs", || {
        positions.par_iter().zip(&chunks).for_each(|(at, chunk)| {
            black_box(input.retrieve_chunk::<ArrayBytes>(at).unwrap());
            let (bytes, shape) =
                (if let ArrayBytes::Fixed(bytes) = chunk { &bytes[..] } else { &[] }, labels.chunk_shape(at).unwrap());
            black_box(
                labels
                    .codecs()
                    .encode(bytes.into(), &shape, labels.data_type(), labels.fill_value(), &CodecOptions::default())
                    .unwrap(),
            );
        });
    });
}
