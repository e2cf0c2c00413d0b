//! The fields of each command's JSON, and their types. There may be more.

use super::{sample, two_objects};
use crate::support::{Sandbox, Stored};
use serde_json::{Value, json};

/// A schema is a type's name, `null`, a list of the schema of every item, or an object of schemas.
#[track_caller]
fn check(value: &Value, schema: &Value, place: &str) {
    match schema {
        Value::Object(fields) => {
            for (name, field_schema) in fields {
                let field = value.get(name).unwrap_or_else(|| panic!("{place} has no {name}"));
                check(field, field_schema, &format!("{place}.{name}"));
            }
        }
        Value::Array(item_schema) => {
            assert!(value.as_array().is_some_and(|items| !items.is_empty()), "{place} is {value}");
            for item in value.as_array().unwrap() {
                check(item, &item_schema[0], place);
            }
        }
        _ => assert_eq!(type_of(value), *schema, "{place} is {value}"),
    }
}

fn type_of(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Bool(_) => json!("bool"),
        Value::Number(number) if number.is_f64() => json!("float"),
        Value::Number(_) => json!("integer"),
        Value::String(_) => json!("text"),
        Value::Array(_) | Value::Object(_) => json!("several"),
    }
}

/// Runs a command, and checks its JSON against each schema.
#[track_caller]
fn prints(sandbox: &Sandbox, command: &str, schemas: &[Value]) {
    let report = sandbox.ok(command);
    for schema in schemas {
        check(&report, schema, command);
    }
}

fn blocks_and_seconds() -> Value {
    json!({"blocks": {"total": "integer", "computed": "integer", "reused": "integer"}, "seconds": {"total": "float"}})
}

fn coordinates() -> Value {
    json!({"voxel_size": ["float"], "unit": "text"})
}

#[test]
fn label_merge_and_demo() {
    let sandbox = sample();
    let stages = json!({"blocks": "float", "merge": "float", "write": "float", "cleanup": "float"});
    for (command, own) in [
        ("label in.zarr a.zarr", json!({"objects": "integer", "output": "text", "table": null, "work": null})),
        ("label in.zarr b.zarr --table b.csv", json!({"table": "text", "seconds": stages})),
        (
            "label in.zarr --no-merge --work job",
            json!({"objects": null, "output": null, "table": null, "work": "text"}),
        ),
        ("merge job c.zarr", json!({"objects": "integer", "output": "text", "table": null, "work": "text"})),
        ("label plate --labels-name a", json!({"objects": "integer", "output": "text", "table": null, "work": null})),
        ("demo", json!({"objects": "integer", "output": "text", "table": "text", "work": null})),
    ] {
        prints(&sandbox, command, &[own, blocks_and_seconds(), coordinates()]);
    }
}

#[test]
fn measure_and_filter() {
    let sandbox = sample();
    sandbox.ok("label plate --labels-name cells");
    let table = json!({"objects": "integer", "columns": ["text"], "table": "text"});
    for command in ["measure in.zarr a.csv", "measure plate b.csv --labels-name cells"] {
        prints(&sandbox, command, &[table.clone(), blocks_and_seconds(), coordinates()]);
    }
    let kept = json!({"objects": "integer", "dropped": "integer", "output": "text"});
    prints(&sandbox, "filter in.zarr out.zarr --min-size 2", &[kept, blocks_and_seconds(), coordinates()]);
}

#[test]
fn stitch_and_fill_holes() {
    let sandbox = sample();
    let stitched = json!({"objects": "integer", "joined": "integer", "output": "text"});
    prints(&sandbox, "stitch in.zarr a.zarr --tile-shape 2,2,2", &[stitched, blocks_and_seconds()]);
    let filled = json!({"holes": "integer", "output": "text"});
    prints(&sandbox, "fill-holes in.zarr b.zarr", &[filled, blocks_and_seconds()]);
}

#[test]
fn the_commands_that_write_an_image() {
    let sandbox = sample();
    for command in [
        "convert in.zarr a.zarr",
        "distance in.zarr b.zarr",
        "apply-field in.zarr in.zarr c.zarr --op add",
        "pyramid in.zarr --num-levels 2",
    ] {
        let image = json!({"output": "text", "levels": "integer"});
        prints(&sandbox, command, &[image, blocks_and_seconds(), coordinates()]);
    }
    prints(&sandbox, "preview in.zarr a.png", &[json!({"output": "text", "width": "integer", "height": "integer"})]);
}

#[test]
fn an_input_without_coordinates_gives_nulls() {
    let sandbox = Sandbox::with(&two_objects(), &Stored::v3(&[2, 2, 2]));
    for command in [
        "label in.zarr a.zarr",
        "measure in.zarr b.csv",
        "filter in.zarr c.zarr --min-size 2",
        "convert in.zarr d.zarr",
    ] {
        prints(&sandbox, command, &[json!({"voxel_size": null, "unit": null})]);
    }
    prints(&sandbox, "info in.zarr", &[json!({"voxel_size": ["float"], "unit": [null]})]);
}

#[test]
fn info() {
    let sandbox = sample();
    let described = json!({
        "path": "text", "format": "text", "shape": ["integer"], "dtype": "text", "chunks": ["integer"], "shards": null,
        "codecs": ["text"], "axes": ["text"], "voxel_size": ["float"], "origin": ["float"], "unit": ["text"],
        "levels": "integer",
    });
    let statistics = json!({"min": "integer", "max": "integer", "mean": "float", "nonzero": "integer"});
    prints(&sandbox, "info in.zarr --stats", &[described, statistics]);
    assert_eq!(sandbox.ok("info in.zarr")["channels"], json!([]));
    sandbox.ok("distance in.zarr floats.zarr --shards 2,2,4");
    prints(&sandbox, "info floats.zarr --stats", &[json!({"shards": ["integer"], "min": "float", "max": "float"})]);
}

#[test]
fn status_and_cleanup() {
    let sandbox = sample();
    sandbox.ok("label in.zarr --no-merge --work job");
    let stage = json!({"name": "text", "done": "integer", "total": "integer"});
    let status = json!({"command": "text", "input": "text", "running": null, "published": "bool", "stages": [stage]});
    prints(&sandbox, "status job", &[status]);

    let on_a_cluster = json!({"estimate": {"distributed_seconds": "float"}});
    prints(&sandbox, "cleanup job --estimate --submit {} --workers 2", &[on_a_cluster]);
    let estimate = json!({"local_seconds": "float", "distributed_seconds": null});
    let plan = json!({"files": "integer", "strategy": "text", "reason": "text", "estimate": estimate});
    prints(&sandbox, "cleanup job --estimate", std::slice::from_ref(&plan));
    let deleted = json!({
        "deleted_by_key": "integer", "deleted_records": "integer", "deleted_by_sweep": "integer",
        "deleted_others": "integer", "seconds": "float",
    });
    prints(&sandbox, "cleanup job", &[plan, deleted]);
}
