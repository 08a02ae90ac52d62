//! The memory limit on scripts.
//!
//! Rhai's own size limits walk a value after every call on it, which makes filling a list quadratic.
//! Counting what the thread allocates costs nothing, and also stops a loop that only copies.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

/// What one script may hold at once.
const MAX_HELD_BYTES: usize = 384 << 20;
/// What one string or list may take. One step can copy and double it before the next check.
pub(crate) const MAX_BLOCK_BYTES: usize = 128 << 20;
/// What one script may allocate in all.
const MAX_TOTAL_BYTES: u64 = 8 << 30;

thread_local! {
    static ALLOCATED: Cell<u64> = const { Cell::new(0) };
    static FREED: Cell<u64> = const { Cell::new(0) };
    static IS_OVER_BUDGET: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn start_budget() {
    ALLOCATED.set(0);
    FREED.set(0);
    IS_OVER_BUDGET.set(false);
}

/// Once true, it stays true until the next script starts.
pub(crate) fn is_over_budget() -> bool {
    let allocated = ALLOCATED.get();
    if allocated > MAX_TOTAL_BYTES || allocated.saturating_sub(FREED.get()) > MAX_HELD_BYTES as u64
    {
        IS_OVER_BUDGET.set(true);
    }
    IS_OVER_BUDGET.get()
}

/// For a list that one call builds. It ends early past the limit, and the script then fails.
pub(crate) fn take_within_budget<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    items.into_iter().take_while(|_| !is_over_budget())
}

/// An allocator that counts for each thread. Without the `allocator` feature, install one yourself.
pub struct Metered<A>(pub A);

fn count_allocated(bytes: usize) {
    ALLOCATED.set(ALLOCATED.get().wrapping_add(bytes as u64));
    if bytes > MAX_BLOCK_BYTES {
        IS_OVER_BUDGET.set(true);
    }
}

fn count_freed(bytes: usize) {
    FREED.set(FREED.get().wrapping_add(bytes as u64));
}

// SAFETY: every call is passed on unchanged, and the counters neither allocate nor have destructors.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_allocated(layout.size());
        unsafe { self.0.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count_freed(layout.size());
        unsafe { self.0.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_freed(layout.size());
        count_allocated(size);
        unsafe { self.0.realloc(pointer, layout, size) }
    }
}

#[cfg(feature = "allocator")]
#[global_allocator]
static ALLOCATOR: Metered<mimalloc::MiMalloc> = Metered(mimalloc::MiMalloc);
