//! Finding a channel by its index or its name.

use segtools_base::{Result, bail};

/// Marks a name that looks like an index.
const NAME_PREFIX: &str = "name:";

/// The channel that the user means.
pub struct Channel {
    /// Its index.
    pub index: u64,
    /// Says that they may have meant another.
    pub warning: Option<String>,
}

/// Finds one of `count` channels, of which the first have names.
pub(crate) fn find_channel(wanted: &str, count: u64, names: &[String]) -> Result<Channel> {
    let having = |name: &str| Vec::from_iter((0..count).zip(names).filter(|(_, has)| *has == name).map(|(at, _)| at));
    let mut named = having(wanted);
    if let Some(index) = wanted.parse::<u64>().ok().filter(|&index| index < count) {
        // `01` is a name. It can stand for an index only where no name is a number.
        let has_numbered_names = names.iter().any(|name| name.parse::<u64>().is_ok());
        if index.to_string() == wanted || !has_numbered_names {
            let warning = named.first().filter(|_| !named.contains(&index)).map(|other| {
                format!(
                    "the channel {wanted} is taken as an index, but channel {other} has that name; for that one, \
                     write {NAME_PREFIX}{wanted}"
                )
            });
            return Ok(Channel { index, warning });
        }
    }
    if named.is_empty()
        && let Some(name) = wanted.strip_prefix(NAME_PREFIX)
    {
        named = having(name);
    }
    match named[..] {
        [index] => Ok(Channel { index, warning: None }),
        [] => {
            let names = if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
            bail!(Usage, "there is no channel '{wanted}'; the channels are 0 to {}{names}", count.saturating_sub(1))
        }
        _ => bail!(Usage, "several channels are named '{wanted}'; give one of the indices {named:?}"),
    }
}
