//! Gives a narrow counter that is extended inside its loop a wide twin, and retires the narrow one.
//!
//! ```text
//! i = phi i32 [0], [i + 1]            w = phi i64 [0], [w + 1]
//! use(sext(i * 3 + c))          =>    use(w * 3 + sext(c))
//! ```
//!
//! An operation is widened only if it does not wrap. Its wide result then fits the narrow type, so it has
//! `nsw`, and `nuw` too where it stands for an unsigned reading.

use super::own_blocks;
use crate::analysis::evolution::Sign;
use crate::analysis::loops::LoopId;
use crate::ir::{Flags, Op, Type, Value};
use crate::scalar::editor::Editor;
use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// How many operations may lie between a counter and its extension.
const MAX_DEPTH: u32 = 12;

pub fn widen(editor: &mut Editor, loops: &[LoopId]) {
    let flow = editor.flow;
    let blocks = loops.iter().flat_map(|&id| own_blocks(flow, id));
    let is_used = |at: &Value| at.users().next().is_some();
    let instructions: Vec<Value> = blocks.flat_map(|block| block.instructions()).filter(is_used).collect();
    let Some(register) = editor.evolution.bits(editor.module.int_type(8).pointer_in(0)) else { return };
    let ty = editor.module.int_type(register);
    let mut widener = Widener {
        editor,
        ty,
        loops: loops.iter().copied().collect(),
        twins: FxHashMap::default(),
        counters: IndexMap::default(),
    };
    for &extension in instructions.iter().filter(|at| at.ty() == ty) {
        widener.replace_extension(extension);
    }
    if widener.counters.is_empty() {
        return;
    }
    for &instruction in &instructions {
        widener.replace_comparison(instruction);
    }
    for (narrow, wide) in widener.counters {
        narrow.hand_debug_markers_to(wide);
        let first = wide.block().expect("a placed phi").first_after_phis();
        let truncated = editor.resize(Op::Trunc, wide, narrow.ty(), first);
        editor.replace(narrow, truncated);
    }
}

struct Widener<'e, 'a> {
    editor: &'e mut Editor<'a>,
    /// The integer type that is as wide as an address.
    ty: Type,
    loops: FxHashSet<LoopId>,
    /// A value's extension, where that is computed from a wide counter.
    twins: FxHashMap<(Value, Sign), Option<Value>>,
    /// The narrow phis that have a twin.
    counters: IndexMap<Value, Value, FxBuildHasher>,
}

impl Widener<'_, '_> {
    fn replace_extension(&mut self, extension: Value) -> Option<()> {
        let sign = Sign::BOTH.into_iter().find(|sign| extension.is(sign.extension()))?;
        let sign = if extension.flags().contains(Flags::NNEG) { Sign::Signed } else { sign };
        let wide = self.twin(extension.operand(0), sign, Some(MAX_DEPTH))?;
        self.editor.replace(extension, wide);
        Some(())
    }

    fn replace_comparison(&mut self, comparison: Value) -> Option<()> {
        let predicate = comparison.predicate()?;
        let sides = [comparison.operand(0), comparison.operand(1)];
        let signs =
            Sign::BOTH.into_iter().filter(|&sign| predicate.is_equality() || sign == Sign::of(predicate));
        let (sign, twins) = signs
            .map(|sign| (sign, sides.map(|side| self.twin(side, sign, None))))
            .find(|(_, twins)| twins.iter().any(Option::is_some))?;
        // Extending a value that changes would cost what the wide comparison saves.
        let id = self.editor.flow.loop_of(comparison.block()?)?;
        if sides.iter().zip(twins).any(|(&side, twin)| twin.is_none() && self.editor.flow.defines(id, side)) {
            return None;
        }
        let [a, b] = self.extended(sides, twins, sign, comparison);
        let wide = self.editor.before(comparison).icmp(predicate, a, b);
        self.editor.replace(comparison, wide);
        Some(())
    }

    fn extended(
        &mut self,
        values: [Value; 2],
        twins: [Option<Value>; 2],
        sign: Sign,
        point: Value,
    ) -> [Value; 2] {
        [0, 1].map(|side| {
            twins[side].unwrap_or_else(|| self.editor.resize(sign.extension(), values[side], self.ty, point))
        })
    }

    /// The value's extension in terms of wide counters. Without a `depth`, only one that exists already.
    fn twin(&mut self, value: Value, sign: Sign, depth: Option<u32>) -> Option<Value> {
        if let Some(&known) = self.twins.get(&(value, sign)) {
            return known;
        }
        let block = value.block().filter(|_| value.ty().int_bits().is_some_and(|bits| bits > 1))?;
        let id = self.editor.flow.loop_of(block).filter(|id| self.loops.contains(id))?;
        let shared = Sign::BOTH.into_iter().find_map(|other| *self.twins.get(&(value, other))?);
        let twin = match shared.filter(|_| self.reads_alike(value)) {
            Some(shared) => Some(shared),
            None if value.is(Op::Phi) => depth.map(|_| self.widen_counter(value, id, sign))?,
            None => self.widen_operation(value, sign, depth?.checked_sub(1)?),
        };
        self.twins.insert((value, sign), twin);
        twin
    }

    fn reads_alike(&mut self, value: Value) -> bool {
        value.block().is_some_and(|block| {
            let signed = self.editor.evolution.value(value, Sign::Signed, block);
            self.editor.evolution.proves(signed, block)
        })
    }

    fn widen_operation(&mut self, value: Value, sign: Sign, depth: u32) -> Option<Value> {
        let (op, block) = (value.op()?, value.block()?);
        let evolution = &mut self.editor.evolution;
        let exact =
            evolution.exact_result(value, |evolution, operand| evolution.value(operand, sign, block))?;
        if !value.flags().contains(sign.no_wrap()) && !exact.same_as(&evolution.value(value, sign, block)) {
            return None;
        }
        let operands = [value.operand(0), value.operand(1)];
        let twins = operands.map(|operand| self.twin(operand, sign, Some(depth)));
        twins[0].or(twins[1])?;
        let operands = self.extended(operands, twins, sign, value);
        let wide = self.editor.flagged(op, operands, Flags::NSW | sign.no_wrap(), value);
        self.editor.retire(wide);
        Some(wide.named(value.name_with(".wide")))
    }

    fn widen_counter(&mut self, phi: Value, id: LoopId, sign: Sign) -> Option<Value> {
        let editor = &mut *self.editor;
        let (header, preheader) = (editor.flow.loops[id].header, editor.flow.preheader(id)?);
        let (start, next) = (phi.block() == Some(header)).then(|| editor.flow.phi_inputs(id, phi))??;
        let expr = editor.evolution.value(phi, sign, header);
        let step = editor.evolution.recurrence(expr, id)?.step;
        // While the narrow counter has a value, the step is less than its type's size, so adding it is safe.
        if self.counters.contains_key(&phi) || phi.ty().int_bits()? + 2 > self.ty.int_bits()? {
            return None;
        }
        let recipe = editor.plan(step, self.ty, header)?;
        let wide_step = editor.emit(&recipe, preheader.terminator());
        let wide_start = editor.resize(sign.extension(), start, self.ty, preheader.terminator());
        let never_negative = editor.evolution.proves(expr, header) && editor.evolution.proves(step, header);
        let flags = if never_negative { Flags::NSW | Flags::NUW } else { Flags::NSW };

        let next_block = next.block().filter(|&at| !next.is(Op::Phi) && editor.flow.loop_of(at) == Some(id));
        let wide = editor.new_counter(id, wide_start, wide_step, flags, next_block.map(|_| next));
        if next_block.is_some_and(|at| editor.evolution.value(next, sign, at).same_as(&(expr + step))) {
            self.twins.insert((next, sign), Some(wide.next));
            next.hand_debug_markers_to(wide.next);
        }
        self.counters.insert(phi, wide.phi);
        Some(wide.phi)
    }
}
