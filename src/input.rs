//! What a command reads: a path, a URL or an array in memory.

use ndarray::{ArrayBase, Data, Dimension};
use segtools_base::{Result, error};
use segtools_grid::DataType;
use segtools_volume::image::Image;
use segtools_volume::store::{Access, Node};
use segtools_volume::{Selection, Volume};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::path::{Path, PathBuf};

mod sealed {
    pub trait Sealed: bytemuck::NoUninit + Default + Send + Sync {
        const DTYPE: segtools_grid::DataType;
    }
}

/// A type that arrays in memory may hold: `bool`, an integer of up to 64 bits, or a float.
pub trait Element: sealed::Sealed {}

macro_rules! elements {
    ($($type:ty: $dtype:ident),+) => {$(
        impl sealed::Sealed for $type {
            const DTYPE: DataType = DataType::$dtype;
        }
        impl Element for $type {}
    )+};
}

elements!(bool: Bool, u8: Uint8, u16: Uint16, u32: Uint32, u64: Uint64, i8: Int8, i16: Int16, i32: Int32, i64: Int64);
elements!(segtools_grid::f16: Float16, f32: Float32, f64: Float64);

pub(crate) fn dtype_of<T: Element>() -> DataType {
    T::DTYPE
}

/// A volume to read. It is made from a path, a URL, or an [`ndarray`] array or a reference to one.
///
/// An array's axes follow from its rank (`yx`, `zyx`, `czyx`, `tczyx`) unless the `axes` option names them. One that
/// is not in standard layout is copied.
#[derive(Clone, Debug)]
pub struct Input<'a>(pub(crate) Place<'a>);

#[derive(Clone, Debug)]
pub(crate) enum Place<'a> {
    Path(PathBuf),
    Memory { bytes: Cow<'a, [u8]>, dtype: DataType, shape: Vec<u64> },
}

macro_rules! inputs_from_paths {
    ($($type:ty),+) => {$(
        impl From<$type> for Input<'_> {
            fn from(path: $type) -> Self {
                Self(Place::Path(path.into()))
            }
        }
    )+};
}

inputs_from_paths!(&str, String, &String, &Path, PathBuf, &PathBuf);

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for Input<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        let bytes = match array.as_slice() {
            Some(voxels) => Cow::Borrowed(bytemuck::cast_slice(voxels)),
            None => array.iter().flat_map(|voxel| bytemuck::bytes_of(voxel).iter().copied()).collect(),
        };
        Self(Place::Memory { bytes, dtype: T::DTYPE, shape: array.shape().iter().map(|&len| len as u64).collect() })
    }
}

impl<T: Element, D: Dimension> From<ndarray::Array<T, D>> for Input<'_> {
    fn from(array: ndarray::Array<T, D>) -> Self {
        Input::from(&array).into_owned()
    }
}

impl Input<'_> {
    /// The same input, with a copy of any array that it borrows.
    pub(crate) fn into_owned(self) -> Input<'static> {
        Input(match self.0 {
            Place::Memory { bytes, dtype, shape } => Place::Memory { bytes: bytes.into_owned().into(), dtype, shape },
            Place::Path(path) => Place::Path(path),
        })
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Place::Path(path) = &self.0 { Some(path) } else { None }
    }

    /// Opens a part of the input. Also returns what another process needs to open the same.
    pub(crate) fn open(&self, selection: &Selection, access: &Access) -> Result<(Volume<'_>, Source)> {
        let mut source = Source { path: None, selection: selection.clone(), access: access.clone() };
        let volume = match &self.0 {
            Place::Memory { bytes, dtype, shape } => Volume::in_memory(bytes, *dtype, shape, selection)?,
            Place::Path(path) => {
                let node = Node::at(path, access)?;
                source.path = Some(node.to_string());
                Volume::new(Image::open(&node, selection.level)?, selection)?
            }
        };
        Ok((volume, source))
    }
}

/// An input is stored as its absolute path. One in memory cannot be read back.
impl Serialize for Input<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Some(path) = self.path() else { return serializer.serialize_bool(false) };
        let absolute = std::path::absolute(path).ok().filter(|_| !path.to_string_lossy().contains("://"));
        absolute.as_deref().unwrap_or(path).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Input<'_> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        PathBuf::deserialize(deserializer).map(Self::from)
    }
}

/// A selected part of a stored volume, as plans record it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    /// An absolute path or a URL; `None` for an array in memory.
    pub path: Option<String>,
    pub selection: Selection,
    pub access: Access,
}

impl Source {
    pub fn open(&self) -> Result<Volume<'static>> {
        let path = self
            .path
            .as_ref()
            .ok_or_else(|| error!(Usage, "workers cannot read an array in memory; save it as Zarr"))?;
        Volume::new(Image::open(&Node::at(path.as_ref(), &self.access)?, self.selection.level)?, &self.selection)
    }
}
