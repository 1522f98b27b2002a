//! One slot between the thread that reads frames and the loop that tags them.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

pub struct Mailbox<T> {
    slot: Mutex<Slot<T>>,
    changed: Condvar,
}

struct Slot<T> {
    item: Option<T>,
    replaced: u64,
    closed: bool,
}

pub enum Delivery<T> {
    /// With the number of older items that it replaced.
    Item(T, u64),
    Nothing,
    Closed,
}

impl<T> Mailbox<T> {
    pub fn new() -> Self {
        Self {
            slot: Mutex::new(Slot {
                item: None,
                replaced: 0,
                closed: false,
            }),
            changed: Condvar::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Slot<T>> {
        self.slot
            .lock()
            .expect("nothing panics while holding the slot")
    }

    /// Leaves an item in place of any that waits. False once the mailbox is closed.
    pub fn replace(&self, item: T) -> bool {
        let mut slot = self.lock();
        slot.replaced += u64::from(slot.item.replace(item).is_some());
        self.changed.notify_all();
        !slot.closed
    }

    /// Waits until the slot is free or the mailbox is closed.
    pub fn wait_for_room(&self) {
        drop(
            self.changed
                .wait_while(self.lock(), |slot| slot.item.is_some() && !slot.closed),
        );
    }

    /// Either side may close it. An item that waits is still delivered.
    pub fn close(&self) {
        self.lock().closed = true;
        self.changed.notify_all();
    }

    pub fn take(&self, patience: Duration) -> Delivery<T> {
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), patience, |slot| {
                slot.item.is_none() && !slot.closed
            });
        let mut slot = waited.expect("nothing panics while holding the slot").0;
        self.changed.notify_all();
        match slot.item.take() {
            Some(item) => Delivery::Item(item, std::mem::take(&mut slot.replaced)),
            None if slot.closed => Delivery::Closed,
            None => Delivery::Nothing,
        }
    }
}

#[test]
fn the_newest_item_wins_and_outlasts_the_closing() {
    let mailbox = Mailbox::new();
    assert!(matches!(mailbox.take(Duration::ZERO), Delivery::Nothing));
    assert!((1..=3).all(|item| mailbox.replace(item)));
    mailbox.close();
    assert!(matches!(mailbox.take(Duration::ZERO), Delivery::Item(3, 2)));
    assert!(matches!(mailbox.take(Duration::ZERO), Delivery::Closed));
    assert!(!mailbox.replace(4));
}
