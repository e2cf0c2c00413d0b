//! The row of each run.

/// Most rows have no more runs than this, and take one store.
const STORE: usize = 16;

/// Lets a kernel take many rows' runs in one loop. A loop for each row would end at a branch that no CPU can predict.
#[derive(Debug, Default)]
pub struct RowFinder(Vec<u32>);

impl RowFinder {
    /// For each run of some rows, its row's place among them. `bounds` are a stretch of [`Runs::rows`](crate::Runs).
    #[inline(always)]
    pub fn rows(&mut self, bounds: &[u32]) -> &[u32] {
        let first = bounds[0];
        let count = (bounds[bounds.len() - 1] - first) as usize;
        if self.0.len() < count + STORE {
            self.0.resize(count + STORE, 0);
        }
        let rows = &mut self.0[..];
        for (runs, row) in bounds.windows(2).zip(0..) {
            // What is written too much, the next row writes over.
            let mut run = runs[0];
            loop {
                rows[(run - first) as usize..][..STORE].copy_from_slice(&[row; STORE]);
                run += STORE as u32;
                if run >= runs[1] {
                    break;
                }
            }
        }
        &self.0[..count]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_rows_are_passed_over() {
        assert_eq!(RowFinder::default().rows(&[5, 5, 7, 7, 7, 10, 11, 11]), [1, 1, 4, 4, 4, 5]);
        assert_eq!(RowFinder::default().rows(&[0, 40, 41]), [&[0; 40][..], &[1]].concat());
        assert_eq!(RowFinder::default().rows(&[3, 3]), [0; 0]);
    }
}
