//! Takes apart a store that `instcombine` has merged into a loop's header, which hides a running total.
//!
//! ```text
//! t = 0                                          *p = 0
//! loop { *p = t; if done break; t = *p + x }  =>   loop { if done break; *p = *p + x }
//! ```

use crate::analysis::Flow;
use crate::ir::{Builder, Op};
use itertools::Itertools;

/// The flow stays valid.
pub fn separate(flow: &Flow) -> bool {
    let mut changed = false;
    for id in flow.loops.ids() {
        let header = flow.loops[id].header;
        let first = header.instructions().find(|at| !at.is(Op::Phi) && !at.is_debug_marker());
        let Some(store) = first.filter(|first| first.is(Op::Store)) else { continue };
        let (phi, address) = (store.operand(0), store.operand(1));
        let is_merged = phi.is(Op::Phi)
            && phi.block() == Some(header)
            && phi.users().exactly_one().is_ok()
            && !flow.defines(id, address)
            && phi.incoming().all(|(_, from)| from.ends_in_jump() && flow.cfg.index(from).is_some());
        if is_merged {
            for (value, from) in phi.incoming() {
                Builder::before(from.terminator()).copy(store, &[value, address]);
            }
            store.erase();
            phi.replace_with(phi.ty().undef());
            changed = true;
        }
    }
    changed
}
