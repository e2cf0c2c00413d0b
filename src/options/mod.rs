//! The groups of options that several commands share.
//!
//! Each option is declared once. Its comment is its `--help` and its documentation, and its name is both a flag and
//! a builder method of every command that has the group.

#![allow(clippy::duplicated_attributes)] // Each command that has a group repeats the name of its field.

mod cluster;
mod foreground;
mod output;
mod run;
mod select;
mod size;
mod table;

pub(crate) use cluster::{ClusterOptions, OWN_COMMAND};
pub(crate) use foreground::{ForegroundOptions, Threshold};
pub(crate) use output::{OutputOptions, Template, check_ids_fit};
pub(crate) use run::{RunOptions, WorkOptions};
pub(crate) use select::SelectOptions;
pub(crate) use size::{SizeOptions, SizeRange, split_unit};
pub(crate) use table::{ExtraTableOptions, TableOptions};

/// An option's value: a number, or text as the command line takes it, such as `"1e7nm3"` or `"8G"`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Setting(pub(crate) String);

macro_rules! settings_from {
    ($format:literal: $($type:ty),+) => {$(
        impl From<$type> for Setting {
            fn from(value: $type) -> Self {
                Self(format!($format, value))
            }
        }
    )+};
}

settings_from!("{}": &str, String, u8, u16, u32, u64, usize, i32, i64);
settings_from!("{:?}": f32, f64);

/// JSON has no 128-bit integers.
pub(crate) mod ids_as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(ids: &[i128], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ids.iter().map(i128::to_string))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i128>, D::Error> {
        Vec::<String>::deserialize(deserializer)?
            .iter()
            .map(|id| id.parse().map_err(serde::de::Error::custom))
            .collect()
    }
}
