//! Every column: its name, its group, and how it follows from an object's sums. `docs/measurements.md` defines them.

use super::group::Group;
use super::{Attached, Channels, ObjectKey, Request};
use crate::column::{Cell, Kind};
use crate::condition::Heading;
use segtools_grid::{DataType, Space};
use segtools_kernels::foreground::bits_of;
use segtools_kernels::measure::Totals;
use segtools_kernels::measure::shape::Principal;
use segtools_kernels::measure::surface::Weights;
use std::f64::consts::PI;
use std::sync::{Arc, LazyLock};

/// What columns are computed from.
#[derive(Default)]
pub(super) struct Object {
    pub key: ObjectKey,
    pub totals: Totals,
    pub principal: Principal,
    pub attached: Attached,
}

/// Gives the bits of an object's value.
pub(super) trait Formula: Send + Sync {
    fn of(&self, object: &Object) -> u64;

    /// Appends those of several. One call for all of them lets the CPU work on several at once.
    fn append(&self, objects: &[Object], bits: &mut Vec<u64>) {
        bits.extend(objects.iter().map(|object| self.of(object)));
    }
}

impl<F: Fn(&Object) -> u64 + Send + Sync> Formula for F {
    #[inline]
    fn of(&self, object: &Object) -> u64 {
        self(object)
    }
}

pub(super) struct Definition {
    pub heading: Heading,
    pub group: Group,
    pub formula: Box<dyn Formula>,
}

impl Definition {
    pub fn cell(&self, object: &Object) -> Cell<'static> {
        self.heading.kind.cell(self.formula.of(object))
    }
}

/// Every column that a volume's table can have, in order.
pub(super) fn all(Request { space, ids, channels, relatives, extras, .. }: Request) -> Vec<Definition> {
    let mut catalogue = Catalogue { space, group: Group::Identity, columns: Vec::new() };
    catalogue.add_identity(ids);
    catalogue.add_sizes();
    catalogue.add_bbox();
    catalogue.add_centroid();
    catalogue.add_shape();
    catalogue.add_surface();
    if let Some(channels) = channels {
        for channel in 0..channels.suffixes.len() {
            catalogue.add_intensity(channels, channel);
        }
    }
    for (place, relative) in relatives.iter().enumerate() {
        catalogue.add_relative(relative, place);
    }
    catalogue.add_extras(extras);
    catalogue.columns
}

pub(super) struct Catalogue<'a> {
    space: &'a Space,
    /// The group that new columns join.
    pub group: Group,
    columns: Vec<Definition>,
}

impl Catalogue<'_> {
    pub fn exact(
        &mut self,
        name: impl Into<String>,
        kind: Kind,
        formula: impl Fn(&Object) -> u64 + Send + Sync + 'static,
    ) {
        let heading = Heading::exact(name, kind);
        self.columns.push(Definition { heading, group: self.group, formula: Box::new(formula) });
    }

    /// `power` is the power of length in the column's unit.
    pub fn float(
        &mut self,
        name: impl Into<String>,
        power: i32,
        formula: impl Fn(&Object) -> f64 + Send + Sync + 'static,
    ) {
        let heading = Heading::float(name, power);
        let formula = Box::new(move |object: &Object| formula(object).to_bits());
        self.columns.push(Definition { heading, group: self.group, formula });
    }

    pub fn rank(&self) -> i32 {
        self.space.ndim() as i32
    }

    fn by_rank(&self, solid: &'static str, flat: &'static str) -> &'static str {
        if self.rank() == 3 { solid } else { flat }
    }

    /// The formula of the physical volume, or in 2D of the area.
    pub fn volume(&self) -> impl Fn(&Object) -> f64 + Copy + use<> {
        let voxel: f64 = self.space.voxel_size().iter().product();
        move |object| object.totals.voxels as f64 * voxel
    }

    /// Turns an index along an axis into a coordinate.
    fn coordinate(&self, axis: usize) -> impl Fn(f64) -> f64 + use<> {
        let origin = self.space.origin()[axis];
        let step = self.space.steps()[axis];
        move |index| origin + index * step
    }

    fn add_identity(&mut self, ids: DataType) {
        self.group = Group::Identity;
        self.exact("label", Kind::of_integers(ids), move |object| ids.integer(bits_of(ids, object.key.key)) as u64);
        for (slot, name) in ["t", "c"].into_iter().enumerate() {
            if self.space.frames()[slot] > 1 {
                self.exact(name, Kind::Int, move |object| object.key.frame[slot]);
            }
        }
    }

    fn add_sizes(&mut self) {
        self.group = Group::Voxels;
        self.exact("voxels", Kind::Int, |object| object.totals.voxels);
        self.group = Group::Volume;
        self.float(self.by_rank("volume", "area"), self.rank(), self.volume());
    }

    fn add_bbox(&mut self) {
        self.group = Group::Bbox;
        for (place, axis) in self.space.spatial() {
            self.exact(format!("bbox_min_{}", axis.name), Kind::Int, move |object| object.totals.min[place]);
        }
        for (place, axis) in self.space.spatial() {
            self.exact(format!("bbox_max_{}", axis.name), Kind::Int, move |object| object.totals.max[place]);
        }
        let shape = self.space.shape();
        self.exact("touches_border", Kind::Bool, move |Object { totals, .. }| {
            (0..3).any(|axis| shape[axis] > 1 && (totals.min[axis] == 0 || totals.max[axis] == shape[axis])).into()
        });
    }

    fn add_centroid(&mut self) {
        self.group = Group::Centroid;
        for (place, axis) in self.space.spatial() {
            let coordinate = self.coordinate(place);
            self.float(format!("centroid_{}", axis.name), 1, move |object| coordinate(object.totals.mean(place)));
        }
    }

    fn add_shape(&mut self) {
        self.group = Group::Shape;
        let rank = self.rank();
        let volume = self.volume();
        let lengths: &[&str] = if rank == 3 { &["major", "middle", "minor"] } else { &["major", "minor"] };
        for (place, name) in lengths.iter().enumerate() {
            // An ellipsoid's axis is the root of 20 variances, and an ellipse's that of 16.
            self.float(format!("axis_{name}_length"), 1, move |object| {
                (4.0 * f64::from(rank + 2) * object.principal.variances[place]).sqrt()
            });
        }
        self.float("equivalent_diameter", 1, move |object| match rank {
            3 => libm::cbrt(6.0 * volume(object) / PI),
            _ => (4.0 * volume(object) / PI).sqrt(),
        });
        self.float("extent", 0, |Object { totals, .. }| {
            totals.voxels as f64 / (0..3).map(|axis| (totals.max[axis] - totals.min[axis]) as f64).product::<f64>()
        });
        self.float("radius_of_gyration", 1, |object| object.principal.variances.iter().sum::<f64>().sqrt());
        for (place, axis) in self.space.spatial() {
            self.float(format!("axis_major_{}", axis.name), 0, move |object| object.principal.major[place]);
        }
    }

    fn add_surface(&mut self) {
        self.group = Group::Surface;
        let rank = self.rank();
        let ndim = self.space.ndim();
        let size = self.space.voxel_size();
        let volume = self.volume();
        let faces = Weights::faces(size, ndim);
        // These weights take a while to compute, and most tables do without them.
        let crofton = Arc::new(LazyLock::new(move || Weights::crofton(size, ndim)));
        let smooth = move |object: &Object| crofton.of(&object.totals);
        self.float(self.by_rank("surface_area_faces", "perimeter_edges"), rank - 1, move |object| {
            faces.of(&object.totals)
        });
        self.float(self.by_rank("surface_area", "perimeter"), rank - 1, smooth.clone());
        self.float(self.by_rank("sphericity", "circularity"), 0, move |object| match rank {
            3 => libm::cbrt(36.0 * PI * volume(object).powi(2)) / smooth(object),
            _ => 4.0 * PI * volume(object) / smooth(object).powi(2),
        });
    }

    fn add_intensity(&mut self, channels: &Channels, channel: usize) {
        self.group = Group::Intensity;
        let dtype = channels.dtype;
        let suffix = &channels.suffixes[channel];
        for (end, name) in ["min", "max"].into_iter().enumerate() {
            let name = format!("intensity_{name}{suffix}");
            let bits = move |object: &Object| object.totals.intensities[channel].range(dtype).map(|range| range[end]);
            if channels.cover_all && !dtype.is_float() {
                self.exact(name, Kind::of_integers(dtype), move |object| {
                    dtype.integer(bits(object).unwrap_or(0)) as u64
                });
            } else {
                self.float(name, 0, move |object| bits(object).map_or(f64::NAN, |bits| dtype.float(bits)));
            }
        }
        self.float(format!("intensity_mean{suffix}"), 0, move |object| object.totals.intensities[channel].mean());
        self.float(format!("intensity_std{suffix}"), 0, move |object| object.totals.intensities[channel].deviation());

        let name = format!("intensity_sum{suffix}");
        let sum = move |object: &Object| object.totals.intensities[channel].sum();
        let largest_sum = (u128::from(dtype.max_id()) + 1) * u128::from(self.space.shape().iter().product::<u64>());
        if !dtype.is_float() && largest_sum < 1 << 63 {
            self.exact(name, Kind::Int, move |object| (sum(object).0 as i128 + sum(object).1 as i128) as u64);
        } else {
            self.float(name, 0, move |object| sum(object).value());
        }

        for (place, axis) in self.space.spatial() {
            let coordinate = self.coordinate(place);
            self.float(format!("centroid_weighted_{}{suffix}", axis.name), 1, move |object| {
                coordinate(object.totals.intensities[channel].weighted_mean(place))
            });
        }
    }
}
