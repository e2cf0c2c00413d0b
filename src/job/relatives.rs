//! The volumes that hold a table's parents and children, and the stages that each takes.

use super::image::Template;
use super::{Job, Setup};
use crate::options::{NamedVolume, RelativeOptions};
use crate::sources::aligned::Alignment;
use crate::sources::pairing::{Pairing, Side};
use crate::sources::runs::{RunSource, SharedRuns};
use crate::stages::measure::{Companion, Measured, Subject};
use crate::stages::overlap::{Counting, Extent, Overlaps};
use crate::stages::relatives::{Centroids, Family, IdsAtCentroids, Parentage, Relation};
use segtools_base::{Result, bail, ensure};
use segtools_grid::DataType;
use segtools_table::objects::{Kinship, Relative};
use segtools_volume::Lattice;
use std::array::from_fn;
use std::sync::Arc;

struct OpenedRelative<'a> {
    name: String,
    pairing: Pairing<'a>,
    family: Family,
}

pub(super) struct Relatives<'a> {
    opened: Vec<OpenedRelative<'a>>,
    by_centroid: bool,
    /// The grid that the objects are measured on, if it is not their own.
    lattice: Option<Lattice>,
}

impl<'a> Relatives<'a> {
    /// For labels of a type that lie as the template says.
    pub fn open(
        setup: &mut Setup<'a>,
        options: &RelativeOptions,
        alignment: &Alignment,
        labels: &Template,
        dtype: DataType,
        lattice: Option<Lattice>,
    ) -> Result<Self> {
        let by_centroid = match options.parent_by.as_deref() {
            None | Some("overlap") => false,
            Some("centroid") => true,
            Some(other) => bail!(Usage, "--parent-by is overlap or centroid, not {other}"),
        };
        ensure!(options.count() > 0 || options.parent_by.is_none(), Usage, "--parent-by needs --parent or --children");
        let mut opened = Vec::new();
        for (volumes, children) in [(&options.parent, Side::First), (&options.children, Side::Second)] {
            for NamedVolume { name, volume } in volumes {
                ensure!(!name.is_empty(), Usage, "--parent and --children need a NAME for their columns");
                let pairing = Pairing::new(setup.open_overlay(&volume.0, alignment.clone())?, &labels.space);
                let family =
                    Family { children, dtypes: [dtype, pairing.second_dtype()], frames: labels.space.frames() };
                opened.push(OpenedRelative { name: name.clone(), pairing, family });
            }
        }
        Ok(Self { opened, by_centroid, lattice })
    }

    /// What a table needs to know of them.
    pub fn describe(&self) -> Vec<Relative> {
        let describe = |OpenedRelative { name, pairing, family }: &OpenedRelative| {
            let kinship = match family.children {
                Side::First => Kinship::Parents(family.dtypes[1]),
                Side::Second => Kinship::Children(pairing.space().voxel_size().iter().product()),
            };
            Relative { name: name.clone(), kinship }
        };
        self.opened.iter().map(describe).collect()
    }

    /// Says that the job's work on the blocks reads them.
    pub fn decide_blocks(&self, setup: &mut Setup) {
        for (flag, children) in [("parent", Side::First), ("children", Side::Second)] {
            let of_flag = self.opened.iter().filter(|relative| relative.family.children == children);
            setup.blocks_depend_on(
                flag,
                &Vec::from_iter(of_flag.map(|relative| &relative.pairing.overlay.spec.source.path)),
            );
        }
    }

    /// Whether a relative is compared on the grid that the objects are measured on.
    fn is_companion(&self, relative: &OpenedRelative) -> bool {
        relative.pairing.finer == Side::First && self.lattice.is_none()
    }

    /// Those that are read along with the objects.
    pub fn companions(&self) -> Vec<Companion<'a>> {
        let companion = |OpenedRelative { pairing, family, .. }: &OpenedRelative<'a>| Companion {
            labels: Arc::new(pairing.second_on_first_grid()),
            lookout: family.lookout(),
        };
        self.opened.iter().filter(|relative| self.is_companion(relative)).map(companion).collect()
    }

    /// Finds what each is to the objects, which have been measured with the companions.
    pub fn relate(&self, labels: &SharedRuns<'a>, measured: &Measured, job: &mut Job) -> Result<Vec<Relation>> {
        let mut counted = measured.overlaps(&self.companions()).into_iter();
        let mut relations = Vec::new();
        for (place, relative) in self.opened.iter().enumerate() {
            let suffix = (place + 1).to_string();
            let overlaps = match self.is_companion(relative).then(|| counted.next()).flatten() {
                Some(overlaps) => overlaps,
                None => relative.count_overlaps(labels, &suffix, job)?,
            };
            let parentage = match self.by_centroid {
                true => Parentage::Centroid(self.ids_at_centroids(relative, &**labels, measured, &suffix, job)?),
                false => Parentage::Overlap,
            };
            relations.push(relative.family.relate(&overlaps, &parentage, &job.engine)?);
        }
        Ok(relations)
    }

    /// What the parents' volume has at each child's centroid.
    fn ids_at_centroids(
        &self,
        OpenedRelative { pairing, family, .. }: &OpenedRelative,
        labels: &dyn RunSource,
        measured: &Measured,
        suffix: &str,
        job: &mut Job,
    ) -> Result<IdsAtCentroids> {
        let second = pairing.second_on_own_grid();
        let children;
        let centroids = match family.children {
            Side::First => {
                let to_second = pairing.to_second();
                let through = |lattice: &Lattice| from_fn(|axis| lattice.to_first[axis].then(&to_second[axis]));
                let to_labels = self.lattice.as_ref().map_or(to_second, through);
                Centroids { objects: measured, labels: &second, to_labels }
            }
            Side::Second => {
                children = measure_alone(&second, family.dtypes[1], suffix, job)?;
                Centroids { objects: &children, labels, to_labels: pairing.lattice.to_first }
            }
        };
        let name = format!("centroids{suffix}");
        job.in_blocks_of_its_own(&name, centroids.labels, |block, job| centroids.look_up(&name, block, &job.engine))
    }
}

impl<'a> OpenedRelative<'a> {
    fn count_overlaps(&self, labels: &SharedRuns<'a>, suffix: &str, job: &mut Job) -> Result<Overlaps> {
        let counting =
            Counting::new(labels.clone(), &self.pairing, self.family.lookout(), Extent::Objects, &job.engine);
        let count = |block, job: &Job| counting.run(suffix, block, &job.engine);
        job.in_blocks_of_its_own(&format!("overlap{suffix}"), counting.finer(), count)
    }
}

/// Takes the sums that centroids follow from.
fn measure_alone(labels: &dyn RunSource, dtype: DataType, suffix: &str, job: &mut Job) -> Result<Measured> {
    let subject = Subject::plain(labels, dtype);
    let measure = |block, job: &Job| Measured::compute(suffix, subject, block, &job.engine);
    job.in_blocks_of_its_own(&format!("measure{suffix}"), labels, measure)
}
