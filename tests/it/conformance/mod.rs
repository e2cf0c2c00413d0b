//! What every operation must do. Each that is in the registry needs a line here.

mod checks;
mod inputs;
mod looking;
mod trial;

use std::collections::BTreeSet;
use trial::Trial;

/// Runs every check on each trial.
macro_rules! trials {
    ($($name:ident: $trial:expr,)+) => {
        const TRIALS: &[Trial] = &[$($trial),+];

        $(mod $name {
            use super::*;

            trials!(@checks $trial,
                other_blocks_and_threads_give_the_same,
                workers_give_the_same,
                memory_gives_the_same,
                in_memory_no_option_is_passed_over,
                each_field_of_a_plate_gives_the_same,
                a_killed_run_resumes_to_the_same,
                a_changed_input_is_never_reused,
                peak_memory_is_within_the_limit,
                chunks_across_the_blocks_are_decoded_few_times,
                slow_storage_gets_many_requests_at_once,
            );
            trials!(@looking $trial);
        })+
    };
    (@looking $trial:expr) => {
        trials!(@tests looking, $trial, a_dry_run_leaves_no_trace_and_foresees_the_run, the_record_repeats_the_run,);
    };
    (@checks $trial:expr, $($check:ident,)+) => {
        trials!(@tests checks, $trial, $($check,)+);
    };
    (@tests $module:ident, $trial:expr, $($check:ident,)+) => {$(
        #[test]
        fn $check() {
            $module::$check(&$trial);
        }
    )+};
}

trials! {
    label: Trial::image("label", "--threshold 128 --mask ./second.zarr --min-size 2 --fill-holes"),
    label_smoothed: Trial::image("label", "--smooth 1nm --threshold 100"),
    label_otsu: Trial::image("label", "--threshold otsu --mask ./second.zarr"),
    merge: Trial::image("merge", "--min-size 2").after("label", "--threshold 128 --no-merge"),
    measure: Trial::table("measure", "--properties all --intensity ./second.zarr"),
    filter: Trial::image("filter", "--where surface_area>9 --renumber"),
    measure_further: Trial::table("measure", "--properties topology,hull --percentiles 5 --intensity ./second.zarr"),
    filter_thickest: Trial::image("filter", "--where inscribed_radius*2>2 --largest 5"),
    fill_holes: Trial::image("fill-holes", ""),
    stitch: Trial::image("stitch", "--tile-shape 8,8,8"),
    dilate: Trial::image("dilate", "--radius 2nm --mask ./second.zarr"),
    erode: Trial::image("erode", "--radius 1nm"),
    opening: Trial::image("opening", "--radius 1nm"),
    closing: Trial::image("closing", "--radius 2nm"),
    watershed: Trial::image("watershed", "--seeds ./second.zarr"),
    watershed_of_minima: Trial::image("watershed", "--min-depth 9 --from-peaks --threshold 1"),
    split: Trial::image("split", "--min-depth 0 --min-size 3"),
    measure_relatives: Trial::table("measure", "--parent up=./second.zarr --children down=./second.zarr"),
    overlap: Trial::table("overlap", "--background").with_second_operand(),
    compare: Trial::scores("compare", "--min-iou 0.1").with_second_operand(),
    contacts: Trial::table("contacts", "--intensity ./second.zarr"),
    contacts_near: Trial::table("contacts", "--with ./second.zarr --distance 2nm"),
    relabel: Trial::image("relabel", "--merge ./pairs.txt"),
    smooth: Trial::image("smooth", "--sigma 1,2,0.5"),
    distance: Trial::image("distance", "--threshold 128 --signed"),
    distance_near: Trial::image("distance", "--multilabel --max-distance 1.5"),
    apply_field: Trial::image("apply-field", "--op subtract").with_second_operand(),
    convert: Trial::image("convert", "--chunks 8,16,16"),
    pyramid: Trial::in_place("pyramid", "--num-levels 3"),
}

/// The sites are always stored, and a plate names them in its own way, so those checks are in `relating`.
mod contact_sites {
    use super::*;

    const SITES: Trial = Trial::image("contacts", "--with ./second.zarr --distance 2nm").named_by("./out.csv --sites");

    trials!(@checks SITES,
        other_blocks_and_threads_give_the_same,
        workers_give_the_same,
        a_killed_run_resumes_to_the_same,
        a_changed_input_is_never_reused,
        peak_memory_is_within_the_limit,
        chunks_across_the_blocks_are_decoded_few_times,
        slow_storage_gets_many_requests_at_once,
    );
    trials!(@looking SITES);
}

#[test]
fn every_registered_operation_has_a_trial() {
    let tried = BTreeSet::from_iter(TRIALS.iter().map(|trial| trial.operation));
    assert_eq!(tried, BTreeSet::from_iter(segtools::embedded::operations()));
}
