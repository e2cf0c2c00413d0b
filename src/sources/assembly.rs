//! Putting a box of runs together from the blocks that it touches.

use super::runs::{RunLimit, RunReader};
use segtools_base::Result;
use segtools_base::encoding::damaged;
use segtools_grid::{Grid, Index, Region, Runs};
use std::collections::BTreeSet;

/// What assembling boxes of a shape from blocks takes, beside the runs.
pub(crate) fn memory(block: Index, shape: Index) -> u64 {
    let across = shape[2].div_ceil(block[2]) + 1;
    4 * (block[0] * block[1] + across * shape[0].min(block[0]) * shape[1])
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct Assembler {
    /// The parts of a layer of the box that lie in each of its blocks.
    parts: Vec<Runs>,
}

impl Assembler {
    /// Replaces `runs` by a region's. `read_part` is given a block, and the part of it whose runs it is to give.
    pub fn assemble(
        &mut self,
        grid: &Grid,
        region: &Region,
        limit: RunLimit,
        runs: &mut Runs,
        mut read_part: impl FnMut(u64, &Region, &mut Runs) -> Result<()>,
    ) -> Result<()> {
        let [_, down, across] = region.cells(grid.cell).dims();
        self.parts.resize_with(down * across, Runs::default);
        runs.reset(region.dims());
        for layer in region.tiles([grid.cell[0], u64::MAX, u64::MAX]) {
            let mut held = runs.len();
            for (number, (part, block)) in self.parts.iter_mut().zip(grid.touching(&layer)).enumerate() {
                read_part(block, &grid.region(block).intersect(region), part)?;
                held += part.len();
                if held > limit.runs() {
                    let rows_read =
                        (runs.rows.len() - 1) + layer.dims()[0] * layer.dims()[1] * (number + 1) / (down * across);
                    return Err(limit.exceeded(region, (held * runs.row_count() / rows_read.max(1)) as u64));
                }
            }
            append_parts(&self.parts, across, layer.dims()[0], runs);
        }
        Ok(())
    }
}

/// Appends the rows of boxes that lie side by side, `across` in a strip, and are all `depth` deep.
fn append_parts(parts: &[Runs], across: usize, depth: usize, runs: &mut Runs) {
    for z in 0..depth {
        for strip in parts.chunks(across) {
            for y in 0..strip[0].dims[1] {
                let mut x = 0;
                for part in strip {
                    part.slice(part.row(z, y)).for_each(|(start, end, id)| runs.push_joined(x + start, x + end, id));
                    x += part.dims[2] as u32;
                }
                runs.end_row();
            }
        }
    }
}

/// A reader of any box, from one of whole blocks.
pub(crate) fn reader_of_blocks<'a>(
    grid: Grid,
    limit: RunLimit,
    mut read_block: impl FnMut(u64, &mut Runs) -> Result<()> + 'a,
) -> RunReader<'a> {
    let mut assembler = Assembler::default();
    let mut whole = Runs::default();
    Box::new(move |region, runs| {
        let first = grid.number(region.frame, region.cells(grid.cell).start);
        if grid.region(first) == *region {
            return read_block(first, runs);
        }
        assembler.assemble(&grid, region, limit, runs, |block, inside, part| {
            read_block(block, &mut whole)?;
            part.copy_box(&whole, inside.offset_in(&grid.region(block)), inside.dims());
            Ok(())
        })
    })
}

/// The cells of `other` that some recorded blocks of `grid` touch, ascending. `None` if they are more than `most`.
pub(crate) fn cells_touching(
    grid: &Grid,
    blocks: impl Iterator<Item = Result<u64>>,
    other: &Grid,
    most: usize,
) -> Result<Option<Vec<u64>>> {
    let mut cells = BTreeSet::new();
    for block in blocks {
        let block = Some(block?).filter(|&block| block < grid.count()).ok_or_else(damaged)?;
        cells.extend(other.touching(&grid.region(block)));
        if cells.len() > most {
            return Ok(None);
        }
    }
    Ok(Some(cells.into_iter().collect()))
}
