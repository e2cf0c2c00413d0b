//! The groups of `--properties` that are measurements.

use super::Column;
use super::correlation::Correlation;
use super::ellipse::Ellipse;
use super::erased::SharedMeasurement;
use super::hull::Hull;
use super::quantiles::Quantiles;
use super::thickness::Thickness;
use super::topology::Topology;
use segtools_base::{Result, ensure};
use segtools_grid::Space;
use segtools_kernels::hull::MOST_BOX_VOXELS;
use segtools_table::objects::Extra;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// More would give thousands of columns.
const MOST_CORRELATED: usize = 64;

/// It is also the spec from which a worker rebuilds the measurement.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Group {
    Quantiles(Quantiles),
    Correlation(Correlation),
    Topology,
    Hull(Hull),
    Ellipse,
    Thickness,
}

impl Group {
    /// In the order of their columns. `suffixes` are those of the intensity image's channels.
    pub fn all(space: &Space, suffixes: &[String], percentiles: &[f64]) -> Result<Vec<Self>> {
        let has_image = percentiles.is_empty() || !suffixes.is_empty();
        ensure!(has_image, Usage, "--percentiles are those of an image's values; pass --intensity IMAGE");
        Ok(vec![
            Self::Quantiles(Quantiles::new(percentiles, suffixes)?),
            Self::Correlation(Correlation { suffixes: suffixes.to_vec() }),
            Self::Topology,
            Self::Hull(Hull { ndim: space.ndim() as u8 }),
            Self::Ellipse,
            Self::Thickness,
        ])
    }

    pub fn measurement(&self) -> SharedMeasurement {
        match self.clone() {
            Self::Quantiles(quantiles) => Arc::new(quantiles),
            Self::Correlation(correlation) => Arc::new(correlation),
            Self::Topology => Arc::new(Topology),
            Self::Hull(hull) => Arc::new(hull),
            Self::Ellipse => Arc::new(Ellipse),
            Self::Thickness => Arc::new(Thickness),
        }
    }

    /// What a table needs to know of it.
    pub fn describe(&self, space: &Space) -> Extra {
        let obstacle = self.obstacle(space);
        let columns = if obstacle.is_none() { self.measurement().columns() } else { Vec::new() };
        Extra {
            group: Some(self.name()),
            obstacle,
            is_always_shown: matches!(self, Self::Quantiles(quantiles) if quantiles.has_percentiles()),
            headings: Column::headings(columns),
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Quantiles(_) => "quantiles",
            Self::Correlation(_) => "correlation",
            Self::Topology => "topology",
            Self::Hull(_) => "hull",
            Self::Ellipse => "ellipse",
            Self::Thickness => "thickness",
        }
    }

    /// Why it cannot be measured.
    fn obstacle(&self, space: &Space) -> Option<&'static str> {
        match self {
            Self::Quantiles(quantiles) if quantiles.suffixes.is_empty() => Some("need --intensity IMAGE"),
            Self::Correlation(Correlation { suffixes }) if suffixes.len() < 2 => {
                Some("need an --intensity image with two or more channels")
            }
            Self::Correlation(Correlation { suffixes }) if suffixes.len() > MOST_CORRELATED => {
                Some("are for at most 64 channels; pick some with --intensity-channel")
            }
            Self::Ellipse if space.ndim() != 2 => Some("are for 2D images; in 3D, shape gives the axes"),
            Self::Hull(_) if space.shape().iter().product::<u64>() > MOST_BOX_VOXELS => {
                Some("are for volumes of at most 2^54 voxels; crop this one with --roi")
            }
            _ => None,
        }
    }
}
