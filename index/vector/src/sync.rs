//! What the graph's threads share memory through. The [models](crate::native) get loom's instead,
//! which tries every outcome that the memory model allows.

#[cfg(not(all(test, feature = "loom")))]
pub(crate) use {
    parking_lot::{Mutex, MutexGuard},
    std::sync::atomic::{AtomicPtr, AtomicU32, fence},
};

#[cfg(all(test, feature = "loom"))]
pub(crate) use {
    loom::sync::MutexGuard,
    loom::sync::atomic::{AtomicPtr, AtomicU32, fence},
};

#[cfg(all(test, feature = "loom"))]
#[derive(Default)]
pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

#[cfg(all(test, feature = "loom"))]
impl<T> Mutex<T> {
    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}
