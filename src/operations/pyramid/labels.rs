//! OME-Zarr demands that an image's labels have as many levels as the image.

use super::growth::Growth;
use crate::job::Setup;
use crate::job::levels::{following, halvings, space_of_level};
use segtools_base::{ErrorKind, Result, error};
use segtools_kernels::downsample::Method;
use segtools_system::paths::stays_inside;
use segtools_volume::array::Document;
use segtools_volume::image::ome::Multiscale;
use segtools_volume::store::Node;

/// Plans the levels of the labels that an image lists. Warns wherever the counts will still differ.
pub(super) fn plan<'a>(image: &Growth, method: Method, setup: &mut Setup<'a>) -> Result<Vec<Growth<'a>>> {
    warn_if_labels_differ(image, setup)?;
    let folder = image.image.node.child("labels");
    let Some(list) = Document::read(&folder)? else { return Ok(Vec::new()) };
    let names = list.ome()["labels"].as_array().into_iter().flatten().filter_map(|name| name.as_str());
    let method = if method == Method::Nearest { method } else { Method::Mode };
    let mut planned: Vec<Growth> = Vec::new();
    for (number, name) in names.enumerate().filter(|(_, name)| stays_inside(name)) {
        let node = folder.child(name);
        if planned.iter().any(|other| other.image.node.is_same(&node)) {
            continue;
        }
        match plan_one(&node, &format!("labels{number}_"), image, method, setup) {
            Ok(labels) => {
                if labels.count() != image.count() {
                    setup.warn(differing(&node, labels.count(), &image.image.node, image.count()));
                }
                planned.push(labels);
            }
            // Labels that cannot be read are no reason to deny the image its levels.
            Err(cause) if cause.kind() == ErrorKind::Input => {
                setup
                    .warn(format!("{node} gets no new levels, without which the image is not valid OME-Zarr: {cause}"));
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(planned)
}

fn plan_one<'a>(
    node: &Node,
    prefix: &str,
    image: &Growth,
    method: Method,
    setup: &mut Setup<'a>,
) -> Result<Growth<'a>> {
    let missing = || error!(Input, "it is listed, but is no image; restore it, or take it off the list of labels");
    let mut labels = Growth::open(Multiscale::at(node)?.ok_or_else(missing)?, prefix, setup)?;
    let existing = labels.image.levels.len();
    let mut of_image = Vec::new();
    for level in existing - 1..image.count() {
        of_image.push(match level.checked_sub(image.image.levels.len()) {
            Some(added) => image.added[added].array.space.clone(),
            None => space_of_level(&image.image, level)?,
        });
    }
    let last = labels.last.space();
    let levels = match of_image.first() {
        Some(same) if same.shape() == last.shape() => following(last, &of_image, method),
        _ => halvings(last, existing, &image.count().to_string(), method)?,
    };
    labels.plan(levels, method, setup)?;
    Ok(labels)
}

/// For a command that is given the labels themselves.
fn warn_if_labels_differ(labels: &Growth, setup: &Setup) -> Result<()> {
    let node = &labels.image.node;
    let Some(holder) = node.parent().filter(|parent| parent.name() == "labels").and_then(|list| list.parent()) else {
        return Ok(());
    };
    if let Some(image) = Multiscale::at(&holder)?.filter(|image| image.levels.len() != labels.count()) {
        setup.warn(differing(node, labels.count(), &holder, image.levels.len()));
    }
    Ok(())
}

fn differing(labels: &Node, count: usize, image: &Node, image_count: usize) -> String {
    format!(
        "{image} will not be valid OME-Zarr: it has {image_count} levels, and {labels} has {count}; run \
         `segtools pyramid {image} --num-levels {}`",
        count.max(image_count)
    )
}
