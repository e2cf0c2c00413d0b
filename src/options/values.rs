//! The types of options' values. Each tells the builder and the Python package what the option takes.

use crate::input::Arrays;
use segtools_system::paths::Url;
use serde::{Deserialize, Serialize, Serializer};
use std::ffi::OsString;
use std::path::{Path, PathBuf, is_separator};
use std::str::FromStr;

/// An option's value: a number, or text as the command line takes it, such as `"1e7nm3"` or `"8G"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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

/// One value for each spatial axis.
impl<T: Into<Setting>, const N: usize> From<[T; N]> for Setting {
    fn from(values: [T; N]) -> Self {
        Self(values.map(|value| value.into().0).join(","))
    }
}

/// A second volume: a path, a URL, or the stand-in for one of the [`Arrays`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VolumePath(#[serde(serialize_with = "absolute")] pub PathBuf);

/// A list of ids, or a table with a `label` column. Where there is no such file, the name itself may list ids.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct IdFile(pub PathBuf);

impl IdFile {
    /// The ids in a name such as `3,7`.
    pub fn inline(&self) -> Option<Vec<i128>> {
        let ids = self.0.to_str()?.split(',').map(|id| id.trim().parse().ok()).collect::<Option<_>>()?;
        // A folder of that name, such as an image's level, holds no ids.
        (!self.0.exists() || self.0.is_dir()).then_some(ids)
    }
}

impl Serialize for IdFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.inline().is_some() { self.0.serialize(serializer) } else { absolute(&self.0, serializer) }
    }
}

/// Ids from a Rust caller.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GivenIds(#[serde(with = "ids_as_text")] pub Vec<i128>);

impl GivenIds {
    pub fn of(ids: impl IntoIterator<Item = impl Into<i128>>) -> Self {
        Self(ids.into_iter().map(Into::into).collect())
    }
}

/// A table: a file, or the stand-in for one among the [`Arrays`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TablePath(#[serde(serialize_with = "absolute")] pub PathBuf);

/// A second volume, and the name that its columns get.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NamedVolume {
    pub name: String,
    pub volume: VolumePath,
}

impl FromStr for NamedVolume {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // What has a slash before its first = is a path or URL that holds one.
        let parts = text.split_once('=').filter(|(name, path)| !name.contains(is_separator) && !path.is_empty());
        let (name, path) = parts.ok_or("it needs a name for its columns first, as in cell=cells.zarr")?;
        Ok(Self { name: name.to_owned(), volume: VolumePath(path.into()) })
    }
}

impl From<OsString> for TablePath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<PathBuf> for VolumePath {
    fn from(path: PathBuf) -> Self {
        Self(path)
    }
}

impl From<OsString> for VolumePath {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

impl From<OsString> for IdFile {
    fn from(path: OsString) -> Self {
        Self(path.into())
    }
}

/// Workers and later runs may start in other folders.
fn absolute<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    let is_local = Url::parse(path).is_none() && Arrays::number(path).is_none();
    let absolute = std::path::absolute(path).ok().filter(|_| is_local);
    absolute.as_deref().unwrap_or(path).to_string_lossy().serialize(serializer)
}

pub(crate) fn absolute_if_given<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    match path {
        Some(path) => absolute(path, serializer),
        None => serializer.serialize_none(),
    }
}

/// JSON has no 128-bit integers.
pub(crate) mod ids_as_text {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(ids: &[i128], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(ids.iter().map(i128::to_string))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<i128>, D::Error> {
        let texts = Vec::<String>::deserialize(deserializer)?;
        texts.iter().map(|id| id.parse().map_err(serde::de::Error::custom)).collect()
    }
}
