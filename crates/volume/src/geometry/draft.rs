//! Axes that are named, and whose coordinates may still have gaps.

use super::naming::name_axes;
use super::{Geometry, Spacing, StatedAxis, unit_name};
use crate::selection::Selection;
use segtools_base::{Result, ensure, error};
use segtools_grid::{Axis, AxisKind, units};

pub(super) struct DraftAxis {
    pub stated: StatedAxis,
    /// With its name and kind, but no coordinates yet.
    pub named: Axis,
}

pub(super) struct Draft {
    pub axes: Vec<DraftAxis>,
    /// Whether the geometry's list of spacings suits no set of the axes.
    pub has_unused_list: bool,
}

impl Draft {
    /// `stated` is the geometry's own axes, or those that the user has renamed.
    pub fn new(geometry: &Geometry, mut stated: Vec<StatedAxis>) -> Self {
        let listed = &geometry.listed;
        // A list for all the axes is taken before they are named, since a unit can tell an axis's kind.
        let is_for_all = listed.len() == stated.len();
        if is_for_all {
            stated.iter_mut().zip(listed).for_each(|(axis, spacing)| axis.spacing = spacing.clone());
        }
        let named = name_axes(&stated);
        let axes = stated.into_iter().zip(named).map(|(stated, named)| DraftAxis { stated, named }).collect();
        let mut draft = Self { axes, has_unused_list: false };
        let is_used = is_for_all
            || listed.is_empty()
            || draft.spread(listed, &[AxisKind::Space])
            || draft.spread(listed, &[AxisKind::Space, AxisKind::Time]);
        draft.has_unused_list = !is_used;
        for DraftAxis { stated: StatedAxis { spacing, .. }, named } in &mut draft.axes {
            if named.kind == AxisKind::Channel {
                *spacing = Spacing::default();
            } else if named.name == "z" && *spacing == Spacing::default() {
                *spacing = geometry.spare_z.clone();
            }
            spacing.unit = spacing.unit.as_deref().and_then(unit_name);
        }
        draft
    }

    /// Gives a list of spacings to the axes of some kinds, if they are as many. Returns whether they are.
    fn spread(&mut self, listed: &[Spacing], kinds: &[AxisKind]) -> bool {
        let axes = Vec::from_iter(self.axes.iter_mut().filter(|axis| kinds.contains(&axis.named.kind)));
        if axes.len() != listed.len() {
            return false;
        }
        axes.into_iter().zip(listed).for_each(|(axis, spacing)| axis.stated.spacing = spacing.clone());
        true
    }

    pub fn spatial(&self) -> impl Iterator<Item = &DraftAxis> {
        self.axes.iter().filter(|axis| axis.named.kind == AxisKind::Space)
    }

    /// Those of the spatial axes.
    pub fn spacings(&self) -> impl Iterator<Item = &Spacing> {
        self.spatial().map(|axis| &axis.stated.spacing)
    }

    /// The unit of measurements: that of the last spatial axis that has one.
    pub fn unit(&self) -> Option<&str> {
        self.spacings().filter_map(|spacing| spacing.unit.as_deref()).last()
    }

    /// The spatial ones of some lengths, which are given for all the axes or just for those.
    pub fn in_space(&self, lens: Vec<u64>) -> Option<Vec<u64>> {
        if lens.len() != self.axes.len() {
            return (lens.len() == self.spatial().count()).then_some(lens);
        }
        let spatial = self.axes.iter().zip(lens).filter(|(axis, _)| axis.named.kind == AxisKind::Space);
        Some(spatial.map(|(_, len)| len).collect())
    }

    /// Whether a spatial axis has a step, or an origin, that is no number.
    pub fn is_unreadable(&self, part: impl Fn(&Spacing) -> Option<f64>) -> bool {
        self.spacings().filter_map(part).any(|number| !number.is_finite())
    }

    /// The spatial axes as they are so far, but with other lengths.
    pub fn with_lengths(&self, lens: &[u64]) -> Vec<Axis> {
        self.spatial().zip(lens).map(|(axis, &len)| Axis { len, ..axis.completed() }).collect()
    }

    /// Applies `--voxel-size`, `--unit` and `--origin`. With `counts_voxels`, the coordinates so far are only indices.
    pub fn correct(&mut self, selection: &Selection, counts_voxels: bool) -> Result<()> {
        check_lists(selection, self.spatial().count())?;
        let common_unit = self.unit().map(str::to_owned);
        // One number for all the axes is one length, though their units may differ.
        let is_one_size = selection.voxel_size.as_ref().is_some_and(|sizes| sizes.len() == 1);
        let implied_unit = common_unit.as_deref().and_then(units::length_name).filter(|_| is_one_size);
        let given_unit = selection.unit.as_deref().map(parse_unit).transpose()?.or(implied_unit);
        let spatial = self.axes.iter_mut().filter(|axis| axis.named.kind == AxisKind::Space);
        for (number, axis) in spatial.enumerate() {
            let spacing = &mut axis.stated.spacing;
            if let Some(sizes) = &selection.voxel_size {
                spacing.resize(sizes[number % sizes.len()], counts_voxels);
                spacing.unit = spacing.unit.take().or(common_unit.clone());
                // With a new voxel size the unit describes that, and the origin stays where it was.
                if let Some((from, to)) = spacing.unit.as_deref().zip(given_unit) {
                    spacing.origin = spacing.origin.map(|at| units::convert(at, from, to, 1).unwrap_or(at));
                }
            }
            if let Some(unit) = given_unit {
                spacing.unit = Some(unit.to_owned());
            }
            if let Some(origin) = &selection.origin {
                spacing.origin = Some(origin[number]);
            }
        }
        Ok(())
    }

    pub fn into_axes(self) -> Vec<Axis> {
        self.axes.iter().map(DraftAxis::completed).collect()
    }
}

impl DraftAxis {
    /// With a step of 1 and an origin of 0 in its gaps.
    fn completed(&self) -> Axis {
        let known = |number: Option<f64>| number.filter(|number| number.is_finite());
        let spacing = &self.stated.spacing;
        Axis {
            scale: known(spacing.step).unwrap_or(1.0),
            origin: known(spacing.origin).unwrap_or(0.0),
            unit: spacing.unit.clone(),
            ..self.named.clone()
        }
    }
}

impl Spacing {
    /// Gives the voxels another size. A flip stays, and an origin that counts voxels goes along with them.
    fn resize(&mut self, size: f64, counts_voxels: bool) {
        let before = self.step.filter(|step| step.is_normal()).unwrap_or(1.0);
        self.step = Some(size.copysign(before));
        if counts_voxels {
            self.origin = self.origin.map(|index| index * size / before.abs());
        }
    }
}

fn check_lists(selection: &Selection, count: usize) -> Result<()> {
    if let Some(sizes) = &selection.voxel_size {
        ensure!(
            [1, count].contains(&sizes.len()) && sizes.iter().all(|size| size.is_finite() && *size > 0.0),
            Usage,
            "--voxel-size needs one positive number for each of the {count} spatial axes, or one for all"
        );
    }
    if let Some(origin) = &selection.origin {
        ensure!(
            origin.len() == count && origin.iter().all(|number| number.is_finite()),
            Usage,
            "--origin needs one number for each of the {count} spatial axes"
        );
    }
    Ok(())
}

fn parse_unit(spelling: &str) -> Result<&'static str> {
    let unit = units::length_name(spelling);
    unit.ok_or_else(|| error!(Usage, "--unit {spelling} is not a unit of length; use nm, um, mm or m"))
}
