//! A hash table that numbers its keys, and finds many at once.
//!
//! A large vocabulary does not fit the cache. The standard map branches on each key that it loads,
//! so its misses come one after another; here a batch's loads overlap, which is twice as fast.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

/// The number of a key that is not in the table.
pub(super) const ABSENT: u32 = u32::MAX;

/// Different keys, numbered in the order in which they came.
pub(super) struct Numbering<K> {
    keys: Vec<K>,
    /// Numbers, by open addressing. The length is a power of two, and at least half are absent.
    slots: Vec<u32>,
    hasher: RandomState,
}

impl<K: Copy + Eq + Hash> Default for Numbering<K> {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    /// The earlier of the `keys` are the quicker to find.
    pub fn of(keys: Vec<K>) -> Self {
        let mut numbering = Self { keys, slots: Vec::new(), hasher: RandomState::default() };
        numbering.spread(2 * numbering.keys.len());
        numbering
    }

    fn spread(&mut self, least_slots: usize) {
        self.slots = vec![ABSENT; least_slots.max(1024).next_power_of_two()];
        for (number, &key) in (0..).zip(&self.keys) {
            let mut slot = self.home(key);
            while self.slots[slot] != ABSENT {
                slot = (slot + 1) & (self.slots.len() - 1);
            }
            self.slots[slot] = number;
        }
    }

    pub fn keys(&self) -> &[K] {
        &self.keys
    }

    /// Forgets the keys, and keeps the room.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.slots.fill(ABSENT);
    }

    #[inline]
    fn home(&self, key: K) -> usize {
        self.hasher.hash_one(key) as usize & (self.slots.len() - 1)
    }

    /// The slot that has the key, or the empty one that it would take.
    #[inline]
    fn slot(&self, key: K) -> usize {
        let mut slot = self.home(key);
        while self.keys.get(self.slots[slot] as usize).is_some_and(|&other| other != key) {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    /// The key's number, or [`ABSENT`].
    #[inline]
    pub fn find(&self, key: K) -> u32 {
        self.slots[self.slot(key)]
    }

    /// The key's number. It is added if it is new.
    #[inline]
    pub fn number(&mut self, key: K) -> u32 {
        let slot = self.slot(key);
        if self.slots[slot] != ABSENT {
            return self.slots[slot];
        }
        let number = self.keys.len() as u32;
        self.slots[slot] = number;
        self.keys.push(key);
        if 2 * self.keys.len() > self.slots.len() {
            self.spread(2 * self.slots.len());
        }
        number
    }

    /// Appends what [`Self::find`] gives for each key.
    pub fn find_all(&self, keys: &[K], numbers: &mut Vec<u32>) {
        /// The key's first slot holds another.
        const DISPLACED: u32 = ABSENT - 1;
        let start = numbers.len();
        numbers.extend(keys.iter().map(|&key| self.slots[self.home(key)]));
        let Some(last) = self.keys.len().checked_sub(1) else { return };
        for (number, &key) in numbers[start..].iter_mut().zip(keys) {
            let is_settled = (self.keys[last.min(*number as usize)] == key) | (*number == ABSENT);
            *number = std::hint::select_unpredictable(is_settled, *number, DISPLACED);
        }
        for (number, &key) in numbers[start..].iter_mut().zip(keys) {
            if *number == DISPLACED {
                *number = self.find(key);
            }
        }
    }
}
