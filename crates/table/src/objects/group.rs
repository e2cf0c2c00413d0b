//! The groups of columns that `--properties` names.

use segtools_base::{Result, bail, ensure};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Group {
    /// The columns that say which object a row is.
    Identity,
    Voxels,
    Volume,
    Bbox,
    Centroid,
    Shape,
    Surface,
    Intensity,
    /// Parents and children, which are shown whenever they are given.
    Relatives,
}

const NAMED: [(&str, Group); 7] = [
    ("voxels", Group::Voxels),
    ("volume", Group::Volume),
    ("bbox", Group::Bbox),
    ("centroid", Group::Centroid),
    ("shape", Group::Shape),
    ("surface", Group::Surface),
    ("intensity", Group::Intensity),
];

impl Group {
    /// The groups in a list with commas, or without one the usual groups.
    pub fn chosen(list: Option<&str>, has_intensity: bool) -> Result<Vec<Self>> {
        let all = NAMED.map(|(_, group)| group);
        let mut groups = vec![Self::Identity, Self::Relatives];
        let Some(list) = list else {
            groups.extend(all.into_iter().filter(|&group| group != Self::Surface));
            return Ok(groups);
        };
        for name in list.split(',').map(str::trim) {
            ensure!(name != "intensity" || has_intensity, Usage, "the intensity properties need --intensity IMAGE");
            match name {
                "all" => groups.extend(all),
                "area" => groups.push(Self::Volume),
                _ => groups.push(Self::named(name)?),
            }
        }
        Ok(groups)
    }

    fn named(name: &str) -> Result<Self> {
        let Some((_, group)) = NAMED.into_iter().find(|&(known, _)| known == name) else {
            let names = NAMED.map(|(known, _)| known).join(", ");
            bail!(Usage, "there is no property '{name}'; --properties takes {names} or all");
        };
        Ok(group)
    }
}
