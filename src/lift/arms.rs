//! Finds branches on data whose arms all end by writing one cell. They are read as one write, of a choice.
//!
//! ```text
//! if (x[i] < 0) y[i] = -x[i]; else y[i] = x[i] * 2;    =>    y[i] = x[i] < 0 ? -x[i] : x[i] * 2
//! ```
//!
//! Apart, the stores would each need a mask, and would depend on one another.

use super::Lifter;
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Block, Op, Value};
use itertools::Itertools;

impl Lifter<'_> {
    /// The store that ends each way into `join`, in program order, if they are all to the same cell.
    pub(super) fn joined_stores(&self, join: Block) -> Option<Vec<Value>> {
        let place = self.places.get(&join).filter(|place| place.edges.len() > 1)?;
        let arms = || place.edges.iter().map(|edge| edge.from);
        let is_arm = |arm: Block| arm.ends_in_jump() && self.loops_at(arm) == place.loops;
        let is_guarded = |arm: Block| self.places.get(&arm).is_some_and(|place| place.is_guarded);
        if !arms().all(is_arm) || !arms().any(is_guarded) {
            return None;
        }
        let stores: Vec<Value> = arms().map(closing_store).collect::<Option<_>>()?;
        let cell = |&store: &Value| {
            let [target] = &self.memory.targets.get(&(store, true))?[..] else { return None };
            Some((target.array, target.offset.as_ref()?, store.operand(0).ty(), store.alignment()))
        };
        stores.iter().map(cell).all_equal_value().ok()??;
        Some(stores.into_iter().sorted_by_key(|store| self.trace.positions[store]).collect())
    }
}

/// The store after which nothing in the block touches memory.
pub fn closing_store(block: Block) -> Option<Value> {
    let mut earlier = block.terminator().preceding();
    earlier.find(|&at| effect(at) != Effect::Pure && !at.is_debug_marker()).filter(|at| at.is(Op::Store))
}
