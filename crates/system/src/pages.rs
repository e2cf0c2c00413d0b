//! Asking the system for large pages.
#![allow(unsafe_code)]

const HUGE_PAGE: usize = 2 << 20;

/// Has a large, fresh buffer backed by huge pages where the system offers that. Touching small pages for the first
/// time costs more than painting them.
pub fn prefer_huge(buffer: &mut [u8]) {
    let skipped = buffer.as_ptr().align_offset(HUGE_PAGE).min(buffer.len());
    let len = (buffer.len() - skipped) / HUGE_PAGE * HUGE_PAGE;
    #[cfg(target_os = "linux")]
    if len > 0 {
        use rustix::mm::{Advice, madvise};
        let start = buffer[skipped..].as_mut_ptr().cast();
        // SAFETY: the range lies within a buffer that is borrowed exclusively, and this advice changes no contents.
        let _ = unsafe { madvise(start, len, Advice::LinuxHugepage) };
    }
    let _ = len;
}

/// A list of zeros that is about to be filled, on huge pages if it is large.
pub fn zeroed<T: bytemuck::Pod>(len: usize) -> Vec<T> {
    let mut list = bytemuck::zeroed_vec(len);
    prefer_huge(bytemuck::cast_slice_mut(&mut list));
    list
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::ops::Range;

    /// The parts of `buffer` that the kernel has marked for huge pages, as addresses.
    fn marked_in(buffer: &[u8]) -> Vec<Range<usize>> {
        let start = buffer.as_ptr().addr();
        let end = start + buffer.len();
        let address = |digits| usize::from_str_radix(digits, 16).unwrap();
        let mappings = std::fs::read_to_string("/proc/self/smaps").unwrap();
        let mut marked = Vec::new();
        let mut part = 0..0;
        for line in mappings.lines() {
            let mut words = line.split_whitespace();
            let first = words.next().unwrap();
            if let Some((from, to)) = first.split_once('-') {
                part = address(from).max(start)..address(to).min(end);
            } else if first == "VmFlags:" && words.any(|flag| flag == "hg") && !part.is_empty() {
                marked.push(part.clone());
            }
        }
        marked
    }

    #[test]
    fn only_whole_huge_pages_inside_the_buffer_are_marked() {
        // This is large enough to get a mapping of its own, which nothing else has marked.
        let mut memory = vec![7_u8; 20 * HUGE_PAGE];
        let page = memory.as_ptr().align_offset(HUGE_PAGE) + HUGE_PAGE;

        prefer_huge(&mut []);
        prefer_huge(&mut memory[page + 1..page + 2 * HUGE_PAGE - 1]);
        assert_eq!(marked_in(&memory), []);

        prefer_huge(&mut memory[page - HUGE_PAGE / 2..page + 3 * HUGE_PAGE - 1]);
        let start = memory.as_ptr().addr() + page;
        let is_offered = std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists();
        let expected = is_offered.then_some(start..start + 2 * HUGE_PAGE);
        assert_eq!(marked_in(&memory), expected.as_slice());
        assert!(memory.iter().all(|&byte| byte == 7));
    }
}
