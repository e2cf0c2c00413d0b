//! The named coordinate systems of OME-Zarr 0.6 and of spatialdata, and the ways from an image's own to the others.

use super::transform::Mapping;
use crate::array::Document;
use crate::geometry::System;
use crate::image::ancestors::{Ancestors, Group, read_if_allowed};
use crate::image::ome::Multiscale;
use crate::json;
use crate::store::Node;
use rustc_hash::{FxHashMap, FxHashSet};
use segtools_base::Result;
use serde_json::Value;

/// A system, by the group that defines it and its name there.
#[derive(Clone)]
struct Place {
    group: Node,
    /// Empty for the one that the levels lead to, before OME-Zarr 0.6.
    name: String,
    /// The group's path from the scene, unless the system is the scene's own.
    path: Option<String>,
}

impl Place {
    /// One end of a transformation in a group's metadata.
    fn parse(end: &Value, holder: &Node) -> Option<Self> {
        let name = json::text(end).or_else(|| json::text(&end["name"]))?;
        let path = json::text(&end["path"]).filter(|path| !path.is_empty());
        Some(Self { group: holder.child(path.as_deref().unwrap_or_default()), name, path })
    }

    fn id(&self) -> String {
        format!("{}#{}", self.group, self.name)
    }

    /// `PATH/NAME` from a scene that holds it, or just the name of one of the scene's own.
    fn name_in(&self, scene: &Node) -> Option<String> {
        let path = self.group.key_below(scene)?;
        Some(if path.is_empty() { self.name.clone() } else { format!("{path}/{}", self.name) })
    }
}

/// A transformation between two systems.
struct Link {
    from: Place,
    to: Place,
    transform: Value,
}

/// A system that can be reached from the image's own, and the last step to it.
struct Reached {
    place: Place,
    step: Option<Step>,
}

struct Step {
    /// The system before, among those that are reached.
    before: usize,
    link: usize,
    is_backwards: bool,
}

/// The systems that an image can be placed in.
pub(super) struct Systems<'a> {
    image: &'a Multiscale,
    /// The outermost scene that the image is in.
    scene: Option<Node>,
    links: Vec<Link>,
    /// The first is the image's own.
    reached: Vec<Reached>,
}

/// A system, as it is offered to the user.
pub(super) struct Offer {
    pub system: System,
    /// Its number for [`Systems::way_to`] and [`Systems::axes_of`]. The image's own is 0.
    pub number: usize,
}

impl<'a> Systems<'a> {
    pub fn of(image: &'a Multiscale, warnings: &mut Vec<String>) -> Result<Self> {
        let mut own = Place { group: image.node.clone(), name: image.own_system().unwrap_or_default(), path: None };
        let mut links = links_in(&image.entry()["coordinateTransformations"], &image.node);
        let mut scene = None;
        if own.name.is_empty() {
            // spatialdata leads from the array to each system directly, whatever it calls the array.
            links.iter_mut().for_each(|link| link.from = own.clone());
        } else {
            let groups = Ancestors::of(&image.node).read(usize::MAX, warnings)?;
            for group in &groups {
                let ome = group.document.ome();
                links.extend(links_in(&ome["scene"]["coordinateTransformations"], &group.node));
                links.extend(links_in(&ome["multiscales"][0]["coordinateTransformations"], &group.node));
            }
            scene = groups.iter().rfind(|group| group.document.ome()["scene"].is_object()).map(|top| top.node.clone());
            // Unless a transformation places them, labels lie in their image's system of the same name.
            if links.iter().all(|link| link.from.id() != own.id() && link.to.id() != own.id()) {
                own.group = labelled_image(&own, &groups).unwrap_or(own.group);
            }
        }
        let reached = reach(own, &links);
        Ok(Self { image, scene, links, reached })
    }

    /// The named systems: first those that the image lists, in its order.
    pub fn offers(&self) -> Vec<Offer> {
        let listed = json::items(&self.image.entry()["coordinateSystems"]);
        let is_own = |place: &Place| self.is_own(place);
        let mut numbers = Vec::from_iter((0..self.reached.len()).filter(|&at| !self.reached[at].place.name.is_empty()));
        numbers.sort_by_key(|&number| {
            let place = &self.reached[number].place;
            listed.iter().position(|system| is_own(place) && system["name"] == place.name).unwrap_or(listed.len())
        });
        let offer = |number: usize| {
            let place = &self.reached[number].place;
            let is_taken = listed.iter().any(|system| system["name"] == place.name);
            let name = match &place.path {
                _ if is_own(place) => place.name.clone(),
                Some(path) => format!("{path}/{}", place.name),
                None if is_taken => format!("../{}", place.name),
                None => place.name.clone(),
            };
            let in_scene = self.scene.as_ref().and_then(|scene| place.name_in(scene));
            Offer { system: System { name, id: place.id(), in_scene }, number }
        };
        numbers.into_iter().map(offer).collect()
    }

    /// Whether a system is of the same group as the one that the levels lead to.
    fn is_own(&self, place: &Place) -> bool {
        place.group.is_same(&self.reached[0].place.group)
    }

    /// `start`, which leads to the image's own system, followed by the way from there to another.
    pub fn way_to(&self, number: usize, start: Mapping) -> Mapping {
        let last = self.reached[number].step.as_ref();
        let steps = Vec::from_iter(std::iter::successors(last, |step| self.reached[step.before].step.as_ref()));
        steps.into_iter().rev().fold(start, |so_far, step| {
            let parse = if step.is_backwards { Mapping::parse_inverse } else { Mapping::parse };
            let next = parse(&self.links[step.link].transform, so_far.rank());
            so_far.then(next)
        })
    }

    /// The list of a system's axes; null if it has none.
    pub fn axes_of(&self, number: usize) -> Result<Value> {
        let Reached { place, step } = &self.reached[number];
        let entry = self.image.entry();
        let in_link = step.as_ref().filter(|step| !step.is_backwards).map(|step| &self.links[step.link].transform);
        if let Some(axes) = in_link.and_then(|transform| transform["output"].get("axes")) {
            return Ok(axes.clone());
        }
        if number == 0 || place.group.is_same(&self.image.node) {
            return Ok(axes_in(entry, &place.name).unwrap_or_else(|| entry["axes"].clone()));
        }
        let axes_in_group = |document: Document| {
            let ome = document.ome();
            axes_in(&ome["scene"], &place.name).or_else(|| axes_in(&ome["multiscales"][0], &place.name))
        };
        Ok(read_if_allowed(&place.group, &mut Vec::new())?.and_then(axes_in_group).unwrap_or_default())
    }
}

/// The image in whose `labels/` a system's group lies, if that has a system of the same name.
fn labelled_image(place: &Place, ancestors: &[Group]) -> Option<Node> {
    let image = place.group.parent().filter(|parent| parent.name() == "labels")?.parent()?;
    let group = ancestors.iter().find(|group| group.node.is_same(&image))?;
    axes_in(&group.document.ome()["multiscales"][0], &place.name).map(|_| image)
}

fn axes_in(holder: &Value, name: &str) -> Option<Value> {
    let system = json::items(&holder["coordinateSystems"]).iter().find(|system| system["name"] == name)?;
    Some(system["axes"].clone())
}

/// Whether a transformation names the system that it leads to. One that does not is simply applied.
pub(super) fn is_link(transform: &Value) -> bool {
    transform["output"].is_string() || !transform["output"]["name"].is_null()
}

fn links_in(transforms: &Value, holder: &Node) -> Vec<Link> {
    let link = |transform: &Value| {
        let to = Place::parse(&transform["output"], holder)?;
        let unnamed = || Place { group: holder.clone(), name: String::new(), path: None };
        let from = Place::parse(&transform["input"], holder).unwrap_or_else(unnamed);
        Some(Link { from, to, transform: transform.clone() })
    };
    json::items(transforms).iter().filter_map(link).collect()
}

/// Every system that links lead to, in either direction and by the fewest steps.
fn reach(own: Place, links: &[Link]) -> Vec<Reached> {
    let mut touching: FxHashMap<String, Vec<usize>> = FxHashMap::default();
    for (number, link) in links.iter().enumerate() {
        touching.entry(link.from.id()).or_default().push(number);
        touching.entry(link.to.id()).or_default().push(number);
    }
    let mut seen = FxHashSet::from_iter([own.id()]);
    let mut reached = vec![Reached { place: own, step: None }];
    let mut before = 0;
    while let Some(id) = reached.get(before).map(|current| current.place.id()) {
        for &link in touching.get(&id).into_iter().flatten() {
            let is_backwards = links[link].from.id() != id;
            let place = if is_backwards { &links[link].from } else { &links[link].to };
            if seen.insert(place.id()) {
                reached.push(Reached { place: place.clone(), step: Some(Step { before, link, is_backwards }) });
            }
        }
        before += 1;
    }
    reached
}
