use crate::{RunCodec, Tuning};
use segtools_grid::Runs;

/// Runs in a box, with lengths and values of a random scale.
fn random_runs(random: &mut fastrand::Rng, size: usize) -> Runs {
    let largest = random.choice([[2, 3, 4], [6, 20, 40], [12, 70, 300], [1, 2, 200_000]]).unwrap();
    let longest = random.choice([1, 2, 9, 500, 90_000]).unwrap();
    let gap = random.choice([0, 1, 30, 3000]).unwrap();
    let top = u64::MAX >> random.usize(64 - 8 * size..64);
    let mut runs = Runs::default();
    runs.reset(largest.map(|most| random.usize(1..=most)));
    for _ in 0..runs.row_count() {
        let mut x = random.u32(0..=gap);
        while x < runs.dims[2] as u32 {
            let end = (x + random.u32(1..=longest)).min(runs.dims[2] as u32);
            // The shift makes some bytes far commoner than others, so that Huffman codes get long.
            runs.push_joined(x, end, (random.u64(1..=top) >> random.u32(0..12)).max(1));
            x = end + random.u32(0..=gap);
        }
        runs.end_row();
    }
    runs
}

/// The bytes of the chunk that starts at `offset` in the box of `runs`.
fn dense(runs: &Runs, offset: [usize; 3], chunk: [usize; 3], size: usize) -> Vec<u8> {
    let mut bytes = vec![0; chunk.iter().product::<usize>() * size];
    for z in (offset[0]..runs.dims[0]).take(chunk[0]) {
        for y in (offset[1]..runs.dims[1]).take(chunk[1]) {
            let row_start = ((z - offset[0]) * chunk[1] + y - offset[1]) * chunk[2];
            for (start, end, value) in runs.slice(runs.row(z, y)) {
                for x in offset[2].max(start as usize)..(offset[2] + chunk[2]).min(end as usize) {
                    let at = row_start + x - offset[2];
                    bytes[at * size..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
                }
            }
        }
    }
    bytes
}

#[test]
fn libzstd_decodes_every_frame_to_the_painted_chunk() {
    let mut random = fastrand::Rng::with_seed(5);
    let mut codec = RunCodec::default();
    let mut frame = Vec::new();
    for _ in 0..1200 {
        let size = random.choice([1, 2, 4, 8]).unwrap();
        let runs = random_runs(&mut random, size);
        let mut offset = runs.dims.map(|len| if random.u8(0..4) == 0 { random.usize(0..len) } else { 0 });
        let chunk = runs.dims.map(|len| if random.bool() { len } else { random.usize(1..len + 5) });
        offset[2] -= offset[2] % chunk[2];
        let expected = dense(&runs, offset, chunk, size);
        let mut parts = Vec::new();
        let rows = [0, 1].map(|axis| chunk[axis].min(runs.dims[axis] - offset[axis]));
        runs.cut_rows([offset[0], offset[1]], rows, chunk[2], &mut parts);
        for tuning in [Tuning::Size, Tuning::Reading] {
            codec.encode(&parts[offset[2] / chunk[2]], chunk, size, tuning, &mut frame);
            assert!(zstd::bulk::decompress(&frame, expected.len()).unwrap() == expected);
            assert!(zstd::stream::decode_all(&frame[..]).unwrap() == expected);
        }
    }
}

/// The first byte of the description of the first block's Huffman code.
fn description_header(frame: &[u8]) -> u8 {
    let literals = &frame[crate::frame::FRAME_HEADER_BYTES + 3..];
    assert_eq!(literals[0] & 0b1111, 0b1110, "the literals must be coded");
    literals[5]
}

/// Java's aircompressor takes at least six weights from a coded description, whatever it holds.
#[test]
fn under_six_huffman_weights_are_written_plainly() {
    let mut codec = RunCodec::default();
    let mut frame = Vec::new();
    let mut local = Vec::new();
    let mut translated = Vec::new();
    for largest in 1..=20 {
        let chunk = [16, 16, 64];
        let mut runs = Runs::default();
        runs.reset(chunk);
        for _ in 0..runs.row_count() {
            (0..7).for_each(|run| runs.push_joined(9 * run, 9 * run + 4, u64::from(run) * largest / 7 + 1));
            runs.push_joined(63, 64, largest);
            runs.end_row();
        }
        codec.encode(&runs, chunk, 4, Tuning::Size, &mut frame);
        let expected = dense(&runs, [0; 3], chunk, 4);
        assert!(zstd::stream::decode_all(&frame[..]).unwrap() == expected);

        // A sample of many literals gives every byte a code, so this one has fewer.
        let mut rows = Vec::new();
        runs.cut_rows([0, 0], [5, 16], 64, &mut rows);
        codec.encode(&rows[0], chunk, 4, Tuning::Reading, &mut local);
        codec.translate(&local, &Vec::from_iter(1..=largest), &mut translated).unwrap();
        assert!(zstd::stream::decode_all(&translated[..]).unwrap() == dense(&rows[0], [0; 3], chunk, 4));

        // Each byte below the largest has a weight. A header from 128 on says that they are plain.
        assert!(largest >= 6 || description_header(&frame) >= 128 && description_header(&translated) >= 128);
    }
}

#[test]
fn frames_read_back_as_runs_and_damage_is_no_panic() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut codec = RunCodec::default();
    let mut frame = Vec::new();
    let mut read = Runs::default();
    for _ in 0..600 {
        let runs = random_runs(&mut random, 4);
        let chunk = runs.dims.map(|len| len + random.usize(0..3));
        codec.encode(&runs, chunk, 4, Tuning::Reading, &mut frame);
        RunCodec::decode(&frame, chunk, runs.dims, &mut read).unwrap();
        assert!(dense(&read, [0; 3], chunk, 4) == dense(&runs, [0; 3], chunk, 4));

        let mut small = runs.clone();
        let mut translated = Vec::new();
        let ids: Vec<u64> = (0..500).map(|_| random.u64(0..1 << 32) >> random.u8(0..40)).collect();
        small.map_values(|value| value % 500 + 1);
        codec.encode(&small, chunk, 4, Tuning::Reading, &mut frame);
        codec.translate(&frame, &ids, &mut translated).unwrap();
        small.map_values(|value| ids[value as usize - 1]);
        assert!(zstd::stream::decode_all(&translated[..]).unwrap() == dense(&small, [0; 3], chunk, 4));

        let at = random.usize(0..frame.len());
        frame[at] ^= random.u8(1..);
        let _ = codec.translate(&frame, &ids, &mut translated);
        if RunCodec::decode(&frame, chunk, runs.dims, &mut read).is_some() {
            assert!(read.ends.iter().all(|&end| end as usize <= runs.dims[2]));
        }
    }
}
