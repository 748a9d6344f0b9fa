//! What the planner knows of the processor.

use crate::nest::{Class, Node, Statement};

/// The vector unit and caches that schedules are fitted to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Machine {
    /// The width of one vector register; 0 where there is no vector unit.
    pub vector_bytes: u32,
    /// How many vector registers there are.
    pub vector_registers: u32,
    /// Whether a multiply and an add run as one instruction.
    pub fused_multiply_add: bool,
    /// The size of the first-level data cache.
    pub l1_bytes: u64,
    /// The size of the second-level cache.
    pub l2_bytes: u64,
    /// The share of the last-level cache that one core can count on.
    pub l3_bytes: u64,
}

impl Default for Machine {
    /// SSE2, and caches that most current processors match or exceed.
    fn default() -> Machine {
        Machine {
            vector_bytes: 16,
            vector_registers: 16,
            fused_multiply_add: false,
            l1_bytes: 32 << 10,
            l2_bytes: 1 << 20,
            l3_bytes: 8 << 20,
        }
    }
}

impl Machine {
    /// How many lanes fit a register, for the widest type that these statements compute with.
    pub(crate) fn lanes<'a>(&self, statements: impl Iterator<Item = &'a Statement>) -> i64 {
        let operations = statements.flat_map(|statement| &statement.operations);
        let numbers = operations.filter(|op| {
            matches!(op.ty.class, Class::Int | Class::Float)
                && !matches!(op.node, Node::Index(_) | Node::Invariant(_))
        });
        i64::from(self.vector_bytes / numbers.map(|operation| operation.ty.bytes).max().unwrap_or(8))
            .clamp(1, 32)
    }
}
