//! Typed values for the options that otherwise take text.

use segtools_base::text;
use std::ops::{BitOr, Bound, RangeBounds};

/// Declares an enum whose variants stand for the words that an option takes.
macro_rules! choice {
    ($(#[$comment:meta])* $name:ident { $($(#[$about:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$comment])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $(#[doc = concat!("`", $word, "`.")] $(#[$about])* $variant,)+
        }

        impl From<$name> for String {
            fn from(choice: $name) -> Self {
                match choice {
                    $($name::$variant => $word.to_owned(),)+
                }
            }
        }
    };
}

choice! {
    /// How a second volume is laid over the input, for `align`.
    Align {
        Physical = "physical",
        Extent = "extent",
    }
}

choice! {
    /// What a field does to an image, for `op`.
    Arithmetic {
        Divide = "divide",
        Multiply = "multiply",
        Subtract = "subtract",
        Add = "add",
    }
}

choice! {
    /// An output's compression, for `codec`.
    Codec {
        Zstd = "zstd",
        Blosc = "blosc",
        Gzip = "gzip",
        None = "none",
    }
}

choice! {
    /// An output's type, for `dtype`.
    Dtype {
        Uint8 = "uint8",
        Uint16 = "uint16",
        Uint32 = "uint32",
        Uint64 = "uint64",
        Int8 = "int8",
        Int16 = "int16",
        Int32 = "int32",
        Int64 = "int64",
        Float32 = "float32",
    }
}

choice! {
    /// How a coarser level is made, for `method`.
    Method {
        Mode = "mode",
        Mean = "mean",
        Nearest = "nearest",
    }
}

choice! {
    /// Where a work folder is deleted, for `strategy`.
    Strategy {
        Auto = "auto",
        Local = "local",
        Distributed = "distributed",
    }
}

choice! {
    /// A group of a table's columns, for `properties`. Join several with `|`.
    Property {
        Voxels = "voxels",
        Volume = "volume",
        Bbox = "bbox",
        Centroid = "centroid",
        Shape = "shape",
        Surface = "surface",
        Intensity = "intensity",
        All = "all",
        Quantiles = "quantiles",
        Correlation = "correlation",
        Topology = "topology",
        Hull = "hull",
        Ellipse = "ellipse",
        Thickness = "thickness",
    }
}

/// Several groups of columns, such as `Property::Volume | Property::Centroid`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Properties(Vec<Property>);

impl BitOr for Property {
    type Output = Properties;

    fn bitor(self, other: Self) -> Properties {
        Properties(vec![self, other])
    }
}

impl BitOr<Property> for Properties {
    type Output = Self;

    fn bitor(mut self, other: Property) -> Self {
        self.0.push(other);
        self
    }
}

impl From<Properties> for String {
    fn from(properties: Properties) -> Self {
        text::join(properties.0.into_iter().map(String::from), ",")
    }
}

/// What two voxels must share at least to be connected, in 2D and 3D alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Neighbours {
    /// A face: 6 neighbours, or 4 in 2D.
    Faces,
    /// An edge: 18 neighbours, or 8 in 2D.
    Edges,
    /// A corner: 26 neighbours, or 8 in 2D.
    Corners,
}

/// A crop, for `roi`: a range of indices along each spatial axis.
///
/// ```
/// use segtools::{Label, Roi};
///
/// let label = Label::new().roi(Roi::new().axis(0..100).axis(..).axis(500..));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roi(Vec<String>);

impl Roi {
    /// A crop that has no axis yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the range along the next spatial axis.
    #[must_use]
    pub fn axis(mut self, range: impl RangeBounds<u64>) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1).to_string(),
            Bound::Excluded(end) => end.to_string(),
            Bound::Unbounded => String::new(),
        };
        self.0.push(format!("{start}:{end}"));
        self
    }
}

impl From<Roi> for String {
    fn from(roi: Roi) -> Self {
        roi.0.join(",")
    }
}
