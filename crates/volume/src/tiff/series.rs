//! The files that make up a stack: one, or a folder of planes.

use super::axis::{Dimension, StackAxis};
use super::file::MOST_PAGES;
use super::numbering::{first_gap, natural_order, pieces};
use crate::store::Node;
use segtools_base::{Result, bail, ensure};

const EXTENSIONS: [&str; 4] = [".tif", ".tiff", ".btf", ".tf8"];
const USE_A_PATTERN: &str = "use a pattern such as img_{c}_{z}.tif";

/// Files in the C order of some axes. There is at least one.
#[derive(Default)]
pub(super) struct Series {
    pub axes: Vec<StackAxis>,
    pub nodes: Vec<Node>,
    pub channel_names: Vec<String>,
    pub warnings: Vec<String>,
}

impl Series {
    /// The TIFF files in a folder, or the one that a node names, if any.
    pub fn at(node: &Node) -> Result<Option<Self>> {
        let files = node.entries(MOST_PAGES)?.into_iter().filter(|entry| !entry.is_folder);
        let mut names: Vec<String> = files.map(|file| file.name).filter(|name| is_tiff(name)).collect();
        if names.is_empty() {
            return Ok(is_tiff(node.name()).then(|| Self { nodes: vec![node.clone()], ..Self::default() }));
        }
        names.sort_by_cached_key(|name| natural_order(name));
        let mut series = Self { nodes: names.iter().map(|name| node.child(name)).collect(), ..Self::default() };
        if names.len() > 1 {
            series.axes.push(StackAxis::new(Dimension::Z, names.len() as u64));
            check_numbering(node, &names, &mut series.warnings)?;
        }
        Ok(Some(series))
    }
}

fn is_tiff(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.starts_with('.') && EXTENSIONS.iter().any(|extension| name.ends_with(extension))
}

/// Checks that two or more sorted names look like the planes of one stack, with none left out.
fn check_numbering(folder: &Node, names: &[String], warnings: &mut Vec<String>) -> Result<()> {
    let split: Vec<Vec<&str>> = names.iter().map(|name| pieces(name)).collect();
    let first = &split[0];
    let varies = |index: &usize| split.iter().any(|other| other.get(*index) != first.get(*index));
    let varying: Vec<usize> = (0..first.len()).filter(varies).collect();
    if let [index] = varying[..] {
        let numbers: Vec<&str> = split.iter().map(|name| name.get(index).copied().unwrap_or_default()).collect();
        if let Some(number) = first_gap(&numbers) {
            let mut missing = first.clone();
            missing[index] = &number;
            bail!(Input, "the plane {} is missing; restore it, or rename the others", folder.child(&missing.concat()));
        }
    }
    if varying.len() > 1 || split.iter().any(|name| name.len() != first.len()) {
        let example = format!("{} and {}", names[0], names[1]);
        let has_channels = varying.iter().any(|&index| is_channel_number(&split, index));
        ensure!(!has_channels, Input, "{folder} holds several channels, as in {example}; {USE_A_PATTERN}");
        warnings.push(format!(
            "the names in {folder} differ in more than a number, as {example} do, so a missing or stray plane goes \
             unnoticed; they are stacked along z, unless you {USE_A_PATTERN}"
        ));
    }
    Ok(())
}

/// Whether a piece of the names follows a word for a channel, and has the same value in several.
fn is_channel_number(names: &[Vec<&str>], index: usize) -> bool {
    let Some(previous) = index.checked_sub(1) else { return false };
    let before = names[0][previous].to_lowercase();
    let last_word = before.split(|letter: char| !letter.is_alphabetic()).rfind(|word| !word.is_empty());
    let is_repeated = names[1..].iter().any(|name| name.get(index) == names[0].get(index));
    matches!(last_word, Some("c" | "ch" | "channel")) && is_repeated
}
