//! A budget for the memory of the pictures that are being decoded, so that large ones wait their
//! turn.

use std::sync::{Condvar, Mutex, PoisonError};

/// Eight 12-megapixel JPEGs fit with room to spare. A picture that needs more goes alone.
const BUDGET: u64 = 512 << 20;

static TAKEN: Mutex<u64> = Mutex::new(0);
static FREED: Condvar = Condvar::new();

/// A share of the budget, which is given back when it is dropped. A thread must not ask for one
/// while it holds another.
pub struct Reservation(u64);

impl Reservation {
    pub fn wait_for(bytes: u64) -> Self {
        let taken = super::lock(&TAKEN);
        let must_wait = |taken: &mut u64| *taken > 0 && *taken + bytes > BUDGET;
        let mut taken = FREED
            .wait_while(taken, must_wait)
            .unwrap_or_else(PoisonError::into_inner);
        *taken += bytes;
        Self(bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *super::lock(&TAKEN) -= self.0;
        FREED.notify_all();
    }
}

#[test]
fn what_is_held_at_once_is_within_the_budget_or_one_picture() {
    let held = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for bytes in [BUDGET / 3, BUDGET / 2, BUDGET / 2 + 1, 3 * BUDGET] {
            let held = &held;
            scope.spawn(move || {
                for _ in 0..200 {
                    let _reservation = Reservation::wait_for(bytes);
                    held.lock().unwrap().push(bytes);
                    std::thread::yield_now();
                    let mut held = held.lock().unwrap();
                    assert!(
                        held.len() == 1 || held.iter().sum::<u64>() <= BUDGET,
                        "{held:?}"
                    );
                    held.retain(|&other| other != bytes);
                }
            });
        }
    });
}
