//! The commands' allocator. Most runs compile one small file, and with a general allocator a tenth of their time goes
//! into page faults and bookkeeping. This one packs small blocks into a few huge pages, and keeps a free list for each
//! size and thread. What does not fit its fixed region goes to mimalloc, so it can waste no more than that.

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::{Cell, UnsafeCell},
    mem::MaybeUninit,
    ptr,
    sync::atomic::{AtomicUsize, Ordering},
};

use mimalloc::MiMalloc;

const REGION_BYTES: usize = 48 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// Threads take this much of the region at a time.
const SLICE: usize = 64 << 10;
const LARGEST: usize = 1 << 20;
const ALIGNMENT: usize = 16;

#[global_allocator]
static HEAP: Heap = Heap { region: UnsafeCell::new(MaybeUninit::uninit()), taken: AtomicUsize::new(0) };

struct Heap {
    region: UnsafeCell<MaybeUninit<[u8; REGION_BYTES + HUGE_PAGE]>>,
    /// How much of the region has been handed to threads.
    taken: AtomicUsize,
}

// SAFETY: `taken` gives each part of the region to one thread alone.
unsafe impl Sync for Heap {}

/// What one thread has to hand out.
struct Stock {
    /// By size class. A free block begins with the address of the next.
    free: [Cell<*mut u8>; size_class(LARGEST).0 + 1],
    unused: Cell<(*mut u8, usize)>,
}

thread_local! {
    static STOCK: Stock = const {
        Stock { free: [const { Cell::new(ptr::null_mut()) }; _], unused: Cell::new((ptr::null_mut(), 0)) }
    };
}

/// The number of a size's class, and the size of its blocks: steps of 16 bytes, and then four steps to each doubling.
#[inline(always)]
const fn size_class(size: usize) -> (usize, usize) {
    let step = ((size - 1) | 64).ilog2() as usize - 2;
    let steps = ((size - 1) >> step) + 1;
    (4 * (step - 4) + steps - 1, steps << step)
}

impl Heap {
    #[inline(always)]
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.region.get().addr()) < REGION_BYTES + HUGE_PAGE
    }

    /// A block that has never been used, while the region lasts.
    #[cold]
    fn fresh(&self, stock: &Stock, size: usize) -> Option<*mut u8> {
        if size > SLICE / 8 {
            return self.take(size);
        }
        let (block, left) =
            Some(stock.unused.get()).filter(|it| it.1 >= size).or_else(|| Some((self.take(SLICE)?, SLICE)))?;
        stock.unused.set((block.wrapping_add(size), left - size));
        Some(block)
    }

    fn take(&self, size: usize) -> Option<*mut u8> {
        let more = |taken| Some(taken + size).filter(|&end| end <= REGION_BYTES);
        let offset = self.taken.try_update(Ordering::Relaxed, Ordering::Relaxed, more).ok()?;
        let start = self.region.get().cast::<u8>().map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        #[cfg(target_os = "linux")]
        if offset == 0 {
            // SAFETY: the range lies within the region, and the advice changes no contents.
            unsafe { libc::madvise(start.cast(), REGION_BYTES, libc::MADV_HUGEPAGE) };
        }
        Some(start.wrapping_add(offset))
    }
}

// SAFETY: a block of the region is aligned, as large as its class, and on at most one list. Others are mimalloc's.
unsafe impl GlobalAlloc for Heap {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let from_stock = |stock: &Stock| {
            let (class, size) = size_class(layout.size());
            let block = stock.free[class].get();
            if block.is_null() {
                return self.fresh(stock, size);
            }
            // SAFETY: `dealloc` wrote the link.
            stock.free[class].set(unsafe { block.cast::<*mut u8>().read() });
            Some(block)
        };
        let block = (layout.size() <= LARGEST && layout.align() <= ALIGNMENT).then(|| STOCK.with(from_stock));
        // SAFETY: the caller's promises are passed on.
        block.flatten().unwrap_or_else(|| unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: a block from outside the region is mimalloc's, and one of ours has room for a link.
        unsafe {
            if !self.holds(block) {
                return MiMalloc.dealloc(block, layout);
            }
            let next = STOCK.with(|stock| stock.free[size_class(layout.size()).0].replace(block));
            block.cast::<*mut u8>().write(next);
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a new block has the layout's size.
        unsafe {
            if layout.size() > LARGEST {
                return MiMalloc.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and both blocks have the size that is copied.
        unsafe {
            if !self.holds(block) {
                return MiMalloc.realloc(block, layout, size);
            }
            if size_class(size) == size_class(layout.size()) {
                return block;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}

// Classes are numbered without gaps, and each is the smallest aligned one that its sizes fit.
const _: () = {
    let (mut class, mut size) = (0, 0);
    while size < LARGEST {
        let next = size_class(size + 1).1;
        assert!(size_class(size + 1).0 == class && size_class(next).0 == class && size_class(next).1 == next);
        assert!(next > size && next.is_multiple_of(ALIGNMENT));
        (class, size) = (class + 1, next);
    }
};
