//! Keeping the allocator from hoarding.
#![allow(unsafe_code)]

/// Has the threads that start from now on share one heap, so that each can use what another has freed.
///
/// By default glibc gives each thread a heap of its own, which keeps up to 64 MiB even after the thread has ended.
pub fn share_between_threads() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this takes the allocator's lock, and changes only where later buffers are placed.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}

/// Hands the memory that has been freed back to the system. Each heap would otherwise keep the most that it ever had.
pub fn release_unused() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: this takes the allocator's locks, and touches no memory that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Barrier;

    #[test]
    fn releasing_leaves_what_is_in_use() {
        let mut buffers = Vec::from_iter((0..200).map(|byte| vec![byte; 20_000]));
        buffers.retain(|buffer: &Vec<u8>| buffer[0].is_multiple_of(2));
        let copies = buffers.clone();
        super::release_unused();
        assert_eq!(buffers, copies);
    }

    #[test]
    fn new_threads_make_no_new_heaps() {
        const THREADS: usize = 12;
        /// Each thread's own heap starts at a multiple of this.
        const HEAP_BYTES: usize = 64 << 20;
        super::share_between_threads();
        let all_alive = Barrier::new(THREADS);
        let find_heap = || {
            let buffer = std::hint::black_box(vec![1_u8; 5000]);
            all_alive.wait();
            buffer.as_ptr().addr() / HEAP_BYTES
        };
        let heaps = std::thread::scope(|scope| {
            let threads = [(); THREADS].map(|()| scope.spawn(find_heap));
            BTreeSet::from(threads.map(|thread| thread.join().unwrap()))
        });
        // The threads of this crate's few tests have heaps already, which may be shared too.
        assert!(heaps.len() <= THREADS / 2, "{heaps:?}");
    }
}
