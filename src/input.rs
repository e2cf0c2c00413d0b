//! What a command reads: a path, a URL or an array in memory.

use ndarray::{ArrayBase, Data, Dimension};
use segtools_base::{Result, bail};
use segtools_grid::DataType;
use segtools_table::read::MemoryColumn;
use segtools_volume::array::LentArray;
use segtools_volume::geometry::Geometry;
use segtools_volume::store::{Access, Node};
use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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
    Memory {
        bytes: Cow<'a, [u8]>,
        dtype: DataType,
        geometry: Box<Geometry>,
    },
    /// An array that another language reads for us.
    LentArray {
        array: Arc<LentArray>,
        geometry: Box<Geometry>,
    },
    /// An array or an image in a store that another language reads for us.
    LentNode(Node),
    /// Columns of one length. Only an option that takes a table is given this.
    Table(Vec<MemoryColumn<'a>>),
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
        let shape = Vec::from_iter(array.shape().iter().map(|&len| len as u64));
        Self(Place::Memory { bytes, dtype: T::DTYPE, geometry: Geometry::unstated(&shape).into() })
    }
}

impl<T: Element, D: Dimension> From<ndarray::Array<T, D>> for Input<'_> {
    fn from(array: ndarray::Array<T, D>) -> Self {
        Input::from(&array).into_owned()
    }
}

impl Input<'_> {
    /// A table of two columns.
    pub(crate) fn of_pairs<A: Element, B: Element>(names: [&str; 2], pairs: impl IntoIterator<Item = (A, B)>) -> Self {
        fn column<T: Element>(name: &str, values: &[T]) -> MemoryColumn<'static> {
            MemoryColumn { name: name.to_owned(), dtype: T::DTYPE, bytes: bytemuck::cast_slice(values).to_vec().into() }
        }
        let (first, second): (Vec<A>, Vec<B>) = pairs.into_iter().unzip();
        Self(Place::Table(vec![column(names[0], &first), column(names[1], &second)]))
    }

    /// The same input, with a copy of any array that it borrows.
    pub(crate) fn into_owned(self) -> Input<'static> {
        Input(match self.0 {
            Place::Memory { bytes, dtype, geometry } => {
                Place::Memory { bytes: bytes.into_owned().into(), dtype, geometry }
            }
            Place::Table(columns) => {
                let owned = |column: MemoryColumn| MemoryColumn { bytes: column.bytes.into_owned().into(), ..column };
                Place::Table(columns.into_iter().map(owned).collect())
            }
            Place::Path(path) => Place::Path(path),
            Place::LentArray { array, geometry } => Place::LentArray { array, geometry },
            Place::LentNode(node) => Place::LentNode(node),
        })
    }

    fn borrowed(&self) -> Input<'_> {
        Input(match &self.0 {
            Place::Memory { bytes, dtype, geometry } => {
                Place::Memory { bytes: Cow::Borrowed(bytes), dtype: *dtype, geometry: geometry.clone() }
            }
            Place::Table(columns) => Place::Table(columns.iter().map(MemoryColumn::borrowed).collect()),
            Place::Path(_) | Place::LentArray { .. } | Place::LentNode(_) => self.0.clone(),
        })
    }
}

/// The arrays in memory that a command's options name. The path `memory:N` stands for the Nth.
#[derive(Clone, Debug, Default)]
pub(crate) struct Arrays<'a>(pub Vec<Input<'a>>);

/// For a call whose inputs are all stored.
pub(crate) static NO_ARRAYS: Arrays = Arrays(Vec::new());

impl<'a> Arrays<'a> {
    const PREFIX: &'static str = "memory:";

    /// The path that stands for an input.
    pub fn keep<P: From<PathBuf>>(&mut self, input: Input<'a>) -> P {
        if let Place::Path(path) = input.0 {
            return path.into();
        }
        self.0.push(input);
        PathBuf::from(format!("{}{}", Self::PREFIX, self.0.len() - 1)).into()
    }

    /// The array that a path stands for, if any.
    pub fn find(&self, path: &Path) -> Option<&Input<'a>> {
        self.0.get(Self::number(path)?)
    }

    /// The place in a store that a path names, or stands for.
    pub fn node(&self, path: &Path, access: &Access) -> Result<Node> {
        match self.find(path) {
            None => Node::at(path, access),
            Some(Input(Place::LentNode(node))) => Ok(node.clone()),
            Some(_) => bail!(Usage, "this needs a stored array or image, not one in memory; pass its path"),
        }
    }

    /// The table that a path stands for, if any.
    pub fn find_table(&self, path: &Path) -> Option<&[MemoryColumn<'a>]> {
        if let Input(Place::Table(columns)) = self.find(path)? { Some(columns) } else { None }
    }

    pub fn number(path: &Path) -> Option<usize> {
        path.to_str()?.strip_prefix(Self::PREFIX)?.parse().ok()
    }

    /// A copy of the arrays.
    pub fn owned(&self) -> Arrays<'static> {
        Arrays(self.0.iter().map(|input| input.borrowed().into_owned()).collect())
    }

    /// The same arrays, without a copy of those that these own.
    pub fn borrowed(&self) -> Arrays<'_> {
        Arrays(self.0.iter().map(Input::borrowed).collect())
    }
}
