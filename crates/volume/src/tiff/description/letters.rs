//! From the letters by which TIFF writers name axes to time, channel and z.

use super::{Stack, Subject};
use crate::tiff::axis::{Dimension, StackAxis};
use segtools_base::{Result, error};

/// The letter of an axis that has no name.
pub(super) const UNNAMED: char = 'Q';
/// The letter of a plain sequence of pages, which says no more.
const SEQUENCE: char = 'I';
/// The letter of a pixel's colours.
const SAMPLES: char = 'S';

/// An axis that pages run over, under tifffile's capital letter for it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct LetteredAxis {
    pub letter: char,
    pub len: u64,
}

impl LetteredAxis {
    fn own_dimension(self) -> Option<Dimension> {
        Dimension::from_letter(self.letter.to_ascii_lowercase())
    }

    fn is_unnamed(self) -> bool {
        matches!(self.letter, UNNAMED | SEQUENCE)
    }
}

/// The stack along some axes. `of_samples` is what a pixel's samples run over, if it has several.
pub(super) fn stack(axes: &[LetteredAxis], of_samples: Option<Dimension>, subject: &Subject) -> Result<Stack> {
    let free = Vec::from_iter(Dimension::STACKED.into_iter().filter(|&dimension| Some(dimension) != of_samples));
    let mut axes = axes.to_vec();
    // Among axes without names, one of length 1 still shows where the others are in `tczyx`.
    if axes.len() > free.len() || !axes.iter().all(|axis| axis.is_unnamed()) {
        axes.retain(|axis| axis.len > 1);
    }
    let unnamed = Vec::from_iter(axes.iter().map(|&axis| LetteredAxis { letter: UNNAMED, ..axis }));
    if subject.are_axes_given {
        if let Some(dimensions) = assign(&axes, &free).or_else(|| assign(&unnamed, &free)) {
            return Ok(along(&axes, &dimensions));
        }
    } else if let Some(dimensions) = assign(&axes, &free) {
        let is_guessed = axes.iter().any(|axis| axis.is_unnamed() && axis.len > 1);
        let warnings = renamings(&axes, &dimensions, subject);
        return Ok(Stack { has_guessed_axes: is_guessed, warnings, ..along(&axes, &dimensions) });
    }
    let letters = String::from_iter(axes.iter().map(|axis| axis.letter));
    let samples = if of_samples.is_some() { ", and several samples in a pixel" } else { "" };
    let remedy = if axes.len() <= free.len() { "name them with --axes" } else { "save each part as a file of its own" };
    Err(error!(
        Input,
        "{} has the axes {letters}YX{samples}, but a volume has at most one each of time, channel and z; {remedy}",
        subject.file.node
    ))
}

fn along(axes: &[LetteredAxis], dimensions: &[Dimension]) -> Stack {
    let axes = axes.iter().zip(dimensions).map(|(axis, &dimension)| StackAxis::new(dimension, axis.len));
    Stack { axes: axes.collect(), ..Stack::default() }
}

/// Gives each axis one of the `free` dimensions, if there are enough.
fn assign(axes: &[LetteredAxis], free: &[Dimension]) -> Option<Vec<Dimension>> {
    let mut free = free.to_vec();
    let mut take = |wanted: &[Dimension]| {
        let place = wanted.iter().find_map(|wanted| free.iter().position(|dimension| dimension == wanted))?;
        Some(free.remove(place))
    };
    let mut dimensions = Vec::new();
    for axis in axes {
        dimensions.push(match axis.own_dimension() {
            Some(own) => Some(take(&[own])?),
            None => None,
        });
    }
    // Wavelengths, angles, tiles and the like are never z, so that nothing connects across them.
    for (dimension, axis) in dimensions.iter_mut().zip(axes) {
        if dimension.is_none() && !axis.is_unnamed() {
            *dimension = Some(take(&[Dimension::Channel, Dimension::Time])?);
        }
    }
    for dimension in dimensions.iter_mut().rev().filter(|dimension| dimension.is_none()) {
        *dimension = take(&[Dimension::Z, Dimension::Channel, Dimension::Time]);
    }
    dimensions.into_iter().collect()
}

/// A warning for each axis that is read as something other than what it is.
fn renamings(axes: &[LetteredAxis], dimensions: &[Dimension], subject: &Subject) -> Vec<String> {
    let mut warnings = Vec::new();
    for (axis, &dimension) in axes.iter().zip(dimensions) {
        let are_colours = axis.letter == SAMPLES && dimension == Dimension::Channel;
        if axis.own_dimension().is_none() && !axis.is_unnamed() && !are_colours {
            let LetteredAxis { letter, len } = axis;
            let node = &subject.file.node;
            warnings
                .push(format!("{node} has an axis {letter} of length {len}, which is read as {}", dimension.letter()));
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_z_and_axes_without_names_become_z() {
        let read = |letters: &str| {
            let axes = Vec::from_iter(letters.chars().map(|letter| LetteredAxis { letter, len: 2 }));
            assign(&axes, &Dimension::STACKED).map(|found| String::from_iter(found.into_iter().map(Dimension::letter)))
        };
        for (letters, expected) in [("ZE", "zc"), ("EC", "tc"), ("A", "c"), ("TQ", "tz"), ("ZI", "zc"), ("QQ", "cz")] {
            assert_eq!(read(letters).as_deref(), Some(expected), "{letters}");
        }
        for letters in ["TCE", "ZZ", "QQQQ"] {
            assert_eq!(read(letters), None, "{letters}");
        }
    }
}
