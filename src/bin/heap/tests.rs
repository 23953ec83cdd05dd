//! The allocator must be indistinguishable from the system's.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    slice, thread,
};

use super::{HEAP, LARGEST, REGION_BYTES};

/// A block of ours and its twin from the system, which get the same writes.
struct Twins {
    blocks: [*mut u8; 2],
    layout: Layout,
}

// SAFETY: the blocks are owned.
unsafe impl Send for Twins {}

const ALLOCATORS: [&dyn GlobalAlloc; 2] = [&HEAP, &System];

impl Twins {
    fn zeroed(layout: Layout) -> Twins {
        // SAFETY: no size is zero.
        Twins { blocks: ALLOCATORS.map(|allocator| unsafe { allocator.alloc_zeroed(layout) }), layout }
    }

    /// Resizes both, and fills the bytes that are new.
    fn resize(&mut self, size: usize, byte: u8) {
        for (block, allocator) in self.blocks.iter_mut().zip(ALLOCATORS) {
            // SAFETY: the block has this layout, and then the new size.
            unsafe {
                *block = allocator.realloc(*block, self.layout, size);
                let kept = self.layout.size().min(size);
                block.add(kept).write_bytes(byte, size - kept);
            }
        }
        self.layout = Layout::from_size_align(size, self.layout.align()).unwrap();
    }

    /// Compares them, and leaves bytes behind that a later zeroed block must not show.
    fn check_and_free(self) {
        // SAFETY: each block has this many initialized bytes, and is not used afterwards.
        unsafe {
            let [ours, theirs] = self.blocks.map(|block| slice::from_raw_parts_mut(block, self.layout.size()));
            assert!(ours == theirs && ours.as_ptr().addr().is_multiple_of(self.layout.align()), "{:?}", self.layout);
            ours.fill(0xa5);
            self.blocks
                .into_iter()
                .zip(ALLOCATORS)
                .for_each(|(block, allocator)| allocator.dealloc(block, self.layout));
        }
    }
}

/// Allocates, resizes and frees at random, and gives back the blocks that are left.
fn churn(mut seed: u64, mut live: Vec<Twins>) -> Vec<Twins> {
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % limit
    };
    for step in 0..6000 {
        let scale = below(LARGEST.ilog2() as usize + 2);
        let (size, index) = (1 + below(1 << scale), below(live.len() + 1));
        match below(4) {
            0 if index < live.len() => live.swap_remove(index).check_and_free(),
            1 if index < live.len() => live[index].resize(size, step as u8),
            _ => live.push(Twins::zeroed(Layout::from_size_align(size, 1 << below(7)).unwrap())),
        }
    }
    live
}

#[test]
fn it_agrees_with_the_systems_allocator_across_threads_and_past_its_region() {
    let first = thread::spawn(|| churn(1, Vec::new())).join().unwrap();
    assert!(first.iter().map(|twins| twins.layout.size()).sum::<usize>() > REGION_BYTES);
    let others = [(2, first), (3, Vec::new())].map(|(seed, live)| thread::spawn(move || churn(seed, live)));
    others.into_iter().flat_map(|thread| thread.join().unwrap()).for_each(Twins::check_and_free);
}
