//! The columns whose values are found elsewhere, and come with each object.

use super::catalogue::{Catalogue, Object};
use super::group::Group;
use crate::column::Kind;
use crate::condition::Heading;

/// Some such columns. Those of all a table's extras, in order, each have a *slot* among an object's values.
#[derive(Clone, Debug)]
pub struct Extra {
    /// What `--properties` calls them. `None` for the caller's own.
    pub group: Option<&'static str>,
    /// Why they cannot be had, in words that follow "the properties".
    pub obstacle: Option<&'static str>,
    /// Whether they are shown without being named.
    pub is_always_shown: bool,
    /// The columns.
    pub headings: Vec<Heading>,
}

impl Extra {
    /// The caller's own.
    pub fn own(headings: Vec<Heading>) -> Self {
        Self { group: None, obstacle: None, is_always_shown: true, headings }
    }
}

impl Catalogue<'_> {
    pub(super) fn add_extras(&mut self, extras: &[Extra]) {
        let headings = extras
            .iter()
            .enumerate()
            .flat_map(|(place, extra)| extra.headings.iter().map(move |heading| (place, heading)));
        for (slot, (place, Heading { name, kind, power })) in headings.enumerate() {
            self.group = Group::Extra(place);
            let value = move |object: &Object| object.attached.extra[slot];
            match *kind {
                Kind::Float => self.float(name, *power, value),
                kind => self.exact(name, kind, move |object| value(object) as i64 as u64),
            }
        }
    }
}
