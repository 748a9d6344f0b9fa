//! Guesses which run-time strides are one element, so that there is a contiguous direction to plan for.

use super::{Lifter, ParamValue};
use crate::affine::Var;
use crate::ir::Op;
use crate::nest::Refusal;
use itertools::Itertools;

impl Lifter<'_> {
    /// Takes the likeliest run-time stride of each array that has no constant one to be one element.
    pub(super) fn pin_strides(&mut self) -> Result<(), Refusal> {
        let pinned_before = self.lessons.pinned.len();
        for (array, uses) in &self.memory.uses.iter().sorted_by_key(|u| u.array).chunk_by(|u| u.array) {
            let (mut steps, mut element) = (Vec::new(), i128::MAX);
            for used in uses {
                let targets = self.memory.targets[&(used.instruction, used.is_write)]
                    .iter()
                    .filter(|t| t.array == array);
                for offset in targets.filter_map(|target| target.offset.as_ref()) {
                    steps.extend(
                        offset.vars().filter(|var| !var.is_param()).map(|var| offset.coefficient(var)),
                    );
                }
                element = element
                    .min(used.instruction.accessed().map_or(1, |(_, ty)| self.layout.store_size(ty).into()));
            }
            let plain = steps.iter().filter(|step| step.degree() == 1 && step.terms().len() == 1);
            let strides =
                plain.map(|step| (step.leading().0[0], step.leading().1.abs())).unique().collect_vec();
            // A lone stride counted in elements is the walk down a column; descriptors count bytes, or come in pairs.
            let is_descriptor = |&&(_, scale): &&(Var, i128)| {
                element % scale == 0
                    && (scale < element || strides.iter().any(|other| other.0 != strides[0].0))
            };
            if steps.iter().all(|step| step.degree() > 0)
                && let Some(&(stride, scale)) =
                    strides.iter().filter(is_descriptor).max_by_key(|(var, _)| self.declaration_order(*var))
            {
                self.lessons.pinned.entry(stride).or_insert((element / scale) as i64);
            }
        }
        if self.lessons.pinned.len() > pinned_before { Err(self.lessons.start_again()) } else { Ok(()) }
    }

    /// In C order, the stride that is passed or stored last is the shortest.
    fn declaration_order(&self, stride: Var) -> i128 {
        match self.lessons.params.get(stride) {
            Some((_, ParamValue::Loaded { address, .. })) => address.constant(),
            Some((_, ParamValue::Outside(value))) if value.is(Op::Load) && value.operand(0).is(Op::Gep) => {
                value.operand(0).gep_offsets(self.layout).map_or(0, |(bytes, _)| bytes.into())
            }
            Some((_, ParamValue::Outside(value))) => value.argument_position().unwrap_or(0) as i128,
            _ => 0,
        }
    }
}
