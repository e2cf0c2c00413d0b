//! The groups of columns that `--properties` names.

use super::Extra;
use segtools_base::{Result, bail, ensure, text};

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
    /// The extra at a place.
    Extra(usize),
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
    pub fn chosen(list: Option<&str>, has_intensity: bool, extras: &[Extra]) -> Result<Vec<Self>> {
        let all = NAMED.map(|(_, group)| group);
        let mut groups = vec![Self::Identity, Self::Relatives];
        groups.extend((0..extras.len()).filter(|&place| extras[place].is_always_shown).map(Self::Extra));
        let Some(list) = list else {
            groups.extend(all.into_iter().filter(|&group| group != Self::Surface));
            return Ok(groups);
        };
        for name in list.split(',').map(str::trim) {
            ensure!(name != "intensity" || has_intensity, Usage, "the intensity properties need --intensity IMAGE");
            match name {
                "all" => groups.extend(all),
                "area" => groups.push(Self::Volume),
                _ => groups.push(Self::named(name, extras)?),
            }
        }
        Ok(groups)
    }

    fn named(name: &str, extras: &[Extra]) -> Result<Self> {
        if let Some(place) = extras.iter().position(|extra| extra.group == Some(name)) {
            if let Some(obstacle) = extras[place].obstacle {
                bail!(Usage, "the properties '{name}' {obstacle}");
            }
            return Ok(Self::Extra(place));
        }
        let Some((_, group)) = NAMED.into_iter().find(|&(known, _)| known == name) else {
            let further = extras.iter().filter(|extra| extra.obstacle.is_none()).filter_map(|extra| extra.group);
            let offered = text::join(NAMED.map(|(known, _)| known).into_iter().chain(further), ", ");
            bail!(Usage, "there is no property '{name}'; --properties takes {offered} or all");
        };
        Ok(group)
    }
}
