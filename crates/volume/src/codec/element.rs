//! The types of stored elements, as NumPy spells them.

use super::ByteOrder;
use segtools_grid::DataType;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ElementType {
    pub dtype: DataType,
    pub byte_order: ByteOrder,
}

impl ElementType {
    /// The type in a spelling such as `<u2`, `|b1` or `uint16`.
    pub fn parse(spelling: &str) -> Option<Self> {
        let byte_order = if spelling.starts_with('>') { ByteOrder::Big } else { ByteOrder::Little };
        let name = spelling.trim_start_matches(['<', '>', '|', '=']);
        let dtype = match name {
            "?" => DataType::Bool,
            _ => name.parse().ok().or_else(|| parse_kind_and_size(name))?,
        };
        Some(Self { dtype, byte_order })
    }

    pub fn size(self) -> usize {
        self.dtype.size()
    }
}

fn parse_kind_and_size(name: &str) -> Option<DataType> {
    let kind = name.chars().next()?;
    let size = name.get(1..)?.parse().ok()?;
    DataType::from_kind(kind, size)
}
