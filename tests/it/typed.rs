//! Typed choices and borrowed arrays in Rust, and options that a result in memory cannot honour.

use crate::support::*;
use ndarray::array;
use segtools::{
    Align, ApplyField, Arithmetic, Builder, Codec, Convert, Dtype, ErrorKind, Label, LabelOptions, Measure, Neighbours,
    Observer, Property, Roi,
};
use std::sync::{Arc, Mutex};

#[test]
fn neighbours_ranges_and_a_borrowed_mask() {
    let image = array![[1_u8, 0, 1], [0, 1, 1]];
    let mask = array![[true, true, true], [true, true, false]];
    let label = |label: Builder<LabelOptions>| Vec::from_iter(label.to_array::<u8>(&image).unwrap());
    assert_eq!(label(Label::new().neighbours(Neighbours::Corners)), [1, 0, 1, 0, 1, 1]);
    assert_eq!(label(Label::new().neighbours(Neighbours::Faces)), [1, 0, 2, 0, 2, 2]);
    assert_eq!(label(Label::new().neighbours(Neighbours::Faces).mask(&mask)), [1, 0, 2, 0, 3, 0]);
    assert_eq!(label(Label::new().roi(Roi::new().axis(..=0).axis(1..))), [0, 1]);
}

#[test]
fn properties_and_a_borrowed_view_as_the_intensity_image() {
    let labels = array![[1_u8, 1], [0, 2]];
    let image = array![[2_u16, 9], [4, 7]];
    let transposed = image.t();
    let measure = Measure::new().properties(Property::Voxels | Property::Intensity).align(Align::Extent);
    let table = measure.intensity(&transposed).to_table(&labels).unwrap();
    assert_eq!(Vec::from_iter(table.rows().map(|row| row.get("intensity_mean"))), [Some(3.0), Some(7.0)]);
    assert!(table.column("voxels").is_some() && table.column("volume").is_none());
}

#[test]
fn choices_of_arithmetic_type_and_codec() {
    let image = array![[4_u8, 6]];
    let difference = ApplyField::new().op(Arithmetic::Subtract).to_array::<f32>(&image, array![[1_u8, 2]]).unwrap();
    assert_eq!(difference, array![[3.0, 4.0]].into_dyn());

    let sandbox = Sandbox::new();
    Label::new().dtype(Dtype::Uint16).codec(Codec::Gzip).run(&image, sandbox.path("out.zarr")).unwrap();
    let info = sandbox.ok("info out.zarr");
    assert!(info["dtype"] == "uint16" && info["codecs"].to_string().contains("gzip"), "{info}");
}

#[test]
fn in_memory_no_option_is_passed_over_in_silence() {
    let image = array![[1_u8, 0]];
    for label in [Label::new().condition("voxels > 100"), Label::new().table("t.csv"), Label::new().dtype(Dtype::Uint8)]
    {
        assert_eq!(label.to_array::<u32>(&image).unwrap_err().kind(), ErrorKind::Usage, "{label:?}");
    }

    #[derive(Default)]
    struct Warnings(Mutex<String>);
    impl Observer for Warnings {
        fn warning(&self, message: &str) {
            self.0.lock().unwrap().push_str(message);
        }
    }
    let warnings = Arc::new(Warnings::default());
    Convert::new().num_levels(3).observer(warnings.clone()).to_array::<u8>(&image).unwrap();
    assert!(warnings.0.lock().unwrap().contains("--num-levels"));
}
