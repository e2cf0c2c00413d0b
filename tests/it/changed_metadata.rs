//! Inputs beside the first that change between two runs. The conformance test moves a second volume in every stage.

use crate::support::*;

fn save(sandbox: &Sandbox, name: &str, values: &[u64]) {
    sandbox.save_image(name, &array(&[1, 1, 4], values), &Stored::v3(&[1, 1, 4]), "zyx", &[1.0; 3], &[0.0; 3]);
}

#[test]
fn blocks_that_wait_for_a_merge_are_redone_when_their_mask_has_moved() {
    let sandbox = Sandbox::new();
    save(&sandbox, "in.zarr", &[1, 1, 1, 1]);
    save(&sandbox, "m", &[1, 0, 0, 0]);
    sandbox.ok("label in.zarr --mask m --no-merge --work job");
    sandbox.move_image("m", [0.0, 0.0, 2.0]);
    sandbox.fails("label in.zarr out.zarr --mask m --work job", 0, "has changed");
    assert_eq!(sandbox.load("out.zarr/0"), array(&[1, 1, 4], &[0, 0, 1, 0]));
}

/// Plates `plate` and `masks` of two fields, on which a command has finished the first and failed on the second.
fn interrupted(prepare: impl Fn(&Sandbox), command: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for (plate, values) in [("plate", [1, 2, 3, 4]), ("masks", [1, 0, 0, 0])] {
        sandbox.save_plate(plate, 2);
        (0..2).for_each(|field| save(&sandbox, &format!("{plate}/A/1/{field}"), &values));
    }
    prepare(&sandbox);
    sandbox.write("plate/A/1/1/s0/c/0/0/0", "x");
    sandbox.fails(command, 1, "A/1/1/s0/c/0/0/0");
    sandbox.write("plate/A/1/1/s0/c/0/0/0", [1, 2, 3, 4]);
    sandbox
}

#[test]
fn a_finished_field_is_redone_when_its_field_of_a_second_plate_has_moved() {
    let command = "label plate --mask masks --out-name made --threads 1";
    let sandbox = interrupted(|_| (), command);
    sandbox.move_image("masks/A/1/0", [0.0, 0.0, 2.0]);
    sandbox.ok(command);
    assert_eq!(sandbox.load("plate/A/1/0/labels/made/0"), array(&[1, 1, 4], &[0, 0, 1, 0]));
    assert_eq!(sandbox.load("plate/A/1/1/labels/made/0"), array(&[1, 1, 4], &[1, 0, 0, 0]));
}

#[test]
fn a_finished_field_is_redone_when_the_file_of_ids_has_changed() {
    let command = "filter plate --keep-ids ids.txt --out-name made --threads 1";
    let sandbox = interrupted(|sandbox| sandbox.write("ids.txt", "1"), command);
    sandbox.write("ids.txt", "2 3");
    sandbox.ok(command);
    assert_eq!(sandbox.load("plate/A/1/0/labels/made/0"), array(&[1, 1, 4], &[0, 2, 3, 0]));
}

#[test]
fn a_plate_s_table_follows_its_list_of_fields() {
    let command = "measure plate out.csv --labels-name made --properties voxels --threads 1";
    let sandbox = Sandbox::new();
    sandbox.save_plate("plate", 3);
    for (field, values) in [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]].iter().enumerate() {
        save(&sandbox, &format!("plate/A/1/{field}"), values);
    }
    sandbox.ok("label plate --out-name made");
    sandbox.ok(&format!("{command} --keep-work"));
    let mut well = sandbox.json("plate/A/1/zarr.json");
    well["attributes"]["ome"]["well"]["images"].as_array_mut().unwrap().remove(0);
    sandbox.write("plate/A/1/zarr.json", well.to_string());
    sandbox.ok(&format!("{command} --overwrite"));
    let table = std::fs::read_to_string(sandbox.path("out.csv")).unwrap();
    assert_eq!(Vec::from_iter(table.lines().skip(1)), ["1,A/1,1,2", "1,A/1,2,3"]);
}
