//! Handing freed memory back to the system.
#![allow(unsafe_code)]

/// From now on, large buffers go back to the system as they are freed. That makes the next ones a little slower.
///
/// By default, glibc keeps up to 64 MiB of what each thread frees, even after the thread has ended.
pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for setting in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: this takes the allocator's lock, and changes only where later buffers are placed.
        unsafe { libc::mallopt(setting, 256 << 10) };
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    /// Whether the page at an address is mapped.
    fn is_mapped(address: usize) -> bool {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().any(|line| {
            let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
            let [start, end] = [start, end].map(|digits| usize::from_str_radix(digits, 16).unwrap());
            (start..end).contains(&address)
        })
    }

    #[test]
    fn a_freed_buffer_is_unmapped_however_often_it_was_made_before() {
        super::return_freed_memory();
        let attempts = (0..20).map(|_| {
            let buffer = std::hint::black_box(vec![1_u8; 8 << 20]);
            let middle = buffer.as_ptr().addr() + (4 << 20);
            drop(buffer);
            is_mapped(middle)
        });
        // Another test's thread may map the same place in between.
        assert!(attempts.filter(|&is_kept| is_kept).count() < 5);
    }
}
