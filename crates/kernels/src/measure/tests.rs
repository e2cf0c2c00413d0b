use super::*;
use crate::faces::Stretch;
use crate::testing::{random_block, runs_of};
use segtools_grid::{DataType, Voxels};

/// The type of each channel.
const CHANNELS: [DataType; 2] = [DataType::Int16, DataType::Float64];

/// An encoded piece, and where its block starts.
struct Piece {
    bytes: Vec<u8>,
    corner: Index,
}

/// A piece of the object 1, from a block or from a seam. The block starts below `2^corner_bits`.
fn random_piece(random: &mut fastrand::Rng, wanted: Wanted, corner_bits: u32) -> Piece {
    let corner = [(); 3].map(|()| random.u64(0..1 << corner_bits));
    let mut measurer = BlockMeasurer::default();
    measurer.reset(wanted);
    if wanted.pairs && random.bool() {
        let stretch = Stretch { start: 0, end: random.i64(1..300), value: 1 };
        measurer.add_seam_pairs(stretch, stretch, random.usize(0..3), random.i64(-1..=1));
    } else {
        let (dims, values) = random_block(random, [4, 5, 30], &[1, 0]);
        let mut runs = runs_of(dims, &values);
        if runs.is_empty() {
            runs = runs_of(dims, &vec![1; values.len()]);
        }
        measurer.find_pieces(&runs, usize::MAX).unwrap();
        measurer.add_geometry(&runs);
        for (channel, &dtype) in CHANNELS[..wanted.channels].iter().enumerate() {
            let mut bytes = Vec::new();
            for _ in &values {
                bytes.extend(&dtype.float_bits(random.f64() * 3000.0 - 500.0).to_le_bytes()[..dtype.size()]);
            }
            measurer.add_intensity(&runs, channel, Voxels::packed(&bytes, dtype, dims), [0; 3], corner);
        }
    }
    let mut bytes = Vec::new();
    measurer.encode(0, &mut bytes);
    Piece { bytes, corner }
}

fn add_up(pieces: &[Piece], wanted: Wanted) -> Totals {
    let mut totals = Totals::default();
    totals.reset(wanted);
    for piece in pieces {
        totals.add_piece(Take(&piece.bytes), piece.corner, wanted).unwrap();
    }
    totals
}

fn encoded(totals: &Totals, wanted: Wanted) -> Vec<u8> {
    let mut bytes = Vec::new();
    totals.encode(wanted, &mut bytes);
    bytes
}

fn assert_same(found: &Totals, expected: &Totals) {
    assert_eq!(found.voxels, expected.voxels);
    assert_eq!([found.min, found.max], [expected.min, expected.max]);
    assert_eq!(found.sums, expected.sums);
    assert_eq!(found.moments, expected.moments);
    assert_eq!(found.pairs, expected.pairs);
    for ((found, expected), dtype) in found.intensities.iter().zip(&expected.intensities).zip(CHANNELS) {
        assert_eq!(found.range(dtype), expected.range(dtype));
        let lost = (found.sum() - expected.sum()).value().abs();
        assert!(lost <= if dtype.is_float() { 1e-22 } else { 0.0 });
        let figures = |sums: &Intensity| {
            [sums.mean(), sums.deviation(), sums.weighted_mean(0), sums.weighted_mean(1), sums.weighted_mean(2)]
        };
        assert_eq!(figures(found).map(f64::to_bits), figures(expected).map(f64::to_bits));
    }
}

#[test]
fn encoded_groups_add_up_to_the_totals_of_their_pieces() {
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..600 {
        let wanted = Wanted { moments: random.bool(), pairs: random.bool(), channels: random.usize(0..=2) };
        // The greatest corners make the second moments wrap.
        let corner_bits = random.choice([0, 10, 33, 63]).unwrap();
        let pieces: Vec<Piece> = (0..random.u8(0..9)).map(|_| random_piece(&mut random, wanted, corner_bits)).collect();
        let mut merged = add_up(&[], wanted);
        for group in pieces.chunks(random.usize(1..4)) {
            merged.add_encoded(Take(&encoded(&add_up(group, wanted), wanted)), wanted).unwrap();
        }
        assert_same(&merged, &add_up(&pieces, wanted));
    }
}

#[test]
fn both_versions_find_each_id_once() {
    let mut random = fastrand::Rng::with_seed(15);
    for _ in 0..200 {
        let palettes: [&[u64]; 3] = [&[0, 1, 2, 64, 65], &[0, 900, 1000, 1063, 1064], &[0, 7, 1 << 40, u64::MAX]];
        let palette = random.choice(palettes).unwrap();
        let (dims, values) = random_block(&mut random, [3, 150, 20], palette);
        let runs = runs_of(dims, &values);
        let wanted = Wanted::default();
        for instructions in [crate::Instructions::Best, crate::Instructions::Portable] {
            let mut measurer = BlockMeasurer::default();
            measurer.instructions = instructions;
            measurer.find_pieces(&runs, usize::MAX).unwrap();
            measurer.add_geometry(&runs);
            let mut counted = 0;
            for (place, &id) in measurer.ids.iter().enumerate() {
                let mut bytes = Vec::new();
                measurer.encode(place, &mut bytes);
                let mut totals = add_up(&[], wanted);
                totals.add_piece(Take(&bytes), [0; 3], wanted).unwrap();
                let voxels = || (0..values.len()).filter(|&voxel| values[voxel] == id);
                assert_eq!(totals.voxels as usize, voxels().count());
                assert_eq!(totals.sums[1] as usize, voxels().map(|voxel| voxel / dims[2] % dims[1]).sum::<usize>());
                counted += totals.voxels as usize;
            }
            assert_eq!(counted, values.iter().filter(|&&value| value != 0).count());
        }
    }
}

#[test]
fn totals_may_hold_more_voxels_than_any_block() {
    let wanted = Wanted { moments: true, pairs: false, channels: 1 };
    let mut totals = add_up(&[random_piece(&mut fastrand::Rng::with_seed(13), wanted, 20)], wanted);
    let once = totals.clone();
    for _ in 0..40 {
        totals.add_encoded(Take(&encoded(&totals, wanted)), wanted).unwrap();
    }
    assert_eq!(totals.voxels, once.voxels << 40);
    assert_eq!(totals.moments, once.moments.map(|moment| moment << 40));
    assert_eq!(totals.intensities[0].mean(), once.intensities[0].mean());
}

#[test]
fn totals_that_are_cut_short_are_an_error() {
    let mut random = fastrand::Rng::with_seed(14);
    let wanted = Wanted { moments: true, pairs: true, channels: 2 };
    let pieces: Vec<Piece> = (0..8).map(|_| random_piece(&mut random, wanted, 40)).collect();
    let bytes = encoded(&add_up(&pieces, wanted), wanted);
    for len in 0..bytes.len() {
        assert!(add_up(&[], wanted).add_encoded(Take(&bytes[..len]), wanted).is_err());
    }
}
