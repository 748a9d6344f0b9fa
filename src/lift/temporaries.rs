//! Finds the arrays whose contents nobody reads once the region has run.

use super::{Lifted, ParamValue};
use crate::affine::Var;
use crate::analysis::Flow;
use crate::analysis::alias::underlying_object;
use crate::ir::{MemoryIntrinsic, Op, Value};
use crate::nest::Home;
use itertools::Itertools;

/// The functions that give memory back without looking at it.
const DEALLOCATORS: [&str; 5] = ["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "__rust_dealloc"];
/// An object with more uses than this is not followed.
const MAX_USES: usize = 512;

impl Lifted {
    /// The arrays that are allocated for this run of the region, and read only inside it.
    pub fn temporaries(&self, flow: &Flow) -> Vec<usize> {
        let objects = self.nest.arrays.iter().map(|array| match &array.home {
            Home::Memory(base) => match base.vars().next()? {
                Var::Param(index) => self.params[usize::from(index)].source().map(underlying_object),
                _ => None,
            },
            _ => None,
        });
        let objects = objects.collect_vec();
        let is_temporary = |object: Value| {
            (object.is(Op::Alloca)
                || (object.is_instruction() && object.value_attribute("noalias").is_some()))
                && object.block().is_some_and(|block| flow.loop_of(block) == flow.loop_of(self.region.entry))
                && objects.iter().filter(|&&other| other == Some(object)).count() == 1
                && self.is_read_only_inside(object)
        };
        objects.iter().positions(|object| object.is_some_and(is_temporary)).collect()
    }

    fn is_read_only_inside(&self, object: Value) -> bool {
        let is_fetched = |load: Value| {
            self.params
                .iter()
                .any(|param| matches!(param, ParamValue::Loaded { load: own, .. } if *own == load))
        };
        let mut pending = object.users().map(|user| (user, object)).collect_vec();
        for _ in 0..MAX_USES {
            let Some((user, pointer)) = pending.pop() else { return true };
            let is_harmless = match user.op() {
                Some(Op::Gep | Op::BitCast) => {
                    pending.extend(user.users().map(|next| (next, user)));
                    true
                }
                Some(Op::Load) => {
                    !is_fetched(user) && user.block().is_some_and(|block| self.region.blocks.contains(&block))
                }
                Some(Op::Store) => user.operand(0) != pointer,
                Some(Op::ICmp) => true,
                _ => {
                    user.memory_intrinsic() == Some(MemoryIntrinsic::Set)
                        || user.intrinsic().is_some_and(|name| name.starts_with("lifetime."))
                        || user.callee().is_some_and(|callee| {
                            !callee.has_body() && DEALLOCATORS.contains(&callee.name().as_str())
                        })
                }
            };
            if !is_harmless {
                return false;
            }
        }
        false
    }
}
