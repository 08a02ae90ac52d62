//! Requests to stop: a signal for the whole process, or a cancellation of one thread's call.

use std::cell::RefCell;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use crate::parallel::lock_mutex;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

thread_local! {
    static CALL_CONTROL: RefCell<Option<Arc<CallControl>>> = const { RefCell::new(None) };
}

/// Lets another thread cancel a call, and see which command it has started.
#[derive(Default)]
pub(crate) struct CallControl {
    is_cancelled: AtomicBool,
    last_program: Mutex<Option<String>>,
}

impl CallControl {
    /// Runs `call`, in which [`is_interrupted`] follows [`Self::cancel`] instead of the signals.
    pub(crate) fn run<T>(self: Arc<Self>, call: impl FnOnce() -> T) -> T {
        CALL_CONTROL.set(Some(self));
        let result = call();
        CALL_CONTROL.set(None);
        result
    }

    pub(crate) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }

    pub(crate) fn get_last_program(&self) -> Option<String> {
        lock_mutex(&self.last_program).clone()
    }
}

pub(super) fn record_program(program: &std::ffi::OsStr) {
    CALL_CONTROL.with_borrow(|control| {
        control.iter().for_each(|control| {
            *lock_mutex(&control.last_program) = Some(program.to_string_lossy().into())
        })
    });
}

/// Makes SIGINT and SIGTERM kill the children instead of this process. A second signal also kills
/// this process.
pub(crate) fn catch_interrupts() -> io::Result<()> {
    use signal_hook::{consts, flag};
    for signal in [consts::SIGINT, consts::SIGTERM] {
        flag::register_conditional_default(signal, INTERRUPTED.clone())?;
        flag::register(signal, INTERRUPTED.clone())?;
    }
    Ok(())
}

pub(crate) fn is_interrupted() -> bool {
    CALL_CONTROL.with_borrow(|control| {
        control
            .as_ref()
            .map_or(&**INTERRUPTED, |control| &control.is_cancelled)
            .load(Ordering::Relaxed)
    })
}
