//! Making a pattern of the names of some files, for a message to suggest.

use super::axis::Dimension;
use super::numbering::pieces;
use super::pattern::{capture, placeholder};
use std::collections::{BTreeMap, BTreeSet};

/// A stretch of the names.
enum Part<'a> {
    Fixed(&'a str),
    /// One that differs between them, and what it seems to stand for.
    Varying(Option<Dimension>),
}

/// What a number stands for, by the word in the last of the pieces before it.
pub(super) fn dimension_before(pieces: &[&str]) -> Option<Dimension> {
    let before = pieces.last()?.to_lowercase();
    match before.split(|letter: char| !letter.is_alphabetic()).rfind(|word| !word.is_empty())? {
        "c" | "ch" | "channel" => Some(Dimension::Channel),
        "t" | "tp" | "time" | "timepoint" | "frame" => Some(Dimension::Time),
        "z" | "slice" | "plane" => Some(Dimension::Z),
        "row" => Some(Dimension::Row),
        "col" | "column" => Some(Dimension::Column),
        _ => None,
    }
}

/// A pattern that matches all the names and tells them apart. Of time, channel and z it has only the `free` ones.
pub(super) fn pattern(names: &[&str], free: &[Dimension]) -> Option<String> {
    let mut parts = parts(names)?;
    let mut free = Vec::from_iter([Dimension::Row, Dimension::Column].into_iter().chain(free.iter().copied()));
    let mut take = |wanted: Dimension| Some(free.remove(free.iter().position(|&found| found == wanted)?));
    for part in &mut parts {
        if let Part::Varying(dimension) = part {
            *dimension = dimension.and_then(&mut take);
        }
    }
    // Of the numbers that say nothing, the last is most often the plane's.
    let mut spelt = Vec::new();
    for part in parts.iter().rev() {
        spelt.push(match *part {
            Part::Fixed(text) => text,
            Part::Varying(Some(dimension)) => placeholder(dimension),
            Part::Varying(None) => {
                placeholder([Dimension::Z, Dimension::Time, Dimension::Channel].into_iter().find_map(&mut take)?)
            }
        });
    }
    let pattern = String::from_iter(spelt.into_iter().rev());
    fills_a_grid(&pattern, names).then_some(pattern)
}

/// `None` if the names have different numbers of words.
fn parts<'a>(names: &[&'a str]) -> Option<Vec<Part<'a>>> {
    let is_separator = |letter: char| !letter.is_alphanumeric();
    let words = Vec::from_iter(names.iter().map(|name| Vec::from_iter(name.split_inclusive(is_separator))));
    if words.iter().any(|name| name.len() != words[0].len()) {
        return None;
    }
    let mut parts = Vec::new();
    let mut before = Vec::new();
    for (place, word) in words[0].iter().enumerate() {
        let spellings = Vec::from_iter(words.iter().map(|name| pieces(name[place])));
        let first = &spellings[0];
        let varies = |index: usize| spellings.iter().any(|other| other.get(index) != first.get(index));
        let is_number = |index: usize| first[index].starts_with(|letter: char| letter.is_ascii_digit());
        let are_alike = spellings.iter().all(|other| other.len() == first.len());
        if !are_alike || (0..first.len()).any(|index| varies(index) && !is_number(index)) {
            // Only a channel has a name, such as `dapi`.
            let separator = &word[word.trim_end_matches(is_separator).len()..];
            parts.extend([Part::Varying(Some(Dimension::Channel)), Part::Fixed(separator)]);
            before.clear();
            continue;
        }
        for (index, &piece) in first.iter().enumerate() {
            parts.push(if varies(index) { Part::Varying(dimension_before(&before)) } else { Part::Fixed(piece) });
            before.push(piece);
        }
    }
    Some(parts)
}

/// Whether each name matches with values of its own, and those are most of all their combinations.
///
/// A few may be missing, which the pattern will then report. Numbers that rise together are no axes at all.
fn fills_a_grid(pattern: &str, names: &[&str]) -> bool {
    let matches: Option<BTreeSet<_>> = names.iter().map(|name| capture(pattern, name, &BTreeMap::new())).collect();
    let Some(matches) = matches.filter(|matches| matches.len() == names.len()) else { return false };
    let mut values: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (dimension, value) in matches.iter().flatten() {
        values.entry(dimension).or_default().insert(value);
    }
    values.values().map(BTreeSet::len).fold(1, usize::saturating_mul) < 2 * names.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_follow_the_names() {
        let grid = |name: fn(usize, usize) -> String| {
            let names = Vec::from_iter((0..6).map(|number| name(number / 2, number % 2)));
            pattern(&Vec::from_iter(names.iter().map(String::as_str)), &Dimension::STACKED)
        };
        assert_eq!(grid(|a, b| format!("img_z{a:02}_ch{b:02}.tif")).unwrap(), "img_z{z}_ch{c}.tif");
        assert_eq!(grid(|a, b| format!("s1 T{a}C{b}.ome.tif")).unwrap(), "s1 T{t}C{c}.ome.tif");
        assert_eq!(grid(|a, b| format!("{}-{a}.tif", ["dapi", "Cy5"][b])).unwrap(), "{c}-{z}.tif");
        assert_eq!(grid(|a, b| format!("{a}_{b}.tif")).unwrap(), "{t}_{z}.tif");
        assert_eq!(grid(|a, b| format!("z{}_{}ms.tif", 2 * a + b, 20 * a + b)), None);
        assert_eq!(pattern(&["a_1.tif", "MAX.tif"], &Dimension::STACKED), None);
        assert_eq!(pattern(&["z1.tif", "z2.tif"], &[Dimension::Time]).unwrap(), "z{t}.tif");
    }
}
