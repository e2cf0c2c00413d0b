//! Two boxes of labels as one.

use segtools_grid::Runs;

/// What the values of joined boxes stand for. Each run has a value of its own.
#[derive(Default)]
pub struct Joint {
    ids: Vec<[u64; 2]>,
}

impl Joint {
    /// Forgets the boxes so far.
    pub fn clear(&mut self) {
        self.ids.clear();
    }

    /// The two boxes' ids where a joined one has a value.
    #[inline]
    pub fn ids(&self, value: u64) -> [u64; 2] {
        self.ids[value as usize - 1]
    }

    /// One box as it is, or two as [`Self::join`] leaves them in `joined`.
    pub fn as_one<'a>(&mut self, boxes: &'a [Runs], joined: &'a mut Runs) -> &'a Runs {
        let [first, second] = boxes else { return &boxes[0] };
        self.join([first, second], joined);
        joined
    }

    /// Replaces `joined` by the stretches along which neither box changes, and not both are background.
    pub(super) fn join(&mut self, boxes: [&Runs; 2], joined: &mut Runs) {
        joined.reset(boxes[0].dims);
        for [z, y] in boxes[0].row_positions() {
            let mut rows = boxes.map(|runs| runs.slice(runs.row(z, y)).peekable());
            let mut x = 0;
            loop {
                let mut ids = [0; 2];
                let mut next_change = u32::MAX;
                for (id, row) in ids.iter_mut().zip(&mut rows) {
                    row.next_if(|&(_, end, _)| end <= x);
                    let Some(&(start, end, value)) = row.peek() else { continue };
                    *id = if start <= x { value } else { 0 };
                    next_change = next_change.min(if start <= x { end } else { start });
                }
                if next_change == u32::MAX {
                    break;
                }
                if ids != [0, 0] {
                    self.ids.push(ids);
                    joined.push(x, next_change, self.ids.len() as u64);
                }
                x = next_change;
            }
            joined.end_row();
        }
    }
}
