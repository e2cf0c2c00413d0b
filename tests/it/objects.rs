//! `Objects`, and columns of the caller's own.

use crate::bounded::shuffled;
use crate::server::Server;
use crate::support::*;
use ndarray::{ArrayD, Dimension, Slice};
use segtools::{Column, ErrorKind, Measure, Measurement, Object, Objects, Results, Run};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// Each id's box, by looking at every voxel.
fn boxes(labels: &Labels, margin: u64) -> BTreeMap<i128, Vec<Range<u64>>> {
    let mut boxes = BTreeMap::<_, Vec<Range<u64>>>::new();
    for (at, &id) in labels.indexed_iter().filter(|(_, id)| **id != 0) {
        let around = |(&index, &len): (&usize, &usize)| {
            (index as u64).saturating_sub(margin)..(len as u64).min(index as u64 + 1 + margin)
        };
        let own = Vec::from_iter(at.slice().iter().zip(labels.shape()).map(around));
        for (all, own) in boxes.entry(id.into()).or_insert(own.clone()).iter_mut().zip(own) {
            *all = all.start.min(own.start)..all.end.max(own.end);
        }
    }
    boxes
}

fn crop(voxels: &Labels, slice: &[Range<u64>]) -> Labels {
    let along = |axis: usize| Slice::from(slice[axis].start as usize..slice[axis].end as usize);
    voxels.slice_each_axis(|described| along(described.axis.0)).to_owned()
}

fn assert_is_cut_from(object: &Object, labels: &Labels, image: &Labels) {
    let mask = crop(labels, &object.slice).mapv(|id| i128::from(id) == object.label);
    let values = crop(image, &object.slice).mapv(|value| value as f64);
    assert!(object.image == mask, "{}", object.label);
    assert!(object.image_intensity().unwrap() == &values * mask.mapv(f64::from));
    assert!(object.box_intensity().unwrap() == values);
}

#[test]
fn every_object_comes_once_with_its_box() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let layout = Layout::random(&mut random, 2000);
        let labels = random_boxes(&mut random, &layout.shape, 30);
        let image = random_volume(&mut random, &layout.shape, 0.9, 200);
        let sandbox = Sandbox::with(&labels, &Stored::v3(&layout.chunks));
        let margin = random.u64(0..3);
        let block = Vec::from_iter(layout.shape.iter().map(|_| random.u64(2..9)));
        let objects = Objects::new().intensity(&image).margin(margin).block_shape(block);
        let mut expected = boxes(&labels, margin);
        for object in objects.iter(sandbox.path("in.zarr")).map(Result::unwrap) {
            assert_eq!(Some(&object.slice), expected.remove(&object.label).as_ref());
            assert_is_cut_from(&object, &labels, &image);
        }
        assert!(expected.is_empty());
    }
}

#[test]
fn small_objects_come_in_the_order_of_storage_for_one_more_read_of_each_chunk() {
    // Squares that lie across the chunks' borders, with ids in no order.
    let ids = shuffled(&[13, 13]);
    let labels = ArrayD::from_shape_fn(vec![64, 64], |at| ids[[at[0] / 5, at[1] / 5]]);
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[8, 8]));
    sandbox.save("image.zarr", &labels, &Stored::v3(&[8, 8]));
    let server = Server::start(&sandbox, 1);
    let objects = Objects::new().intensity(format!("{}/image.zarr", server.url)).block_shape([8, 8]);
    let last_chunk = |object: Object| Vec::from_iter(object.slice.iter().map(|along| (along.end - 1) / 8));
    let order =
        Vec::from_iter(objects.iter(format!("{}/in.zarr", server.url)).map(|object| last_chunk(object.unwrap())));
    assert!(order.len() == ids.len() && order.is_sorted());
    let most = Vec::from_iter(server.fetches().into_values().map(|fetches| fetches.counts.into_values().max()));
    assert_eq!(most, [Some(1), Some(2)]);
}

#[test]
fn boxes_that_do_not_fit_together_wait_and_one_that_cannot_fit_is_named() {
    // Twelve frames, one inside the other.
    let mut labels = zeros(&[1200, 1200]);
    for id in 1..=12 {
        labels[[id, id]] = id as u64;
        labels[[1199 - id, 1199 - id]] = id as u64;
    }
    let sandbox = Sandbox::with(&labels, &Stored::v3(&[200, 200]));
    let path = sandbox.path("in.zarr");
    let objects = Objects::new().memory("32M").block_shape([200, 200]);
    let found = Vec::from_iter(objects.iter(&path).map(Result::unwrap));
    assert_eq!(BTreeMap::from_iter(found.iter().map(|object| (object.label, object.slice.clone()))), boxes(&labels, 0));
    assert!(found.iter().all(|object| object.image.iter().filter(|&&is_inside| is_inside).count() == 2));

    let wide = objects.intensity(labels.mapv(|id| id as f64)).id_list([3, 4]);
    let error = wide.iter(&path).next().unwrap().unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::Memory);
    assert!(
        message.contains("object 3, with a box of 1194 x 1194") && message.contains("--where 'label != 3'"),
        "{message}"
    );
    let advised = message.split("--memory ").nth(1).unwrap().split(',').next().unwrap();
    assert_eq!(wide.clone().memory(advised).iter(&path).map(Result::unwrap).count(), 2);
    assert_eq!(wide.condition("label > 4").iter(&path).map(Result::unwrap).count(), 0);
}

#[test]
fn the_caller_s_error_comes_back_as_it_is() {
    let labels = array(&[1, 3], &[1, 2, 3]);
    let mut seen = Vec::new();
    let ended = Objects::new().for_each(&labels, |object| -> Result<(), Box<dyn std::error::Error>> {
        seen.push(object.label);
        if object.label == 2 { Err(std::fmt::Error.into()) } else { Ok(()) }
    });
    assert!(ended.unwrap_err().is::<std::fmt::Error>());
    assert_eq!(seen, [1, 2]);
}

/// Counts the voxels above the object's mean, which takes two passes.
struct AboveMean;

#[derive(Default, Serialize, Deserialize)]
struct Tally {
    mean: Option<f64>,
    voxels: u64,
    sum: f64,
}

impl Measurement for AboveMean {
    type State = Tally;

    fn accumulate(&self, tally: &mut Tally, run: &Run) {
        let counted = run.intensity.iter().filter(|&&value| tally.mean.is_none_or(|mean| value > mean));
        tally.voxels += counted.clone().count() as u64;
        tally.sum += counted.sum::<f64>();
    }

    fn combine(&self, tally: &mut Tally, later: Tally) {
        tally.voxels += later.voxels;
        tally.sum += later.sum;
    }

    fn columns(&self) -> Vec<Column> {
        vec![Column::integer("above")]
    }

    fn finish(&self, tally: &Tally, results: &mut Results) -> Option<Tally> {
        results.values[0] = tally.voxels as f64;
        tally.mean.is_none().then(|| Tally { mean: Some(tally.sum / tally.voxels as f64), ..Tally::default() })
    }
}

#[test]
fn a_measurement_and_a_function_add_the_same_column() {
    let mut random = fastrand::Rng::with_seed(2);
    // So many blocks, with ids all over, are merged on disk within this memory.
    let labels = random_volume(&mut random, &[128, 256], 0.9, 3000);
    let image = random_volume(&mut random, &[128, 256], 0.9, 200);
    let whole = |object: &Object| {
        let values = object.image_intensity().unwrap();
        let mean = values.sum() / object.image.mapv(f64::from).sum();
        values.iter().filter(|&&value| value > mean).count() as f64
    };
    let measure = Measure::new().intensity(&image).properties("topology").memory("48M").block_shape([16, 8]);
    let both = measure.measurement(AboveMean).extra_property(Column::integer("whole"), whole);
    let table = both.clone().condition("above > 5").to_table(&labels).unwrap();
    assert_eq!(Vec::from_iter(table.columns().map(|(name, _)| name)), ["label", "euler_number", "above", "whole"]);
    assert!(table.len() > 100 && table.rows().all(|row| row.integer("above") > Some(5)));
    assert_eq!(table.column("above"), table.column("whole"));

    let twice = both.extra_property(Column::float("above"), |_| 0.0).to_table(&labels).unwrap_err();
    assert!(twice.to_string().contains("'above' is taken"), "{twice}");
}
