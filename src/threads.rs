//! The thread budget. The caller is one of the threads: it starts on the work at once, with the
//! picture still in its cache, while the helpers wake.

use std::{cell::RefCell, sync::Arc};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::{Error, Result};

/// More threads than this find too little to do.
const MOST_AUTOMATIC_THREADS: usize = 8;

/// A pass over a smaller picture is done sooner than a helper wakes.
const LEAST_SHARED_PIXELS: usize = 600_000;

thread_local! {
    static LENT: RefCell<Threads> = const { RefCell::new(Threads(None)) };
}

#[derive(Clone)]
pub struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    /// A `count` of 0 is automatic.
    pub fn new(count: usize) -> Result<Self> {
        let count = match count {
            0 => std::thread::available_parallelism().map_or(1, usize::from).min(MOST_AUTOMATIC_THREADS),
            count => count,
        };
        let builder = ThreadPoolBuilder::new().num_threads(count - 1).thread_name(|index| format!("blazebvd-{index}"));
        let helpers = (count > 1).then(|| builder.build().map(Arc::new)).transpose();
        helpers.map(Self).map_err(|error| Error::Settings(format!("cannot start {count} threads ({error}); use fewer")))
    }

    /// Within `work`, [`join`] and [`for_each`] use these threads. Elsewhere they use the caller alone.
    pub fn lend<T>(&self, work: impl FnOnce() -> T) -> T {
        let before = LENT.replace(self.clone());
        let result = work();
        LENT.set(before);
        result
    }
}

pub fn join<A, B: Send>(here: impl FnOnce() -> A, aside: impl FnOnce() -> B + Send) -> (A, B) {
    let Threads(Some(helpers)) = LENT.with_borrow(Threads::clone) else { return (here(), aside()) };
    let mut second = None;
    let first = helpers.in_place_scope(|scope| {
        scope.spawn(|_| second = Some(aside()));
        here()
    });
    (first, second.expect("the scope has waited for it"))
}

/// Does `work`, a light pass over a picture, on the caller alone unless that has enough `pixels`.
pub fn if_worthwhile<T>(pixels: usize, work: impl FnOnce() -> T) -> T {
    if pixels < LEAST_SHARED_PIXELS { Threads(None).lend(work) } else { work() }
}

/// Starts `tasks` in their order, each as soon as a thread is free.
pub fn share<const N: usize>(tasks: [&mut (dyn FnMut() + Send); N]) {
    for_each(tasks.into_iter(), || (), |(), task| task());
}

/// Shares `items` out. Each thread that gets any makes its own `scratch`.
pub fn for_each<T, S>(
    items: impl Iterator<Item = T> + Send,
    scratch: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) + Sync,
) {
    let items = Mutex::new(items);
    let drain = || {
        let mut own = None;
        std::iter::from_fn(|| items.lock().next()).for_each(|item| work(own.get_or_insert_with(&scratch), item));
    };
    let Threads(Some(helpers)) = LENT.with_borrow(Threads::clone) else { return drain() };
    helpers.in_place_scope(|scope| {
        (0..helpers.current_num_threads()).for_each(|_| scope.spawn(|_| drain()));
        drain();
    });
}
