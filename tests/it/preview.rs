//! What `preview` draws, and what it reads for that.
//!
//! The volumes have a border of zeros, so that each slice can be found in the picture by its black background.

use crate::server::Server;
use crate::support::*;
use ndarray::{Array2, ArrayView2, Axis, Dimension, IxDyn, s};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

type Colour = [u8; 3];
type Pixels = Array2<Colour>;

const BLACK: Colour = [0; 3];
const WHITE: Colour = [255; 3];

/// A picture, taken apart.
struct Drawn {
    report: Value,
    whole: Pixels,
    /// In the order of reading.
    slices: Vec<Pixels>,
    /// In pixels.
    scale_bar: usize,
}

fn draw(sandbox: &Sandbox, arguments: &str) -> Drawn {
    let report = sandbox.ok(&format!("preview {arguments} out.png --overwrite"));
    let file = std::io::Cursor::new(std::fs::read(sandbox.path("out.png")).unwrap());
    let mut reader = png::Decoder::new(file).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let png::OutputInfo { width, height, .. } = reader.next_frame(&mut bytes).unwrap();
    assert_eq!([&report["width"], &report["height"]], [width, height]);
    let whole = Pixels::from_shape_vec((height as usize, width as usize), bytes.as_chunks().0.to_vec()).unwrap();
    let mut slices = black_boxes(&whole);
    let scale_bar = slices.pop().unwrap();
    assert!(scale_bar.iter().all(|&colour| colour == BLACK));
    Drawn { report, whole, slices, scale_bar: scale_bar.ncols() }
}

/// The boxes whose borders are black. Text never is.
fn black_boxes(picture: &Pixels) -> Vec<Pixels> {
    let mut is_left = picture.mapv(|colour| colour == BLACK);
    let mut boxes = Vec::new();
    for ((top, left), _) in picture.indexed_iter() {
        if is_left[[top, left]] {
            let right = left + is_left.slice(s![top, left..]).iter().take_while(|&&is_black| is_black).count();
            let bottom = top + is_left.slice(s![top.., left]).iter().take_while(|&&is_black| is_black).count();
            is_left.slice_mut(s![top..bottom, left..right]).fill(false);
            boxes.push(picture.slice(s![top..bottom, left..right]).to_owned());
        }
    }
    boxes
}

/// A volume with a value for each voxel that is not on its border.
fn bordered(shape: &[usize], mut value: impl FnMut(&[usize]) -> u64) -> Labels {
    let is_inside = |index: &[usize]| index.iter().zip(shape).all(|(&at, &len)| at > 0 && at + 1 < len);
    Labels::from_shape_fn(IxDyn(shape), |index| if is_inside(index.slice()) { value(index.slice()) } else { 0 })
}

fn random_ids(shape: &[usize], top: u64) -> Labels {
    let mut random = fastrand::Rng::with_seed(3);
    bordered(shape, |_| random.u64(0..=top))
}

/// The slices through a voxel, as they lie in the picture: across z, across x beside that, and across y below.
fn slices_through(voxels: &Labels, [z, y, x]: [usize; 3]) -> [ArrayView2<'_, u64>; 3] {
    [voxels.slice(s![z, .., ..]), voxels.slice(s![.., .., x]).reversed_axes(), voxels.slice(s![.., y, ..])]
}

/// The voxel under each pixel of a slice, which is enlarged by whole factors.
fn enlarged(voxels: ArrayView2<u64>, slice: &Pixels) -> Array2<u64> {
    assert_eq!([slice.nrows() % voxels.nrows(), slice.ncols() % voxels.ncols()], [0, 0]);
    let [down, across] = [slice.nrows() / voxels.nrows(), slice.ncols() / voxels.ncols()];
    Array2::from_shape_fn(slice.dim(), |(row, column)| voxels[[row / down, column / across]])
}

/// Each id must have a colour of its own, the same in all slices, and 0 must be black.
#[track_caller]
fn colours_of_ids(slices: &[Pixels], expected: &[ArrayView2<u64>]) -> BTreeMap<u64, Colour> {
    assert_eq!(slices.len(), expected.len());
    let mut colours = BTreeMap::from([(0, BLACK)]);
    for (slice, voxels) in slices.iter().zip(expected) {
        for (&id, &colour) in enlarged(voxels.view(), slice).iter().zip(slice) {
            assert_eq!(*colours.entry(id).or_insert(colour), colour, "id {id}");
        }
    }
    assert_eq!(BTreeSet::from_iter(colours.values()).len(), colours.len());
    colours
}

fn is_coloured([red, green, blue]: Colour) -> bool {
    red != green || green != blue
}

fn float_bits(values: &Labels, scale: f32) -> Labels {
    values.mapv(|value| (value as f32 * scale).to_bits().into())
}

#[test]
fn the_slices_go_through_the_middle_or_the_place() {
    let ids = random_ids(&[8, 12, 16], 5);
    let sandbox = Sandbox::new();
    sandbox.save_image("in.zarr", &ids, &Stored::v3(&[3, 5, 7]), "zyx", &[2.0, 1.0, 1.0], &[-100.0, 0.0, 1000.0]);
    let middle = draw(&sandbox, "in.zarr");
    assert_eq!(middle.report["at"], json!([4, 6, 8]));
    let colours = colours_of_ids(&middle.slices, &slices_through(&ids, [4, 6, 8]));
    // The key has a patch of each colour.
    for colour in colours.values() {
        let count = |pixels: &Pixels| pixels.iter().filter(|&other| other == colour).count();
        assert!(count(&middle.whole) >= middle.slices.iter().map(count).sum::<usize>() + 100);
    }

    for place in ["2,9,3", "-96nm,9,1.003um"] {
        let mut drawn = draw(&sandbox, &format!("in.zarr --at {place}"));
        assert_eq!(drawn.report["at"], json!([2, 9, 3]));
        // A cross marks the voxel, and is small enough to lie within it.
        let centres = [[9.5 * 32.0, 3.5 * 32.0], [9.5 * 32.0, 2.5 * 64.0], [2.5 * 64.0, 3.5 * 32.0]];
        for (slice, centre) in drawn.slices.iter_mut().zip(centres) {
            let [row, column] = centre.map(|pixel: f64| pixel as usize);
            let own_colour = slice[[row, column]];
            assert_eq!([slice[[row - 10, column]], slice[[row, column + 10]]], [WHITE; 2]);
            slice.slice_mut(s![row - 16..row + 16, column - 16..column + 16]).fill(own_colour);
        }
        colours_of_ids(&drawn.slices, &slices_through(&ids, [2, 9, 3]));
    }
    assert_eq!(sandbox.ok("preview in.zarr crop.png --roi 2:,5:,: --at 2,9,3")["at"], json!([2, 9, 3]));
}

#[test]
fn slices_are_in_proportion_and_the_scale_bar_is_true() {
    let sandbox = Sandbox::with(&zeros(&[4, 8, 32]), &Stored::v3(&[2, 2, 2]));
    // The 32 voxels along x take 512 pixels.
    for (geometry, text, pixels) in [
        ("--voxel-size 4,1,1 --unit um", "5 µm", 5 * 16),
        ("--voxel-size 160,40,40 --unit nm", "200 nm", 5 * 16),
        ("--voxel-size 1000,250,250 --unit nm", "2 µm", 8 * 16),
        ("--voxel-size 0.04,0.01,0.01 --unit um", "50 nm", 5 * 16),
        ("--voxel-size 16,4,4 --unit angstrom", "20 Å", 5 * 16),
        ("--voxel-size 1600,400,400 --unit angstrom", "200 nm", 5 * 16),
        ("--voxel-size 4,1,1", "5 voxels along x", 5 * 16),
    ] {
        let drawn = draw(&sandbox, &format!("in.zarr {geometry}"));
        assert_eq!(Vec::from_iter(drawn.slices.iter().map(Pixels::dim)), [(128, 512), (128, 256), (256, 512)]);
        assert_eq!((drawn.report["scale_bar"].as_str().unwrap(), drawn.scale_bar), (text, pixels), "{geometry}");
    }
    assert_eq!(draw(&sandbox, "in.zarr").report["scale_bar"], "5 voxels");
    sandbox.refuses("preview in.zarr out.png", 1, "--overwrite");
}

#[test]
fn a_2d_image_has_its_own_size() {
    let ids = random_ids(&[30, 1500], 3);
    let drawn = draw(&Sandbox::with(&ids, &Stored::v3(&[16, 512])), "in.zarr");
    assert_eq!(drawn.slices[0].dim(), (30, 1500));
    colours_of_ids(&drawn.slices, &[ids.slice(s![.., ..])]);
    assert_eq!((drawn.report["scale_bar"].as_str().unwrap(), drawn.scale_bar), ("200 voxels", 200));
}

#[test]
fn outlines_are_the_voxels_that_touch_another_id() {
    let boxes = random_boxes(&mut fastrand::Rng::with_seed(2), &[60, 500], 6);
    let ids = bordered(&[60, 500], |index| boxes[index]);
    let edges = bordered(ids.shape(), |index| {
        let [y, x] = [index[0], index[1]];
        let is_edge = [[y - 1, x], [y + 1, x], [y, x - 1], [y, x + 1]].iter().any(|&next| ids[next] != ids[index]);
        if is_edge { ids[index] } else { 0 }
    });
    assert!(edges != ids && edges.sum() > 0);
    let sandbox = Sandbox::with(&ids, &Stored::v3(&[32, 128]));
    colours_of_ids(&draw(&sandbox, "in.zarr --outline").slices, &[edges.slice(s![.., ..])]);

    // An image shows through all else.
    sandbox.save("image.zarr", &bordered(ids.shape(), |index| index[1] as u64 / 2), &Stored::v3(&[32, 128]));
    let over_image = &draw(&sandbox, "in.zarr --outline --image image.zarr").slices[0];
    let image = &draw(&sandbox, "image.zarr --grey").slices[0];
    for ((&edge, &colour), &grey) in edges.iter().zip(over_image).zip(image) {
        assert!(if edge == 0 { colour == grey } else { is_coloured(colour) });
    }
    assert!(image.row(30).iter().take(499).is_sorted() && image[[30, 498]] == WHITE);
}

#[test]
fn each_threshold_shows_the_foreground_of_label() {
    let values = random_ids(&[6, 8, 16], 10);
    let sandbox = Sandbox::with(&float_bits(&values, 0.1), &Stored::v3(&[4, 4, 4]).dtype("<f4"));
    for (thresholds, others) in [("0.3,0.7,otsu,80%", ""), ("0.2,0.5", "--threshold-max 0.8")] {
        let drawn = draw(&sandbox, &format!("in.zarr --threshold {thresholds} {others}"));
        let (across_z, across_y) = drawn.slices.split_at(drawn.slices.len() / 2);
        assert_eq!(across_z.len(), thresholds.split(',').count());
        for (number, threshold) in thresholds.split(',').enumerate() {
            sandbox.ok(&format!("label in.zarr out.zarr --overwrite --threshold {threshold} {others}"));
            let labels = sandbox.load("out.zarr/0");
            let [top, _, front] = slices_through(&labels, [3, 4, 8]);
            for (slice, labels) in [(&across_z[number], top), (&across_y[number], front)] {
                assert!(slice.mapv(is_coloured) == enlarged(labels, slice).mapv(|id| id != 0), "{threshold}");
            }
        }
    }
}

#[test]
fn floats_are_grey_unless_they_are_ids() {
    let values = random_ids(&[8, 16], 4);
    let sandbox = Sandbox::with(&float_bits(&values, 0.25), &Stored::v3(&[4, 4]).dtype("<f4"));
    sandbox.save("whole.zarr", &float_bits(&values, 1.0), &Stored::v3(&[4, 4]).dtype("<f4"));
    let expected = [values.slice(s![.., ..])];
    for arguments in ["in.zarr", "whole.zarr --grey"] {
        let greys = colours_of_ids(&draw(&sandbox, arguments).slices, &expected);
        assert_eq!(Vec::from_iter(greys.into_values()), [0, 64, 128, 191, 255].map(|grey| [grey; 3]));
    }
    assert!(colours_of_ids(&draw(&sandbox, "whole.zarr").slices, &expected).into_values().skip(1).all(is_coloured));
}

/// The positions of the chunks that have been fetched of a volume, under the names of their arrays.
fn fetched(server: &Server, volume: &str) -> BTreeMap<String, Vec<Vec<usize>>> {
    let mut chunks: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for key in server.fetches()[volume].counts.keys() {
        let (array, position) = key.split_once("/c/").unwrap();
        chunks.entry(array.to_owned()).or_default().push(position.split('/').map(|at| at.parse().unwrap()).collect());
    }
    chunks
}

#[test]
fn only_the_chunks_of_the_slices_are_fetched_once_and_many_at_a_time() {
    let sandbox = Sandbox::with(&random_ids(&[20, 20, 20], 3), &Stored::v3(&[4, 4, 4]));
    let server = Server::start(&sandbox, 16);
    sandbox.ok(&format!("preview {}/in.zarr out.png --at 1,9,18 --threads 1", server.url));
    let on_a_slice = ndarray::indices([5, 5, 5]).into_iter().filter(|&(z, y, x)| z == 0 || y == 2 || x == 4);
    assert_eq!(fetched(&server, "in.zarr")["in.zarr"], Vec::from_iter(on_a_slice.map(|(z, y, x)| vec![z, y, x])));
    let fetches = &server.fetches()["in.zarr"];
    assert!(fetches.together >= 16 && fetches.counts.values().all(|&count| count == 1));
}

/// Labels of 48 x 16384 voxels with four levels, in which each square of 4 x 4 has one id.
fn long_pyramid() -> (Sandbox, Labels) {
    let coarse = random_ids(&[12, 4096], 3);
    let mut ids = Labels::from_shape_fn(IxDyn(&[48, 16384]), |index| coarse[[index[0] / 4, index[1] / 4]]);
    ids.slice_mut(s![16..32, 9000..9016]).fill(9);
    let sandbox = Sandbox::with(&ids, &Stored::v3(&[48, 2048]));
    sandbox.ok("convert in.zarr image.zarr --num-levels 4 --chunks 48,512 --voxel-size 1 --unit um");
    (sandbox, ids.slice(s![..;4, ..;4]).to_owned().into_dyn())
}

#[test]
fn the_level_is_the_coarsest_with_a_voxel_for_each_pixel() {
    let (sandbox, coarse) = long_pyramid();
    let drawn = draw(&sandbox, "image.zarr");
    colours_of_ids(&drawn.slices, &[coarse.slice(s![.., ..])]);
    assert_eq!((drawn.report["scale_bar"].as_str().unwrap(), drawn.scale_bar), ("2 mm", 500));

    for (options, level) in [("--image URL", 2), ("--roi :,8000:16000", 1), ("--level 3", 3), ("--threshold 2", 0)] {
        let server = Server::start(&sandbox, 1);
        let command = format!("preview URL out.png --overwrite {options}");
        assert_eq!(sandbox.ok(&command.replace("URL", &format!("{}/image.zarr", server.url)))["level"], level);
        assert_eq!(Vec::from_iter(fetched(&server, "image.zarr").into_keys()), [format!("image.zarr/{level}")]);
    }
}

#[test]
fn an_object_is_looked_for_in_the_coarsest_level_first() {
    let (sandbox, _) = long_pyramid();
    let server = Server::start(&sandbox, 1);
    let report = sandbox.ok(&format!("preview {}/image.zarr out.png --object 9", server.url));
    assert_eq!([&report["at"], &report["level"]], [&json!([23, 9007]), &json!(0)]);
    // The finest level has 32 chunks.
    assert!(fetched(&server, "image.zarr")["image.zarr/0"].len() <= 16);
}

#[test]
fn an_object_is_framed_and_marked() {
    // It is hollow, so that its centre is not in it, and it lies in eight blocks.
    let mut ids = zeros(&[100, 128, 128]);
    ids.slice_mut(s![54..74, 54..74, 54..74]).fill(7);
    ids.slice_mut(s![59..69, 59..69, 59..69]).fill(0);
    ids.slice_mut(s![1..9, 1..9, 1..9]).fill(2);
    let sandbox = Sandbox::with(&ids, &Stored::v3(&[64, 64, 64]));
    let drawn = draw(&sandbox, "in.zarr --object 7");
    let at: [usize; 3] = serde_json::from_value(drawn.report["at"].clone()).unwrap();
    assert_eq!(ids[at], 7);
    assert_eq!(drawn.slices.len(), 3);
    for slice in &drawn.slices {
        // The frame has 32 voxels, of which the object takes the middle 20.
        assert_eq!(slice.dim(), (512, 512));
        for axis in [Axis(0), Axis(1)] {
            let has_edge = Vec::from_iter(slice.axis_iter(axis).map(|line| line.iter().any(|&pixel| pixel == WHITE)));
            assert_eq!(has_edge, Vec::from_iter((0..512).map(|pixel| (6 * 16..26 * 16).contains(&pixel))));
        }
    }
    assert_eq!(sandbox.ok("preview in.zarr crop.png --object 2 --roi 8:,8:,8:")["at"], json!([8, 8, 8]));
}

#[test]
fn a_huge_volume_takes_little_memory() {
    let mut voxels = zeros(&[4, 8, 8]);
    voxels[[1, 2, 3]] = 5;
    let sandbox = Sandbox::with(&voxels, &Stored::v3(&[4, 8, 8]).with("shape", json!([4, 10_000, 10_000_000])));
    assert_eq!(sandbox.ok_within("preview in.zarr object.png --object 5", 64)["at"], json!([1, 2, 3]));
    sandbox.ok_within("preview in.zarr whole.png", 64);

    // At its own size, this would not fit.
    sandbox.save("field.zarr", &zeros(&[1, 1]), &Stored::v3(&[512, 512]).with("shape", json!([4000, 4000])));
    assert!(sandbox.ok_within("preview field.zarr field.png", 48)["height"].as_u64().unwrap() > 1000);
}

#[test]
fn a_plate_s_field_is_drawn_under_its_labels() {
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate", 2);
    let ids = random_ids(&[8, 16], 1);
    let save = |name: &str, voxels: &Labels| {
        sandbox.save_image(name, voxels, &Stored::v3(&[8, 8]), "yx", &[1.0; 2], &[0.0; 2]);
    };
    save("plate/A/1/0", &bordered(&[8, 16], |index| index[0] as u64));
    save("plate/A/1/1", &bordered(&[8, 16], |index| index[1] as u64));
    save("ids", &ids);
    sandbox.ok("convert ids plate/A/1/1/labels/cells");

    let first = draw(&sandbox, "plate").slices;
    assert!(first == draw(&sandbox, "plate/A/1/0 --grey").slices);
    assert!(sandbox.run("preview plate first.png").stderr.contains("plate/A/1/1"));
    let second = draw(&sandbox, "plate/A/1/1").slices;
    assert!(second[0].mapv(is_coloured) == enlarged(ids.slice(s![.., ..]), &second[0]).mapv(|id| id != 0));
    for same in ["plate/A/1/1 --labels-name cells", "plate/A/1/1/labels/cells --image plate/A/1/1"] {
        assert!(draw(&sandbox, same).slices == second, "{same}");
    }
    sandbox.refuses("preview plate/A/1/1 a.png --labels-name nuclei", 1, "--labels-name can be cells");
    sandbox.refuses("preview plate a.png --labels-name cells", 1, "has no labels");
}

#[test]
fn mistakes_come_with_a_remedy() {
    let sandbox = Sandbox::with(&random_ids(&[4, 6, 8], 3), &Stored::v3(&[2, 2, 2]));
    for (options, status, message) in [
        ("--at 1,6,1", 2, "y = 6 is outside the volume; pass an index from 0 to 5"),
        ("--at -1,1,1", 2, "z = -1 is outside the volume"),
        ("--at 1,1,1 --roi :,:,2:5", 2, "x = 1 is outside --roi; pass an index from 2 to 4"),
        ("--at 1,1", 2, "one value for each spatial axis (z,y,x)"),
        ("--at 1,top,1", 2, "write an index"),
        ("--at 1,1,1nm", 2, "--voxel-size and --unit"),
        ("--object 4", 1, "has no object 4; `segtools measure` lists the ids"),
        ("--object 257", 1, "has no object 257"),
        ("--object 0", 2, "background"),
        ("--object 1.5", 2, "whole number"),
        ("--object 1 --at 1,1,1", 2, "pass one"),
        ("--object 1 --threshold 1", 2, "pass one kind"),
        ("--grey --outline", 2, "leave them out"),
        ("--threshold 1,,2", 2, "write it as 128"),
    ] {
        sandbox.refuses(&format!("preview in.zarr out.png {options}"), status, message);
    }
}

#[test]
fn an_image_that_is_taken_for_labels_gets_a_hint() {
    let sandbox = Sandbox::with(&random_ids(&[40, 40], 200), &Stored::v3(&[40, 40]));
    sandbox.save("ids.zarr", &bordered(&[40, 40], |index| 1 + index[1] as u64 / 5), &Stored::v3(&[40, 40]));
    assert!(sandbox.run("preview in.zarr a.png").stderr.contains("pass --grey"));
    assert!(!sandbox.run("preview ids.zarr b.png").stderr.contains("--grey"));
}
