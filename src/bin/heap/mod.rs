//! The commands' allocator. Most runs compile one small file, and with a general allocator a tenth of their time goes
//! into page faults and bookkeeping. This one packs small blocks into a few huge pages, and keeps a free list for each
//! size and thread. What does not fit its fixed region goes to mimalloc, so it can waste little more than that.

#[cfg(test)]
mod tests;

use std::{
    alloc::{GlobalAlloc, Layout},
    cell::{Cell, UnsafeCell},
    mem::MaybeUninit,
    ptr,
    sync::atomic::{AtomicUsize, Ordering},
};

use mimalloc::MiMalloc;

/// Most files need less. What is freed in it serves only blocks of the same size, so a larger one costs large files memory.
const REGION_BYTES: usize = 16 << 20;
const HUGE_PAGE: usize = 2 << 20;
/// Threads take this much of the region at a time.
const SLICE: usize = 64 << 10;
const LARGEST: usize = 1 << 20;
const ALIGNMENT: usize = 16;
/// A thread keeps this many bytes of mimalloc's blocks of each size up to a page. They are still in the processor's
/// cache, which the next that mimalloc would give seldom is. Sled frees thousands of small blocks at a time.
const SPARE_BYTES: usize = 512 << 10;
const LARGEST_SPARE: usize = 4 << 10;
/// From this size on, zeros come from mimalloc, which need not touch new pages.
const MANY_ZEROS: usize = 256 << 10;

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
    /// Blocks of the region, by size class.
    free: [FreeList; size_class(LARGEST).0 + 1],
    unused: Cell<(*mut u8, usize)>,
    /// Blocks of mimalloc's and their number, by size class.
    spares: [(FreeList, Cell<usize>); size_class(LARGEST_SPARE).0 + 1],
}

/// Each block begins with the address of the next.
struct FreeList(Cell<*mut u8>);

thread_local! {
    static STOCK: Stock = const {
        Stock {
            free: [const { FreeList::new() }; _],
            unused: Cell::new((ptr::null_mut(), 0)),
            spares: [const { (FreeList::new(), Cell::new(0)) }; _],
        }
    };
}

impl FreeList {
    const fn new() -> FreeList {
        FreeList(Cell::new(ptr::null_mut()))
    }

    #[inline(always)]
    fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.0.get()).filter(|block| !block.is_null())?;
        // SAFETY: `push` wrote the link.
        self.0.set(unsafe { block.cast::<*mut u8>().read() });
        Some(block)
    }

    /// The block must be free, and have room for an aligned link.
    #[inline(always)]
    unsafe fn push(&self, block: *mut u8) {
        // SAFETY: as the caller promises.
        unsafe { block.cast::<*mut u8>().write(self.0.replace(block)) };
    }
}

/// The size class of a layout whose blocks may be kept as spares. Each of those is as large as its class.
#[inline(always)]
fn spare_class(layout: Layout) -> Option<(usize, Layout)> {
    let (class, size) = size_class(layout.size());
    let whole = Layout::from_size_align(size, ALIGNMENT).ok()?;
    (size <= LARGEST_SPARE && layout.align() <= ALIGNMENT).then_some((class, whole))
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

impl Stock {
    /// A block from outside the region. The layout's size must not be zero.
    #[inline(never)]
    unsafe fn borrow(&self, layout: Layout) -> *mut u8 {
        // SAFETY: no size is zero.
        let new = |layout| unsafe { MiMalloc.alloc(layout) };
        let Some((class, whole)) = spare_class(layout) else { return new(layout) };
        let (list, count) = &self.spares[class];
        list.pop().inspect(|_| count.set(count.get() - 1)).unwrap_or_else(|| new(whole))
    }

    /// The block must be one that `borrow` or mimalloc gave for this layout.
    #[inline(never)]
    unsafe fn give_back(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is mimalloc's, and one of a spare's class is as large as that class.
        unsafe {
            let Some((class, whole)) = spare_class(layout) else { return MiMalloc.dealloc(block, layout) };
            let (list, count) = &self.spares[class];
            if count.get() * whole.size() >= SPARE_BYTES {
                return MiMalloc.dealloc(block, whole);
            }
            count.set(count.get() + 1);
            list.push(block);
        }
    }
}

// SAFETY: a block on a list is aligned, as large as its class, and on no other list.
unsafe impl GlobalAlloc for Heap {
    // Inlined, these two would be a seventh of the program, and a short run spends its time fetching code.
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        STOCK.with(|stock| {
            let from_region = || {
                let (class, size) = size_class(layout.size());
                stock.free[class].pop().or_else(|| self.fresh(stock, size))
            };
            let block = (layout.size() <= LARGEST && layout.align() <= ALIGNMENT).then(from_region);
            // SAFETY: the caller's promises are passed on.
            block.flatten().unwrap_or_else(|| unsafe { stock.borrow(layout) })
        })
    }

    #[inline(never)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: a block of the region has room for a link, and any other is mimalloc's.
        STOCK.with(|stock| unsafe {
            match self.holds(block) {
                true => stock.free[size_class(layout.size()).0].push(block),
                false => stock.give_back(block, layout),
            }
        });
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a new block has the layout's size.
        unsafe {
            if layout.size() >= MANY_ZEROS {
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
            let resized = Layout::from_size_align_unchecked(size, layout.align());
            let fills_class = self.holds(block) || spare_class(layout).is_some();
            if fills_class && size_class(size) == size_class(layout.size()) {
                return block;
            }
            if !fills_class && spare_class(resized).is_none() {
                return MiMalloc.realloc(block, layout, size);
            }
            let moved = self.alloc(resized);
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
