//! Asking the system for large pages.
#![allow(unsafe_code)]

/// Has a large, fresh buffer backed by huge pages where the system offers that. Touching small pages for the first
/// time costs more than painting them.
pub fn prefer_huge(buffer: &mut [u8]) {
    const HUGE: usize = 2 << 20;
    let skipped = buffer.as_ptr().align_offset(HUGE).min(buffer.len());
    let whole = &mut buffer[skipped..];
    if whole.len() < HUGE {
        return;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: the range lies within a buffer that is borrowed exclusively, and this advice changes no contents.
    let _ = unsafe {
        rustix::mm::madvise(whole.as_mut_ptr().cast(), whole.len() / HUGE * HUGE, rustix::mm::Advice::LinuxHugepage)
    };
}

/// A list of zeros that is about to be filled, on huge pages if it is large.
pub fn zeroed<T: bytemuck::Pod>(len: usize) -> Vec<T> {
    let mut list = bytemuck::zeroed_vec(len);
    prefer_huge(bytemuck::cast_slice_mut(&mut list));
    list
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_contents_stay() {
        for len in [0, 5, 7 << 20] {
            let plain = Vec::from_iter((0..len).map(|at: usize| at as u8));
            let mut advised = plain.clone();
            super::prefer_huge(&mut advised);
            assert!(advised == plain);
        }
    }
}
