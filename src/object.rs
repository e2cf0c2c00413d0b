//! One object in memory, and the caller's functions of it.

use crate::measurements::Column;
use ndarray::{ArrayD, Axis, IxDyn};
use segtools_base::Result;
use segtools_grid::{DataType, Scalar, with_scalar};
use std::ops::Range;

/// An object's box, as scikit-image's `regionprops` gives it. See [`Objects`](crate::Objects).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The id in the label volume.
    pub label: i128,
    /// The time point.
    pub t: u64,
    /// The channel.
    pub c: u64,
    /// The box, with any margin, as indices along each spatial axis.
    pub slice: Vec<Range<u64>>,
    /// Which voxels of the box are the object's.
    pub image: ArrayD<bool>,
    /// The voxel's size along each spatial axis.
    pub voxel_size: Vec<f64>,
    /// Where the centre of the box's first voxel lies.
    pub origin: Vec<f64>,
    /// The unit of those two.
    pub unit: Option<String>,
    #[doc(hidden)]
    pub stored_intensity: Option<StoredIntensity>,
}

/// The intensity image over a box, in its own type: one channel after another.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct StoredIntensity {
    pub bytes: Vec<u8>,
    pub dtype: DataType,
    pub channels: usize,
}

impl Object {
    /// The intensity image over the box, and 0 outside the object. Several channels lie along a last axis.
    pub fn image_intensity(&self) -> Option<ArrayD<f64>> {
        let mut values = self.box_intensity()?;
        let channels = values.len() / self.image.len();
        let is_inside = self.image.iter().flat_map(|&is_inside| std::iter::repeat_n(is_inside, channels));
        values.iter_mut().zip(is_inside).filter(|(_, is_inside)| !is_inside).for_each(|(value, _)| *value = 0.0);
        Some(values)
    }

    /// The same with the values around the object too. It is 0 where the image does not reach.
    pub fn box_intensity(&self) -> Option<ArrayD<f64>> {
        let StoredIntensity { bytes, dtype, channels } = self.stored_intensity.as_ref()?;
        let values = with_scalar!(*dtype, T => T::all(bytes).map(Scalar::to_f64).collect());
        let shape = [&[*channels], self.image.shape()].concat();
        let by_channel = ArrayD::from_shape_vec(IxDyn(&shape), values).ok()?;
        if *channels == 1 {
            return Some(by_channel.remove_axis(Axis(0)));
        }
        Some(by_channel.permuted_axes(Vec::from_iter((1..shape.len()).chain([0]))))
    }
}

/// Columns that the caller computes from each whole object.
pub trait ExtraProperties: Send + Sync {
    /// An object's value in each column.
    ///
    /// # Errors
    /// If the caller's function fails.
    fn values(&self, object: &Object) -> Result<Vec<f64>>;

    /// The columns, which may depend on the values so far.
    ///
    /// # Errors
    /// If the caller's function fails.
    fn columns(&self) -> Result<Vec<Column>>;
}

impl std::fmt::Debug for dyn ExtraProperties {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("ExtraProperties")
    }
}
