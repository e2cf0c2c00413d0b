//! Every column: its name, its group, and how it follows from an object's sums. `docs/measurements.md` defines them.

use super::Kind;
use crate::pipeline::measure::reduce::ObjectKey;
use segtools_base::{Result, error};
use segtools_grid::{DataType, Space};
use segtools_kernels::foreground::bits_of;
use segtools_kernels::measure::Totals;
use segtools_kernels::measure::shape::Principal;
use segtools_kernels::measure::surface::Weights;
use std::f64::consts::PI;
use std::sync::{Arc, LazyLock};

/// What `--properties` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Group {
    /// The columns that say which object a row is.
    Identity,
    Voxels,
    Volume,
    Bbox,
    Centroid,
    Shape,
    Surface,
    Intensity,
}

impl Group {
    pub const NAMED: [(&str, Self); 7] = [
        ("voxels", Self::Voxels),
        ("volume", Self::Volume),
        ("bbox", Self::Bbox),
        ("centroid", Self::Centroid),
        ("shape", Self::Shape),
        ("surface", Self::Surface),
        ("intensity", Self::Intensity),
    ];

    pub fn parse(name: &str) -> Result<Self> {
        let known = Self::NAMED.iter().find(|known| known.0 == name.trim().replace("area", "volume"));
        known.map(|known| known.1).ok_or_else(|| {
            error!(
                Usage,
                "there is no property '{name}'; --properties takes {} or all",
                Self::NAMED.map(|known| known.0).join(", ")
            )
        })
    }
}

/// What columns are computed from.
pub(crate) struct Object<'a> {
    pub key: ObjectKey,
    pub totals: &'a Totals,
    pub principal: Principal,
}

type Formula = Box<dyn Fn(&Object) -> u64 + Send + Sync>;

pub(crate) struct Definition {
    pub name: String,
    pub group: Group,
    pub kind: Kind,
    /// The power of length in its unit.
    pub power: i32,
    /// Gives the value's bits.
    pub formula: Formula,
}

/// The measured channels of an intensity image.
pub(crate) struct Channels {
    pub dtype: DataType,
    /// What each adds to its columns' names.
    pub suffixes: Vec<String>,
    /// Whether every voxel has a value, so that no column needs NaN.
    pub cover_all: bool,
}

struct Catalogue {
    columns: Vec<Definition>,
    group: Group,
}

impl Catalogue {
    fn exact(&mut self, name: impl Into<String>, kind: Kind, formula: impl Fn(&Object) -> u64 + Send + Sync + 'static) {
        self.columns.push(Definition {
            name: name.into(),
            group: self.group,
            kind,
            power: 0,
            formula: Box::new(formula),
        });
    }

    fn float(&mut self, name: impl Into<String>, power: i32, formula: impl Fn(&Object) -> f64 + Send + Sync + 'static) {
        let formula = Box::new(move |object: &Object| formula(object).to_bits());
        self.columns.push(Definition { name: name.into(), group: self.group, kind: Kind::Float, power, formula });
    }
}

fn integer_kind(dtype: DataType) -> Kind {
    if dtype == DataType::Uint64 { Kind::UInt } else { Kind::Int }
}

/// Every column that a volume's table can have, in order.
pub(crate) fn all(space: &Space, ids: DataType, channels: Option<&Channels>) -> Vec<Definition> {
    let (size, origin, shape, ndim) = (space.voxel_size(), space.origin(), space.shape(), space.ndim());
    let axes: Vec<(usize, &str)> = space.spatial().map(|(axis, described)| (axis, described.name.as_str())).collect();
    let (rank, voxel) = (ndim as i32, size.iter().product::<f64>());
    let volume = move |object: &Object| object.totals.voxels as f64 * voxel;
    let by_rank = |solid: &'static str, flat: &'static str| if ndim == 3 { solid } else { flat };

    let mut table = Catalogue { columns: Vec::new(), group: Group::Identity };
    table.exact("label", integer_kind(ids), move |object| ids.integer(bits_of(ids, object.key.1)) as u64);
    for (slot, name) in [(0, "t"), (1, "c")].into_iter().filter(|&(slot, _)| space.frames()[slot] > 1) {
        table.exact(name, Kind::Int, move |object| object.key.0[slot]);
    }

    table.group = Group::Voxels;
    table.exact("voxels", Kind::Int, |object| object.totals.voxels);
    table.group = Group::Volume;
    table.float(by_rank("volume", "area"), rank, volume);

    table.group = Group::Bbox;
    axes.iter().for_each(|&(axis, name)| {
        table.exact(format!("bbox_min_{name}"), Kind::Int, move |object| object.totals.min[axis])
    });
    axes.iter().for_each(|&(axis, name)| {
        table.exact(format!("bbox_max_{name}"), Kind::Int, move |object| object.totals.max[axis])
    });
    table.exact("touches_border", Kind::Bool, move |Object { totals, .. }| {
        (0..3).any(|axis| shape[axis] > 1 && (totals.min[axis] == 0 || totals.max[axis] == shape[axis])).into()
    });

    table.group = Group::Centroid;
    for &(axis, name) in &axes {
        table.float(format!("centroid_{name}"), 1, move |object| origin[axis] + object.totals.mean(axis) * size[axis]);
    }

    // An ellipsoid's axis is the root of 20 variances, and an ellipse's that of 16.
    table.group = Group::Shape;
    let lengths: &[&str] = if ndim == 3 { &["major", "middle", "minor"] } else { &["major", "minor"] };
    for (place, name) in lengths.iter().enumerate() {
        table.float(format!("axis_{name}_length"), 1, move |object| {
            (4.0 * f64::from(rank + 2) * object.principal.variances[place]).sqrt()
        });
    }
    table.float("equivalent_diameter", 1, move |object| match rank {
        3 => (6.0 * volume(object) / PI).cbrt(),
        _ => (4.0 * volume(object) / PI).sqrt(),
    });
    table.float("extent", 0, |Object { totals, .. }| {
        totals.voxels as f64 / (0..3).map(|axis| (totals.max[axis] - totals.min[axis]) as f64).product::<f64>()
    });
    table.float("radius_of_gyration", 1, |object| object.principal.variances.iter().sum::<f64>().sqrt());
    axes.iter().for_each(|&(axis, name)| {
        table.float(format!("axis_major_{name}"), 0, move |object| object.principal.major[axis])
    });

    table.group = Group::Surface;
    let (faces, crofton) = (Weights::faces(size, ndim), Arc::new(LazyLock::new(move || Weights::crofton(size, ndim))));
    let smooth = move |object: &Object| crofton.of(object.totals);
    table.float(by_rank("surface_area_faces", "perimeter_edges"), rank - 1, move |object| faces.of(object.totals));
    table.float(by_rank("surface_area", "perimeter"), rank - 1, smooth.clone());
    table.float(by_rank("sphericity", "circularity"), 0, move |object| match rank {
        3 => (36.0 * PI * volume(object).powi(2)).cbrt() / smooth(object),
        _ => 4.0 * PI * volume(object) / smooth(object).powi(2),
    });

    table.group = Group::Intensity;
    let Some(&Channels { dtype, ref suffixes, cover_all }) = channels else { return table.columns };
    for (channel, suffix) in suffixes.iter().enumerate() {
        for (end, name) in ["min", "max"].into_iter().enumerate() {
            let bits = move |object: &Object| object.totals.intensities[channel].range(dtype).map(|range| range[end]);
            let name = format!("intensity_{name}{suffix}");
            match cover_all && !dtype.is_float() {
                true => table
                    .exact(name, integer_kind(dtype), move |object| dtype.integer(bits(object).unwrap_or(0)) as u64),
                false => table.float(name, 0, move |object| bits(object).map_or(f64::NAN, |bits| dtype.float(bits))),
            }
        }
        table.float(format!("intensity_mean{suffix}"), 0, move |object| object.totals.intensities[channel].mean());
        table.float(format!("intensity_std{suffix}"), 0, move |object| object.totals.intensities[channel].deviation());
        let (name, sum) =
            (format!("intensity_sum{suffix}"), move |object: &Object| object.totals.intensities[channel].sum());
        let largest_sum = (u128::from(dtype.max_id()) + 1) * u128::from(shape.iter().product::<u64>());
        match !dtype.is_float() && largest_sum < 1 << 63 {
            true => table.exact(name, Kind::Int, move |object| (sum(object).0 as i128 + sum(object).1 as i128) as u64),
            false => table.float(name, 0, move |object| sum(object).value()),
        }
        for &(axis, name) in &axes {
            table.float(format!("centroid_weighted_{name}{suffix}"), 1, move |object| {
                origin[axis] + object.totals.intensities[channel].weighted_mean(axis) * size[axis]
            });
        }
    }
    table.columns
}
