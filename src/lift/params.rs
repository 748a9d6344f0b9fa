//! Parameters: values that stay the same while the nest runs, wherever the source computes them.

use super::{Lifter, MAX_CHAIN};
use crate::affine::{Aff, Poly, Var};
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Block, Op, Predicate, Type, Value};
use crate::nest::Param;
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// How many blocks ahead of the region are searched for a load that it repeats.
const LOOK_BACK: usize = 4;

/// How the emitter gets a parameter, ahead of the loops.
#[derive(Clone)]
pub enum ParamValue {
    Outside(Value),
    Loaded {
        load: Value,
        address: Poly,
    },
    /// The instruction, applied to other parameters.
    Computed {
        instruction: Value,
        operands: Vec<Var>,
    },
    /// A polynomial of other parameters that is too much for the solver, divided exactly.
    Derived {
        numerator: Poly,
        divisor: i64,
    },
}

/// Parameters with equal keys have equal values.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Value(Value),
    Loaded(Type, Poly),
    Computed(Op, Option<Predicate>, Type, Vec<Var>),
    Derived(Poly, i64),
}

#[derive(Default)]
pub struct Params {
    pub values: Vec<ParamValue>,
    pub described: Vec<Param>,
    known: FxHashMap<Key, Var>,
}

impl Params {
    fn intern(&mut self, value: ParamValue) -> Var {
        let (key, inputs) = match &value {
            ParamValue::Outside(outside) => (Key::Value(*outside), Vec::new()),
            ParamValue::Loaded { load, address } => {
                (Key::Loaded(load.ty(), address.clone()), address.vars().collect())
            }
            ParamValue::Derived { numerator, divisor } => {
                (Key::Derived(numerator.clone(), *divisor), numerator.vars().collect())
            }
            ParamValue::Computed { instruction, operands } => {
                let is_plain =
                    |&op: &Op| op.is_binary() || op.is_cast() || matches!(op, Op::ICmp | Op::Select);
                let is_integer = instruction.operands().all(|operand| operand.ty().int_bits().is_some());
                let key = match instruction.op().filter(|op| is_integer && is_plain(op)) {
                    Some(op) => {
                        Key::Computed(op, instruction.predicate(), instruction.ty(), operands.clone())
                    }
                    None => Key::Value(*instruction),
                };
                (key, operands.clone())
            }
        };
        *self.known.entry(key).or_insert_with(|| {
            let (index, source) = (self.values.len(), value.source());
            self.described.push(Param {
                name: source.and_then(display_name).unwrap_or_else(|| format!("p{index}")),
                bits: source.map_or(Some(64), |source| source.ty().int_bits()),
                is_fetched: !matches!(value, ParamValue::Outside(_))
                    && source.is_some_and(|s| effect(s) != Effect::Pure),
                inputs,
            });
            self.values.push(value);
            Var::Param(index as u16)
        })
    }

    /// A parameter for a value that is only pretended to be one.
    pub fn stand_in(&mut self, value: Value) -> Var {
        self.intern(ParamValue::Outside(value))
    }

    pub fn derive(&mut self, numerator: Poly, divisor: i64) -> Var {
        self.intern(ParamValue::Derived { numerator, divisor })
    }

    pub fn get(&self, var: Var) -> Option<(&Param, &ParamValue)> {
        let Var::Param(index) = var else { return None };
        Some((&self.described[usize::from(index)], &self.values[usize::from(index)]))
    }

    pub fn is_pointer(&self, var: Var) -> bool {
        self.get(var).is_some_and(|(param, _)| param.bits.is_none())
    }
}

impl ParamValue {
    /// A value of the source that equals the parameter.
    pub fn source(&self) -> Option<Value> {
        match *self {
            ParamValue::Outside(value)
            | ParamValue::Loaded { load: value, .. }
            | ParamValue::Computed { instruction: value, .. } => Some(value),
            ParamValue::Derived { .. } => None,
        }
    }
}

/// A value's own name, a constant's digits, or an unnamed argument's position.
pub fn display_name(value: Value) -> Option<String> {
    (Some(value.name()).filter(|name| !name.is_empty()))
        .or_else(|| value.as_int().map(|int| int.to_string()))
        .or_else(|| value.as_float().map(|float| format!("{:?}", float as f32)))
        .or_else(|| value.argument_position().map(|position| format!("arg{}", position + 1)))
}

impl Lifter<'_> {
    /// The parameter that `value` equals in every iteration, if there is one.
    pub(super) fn invariant(&mut self, value: Value) -> Option<Var> {
        if !self.is_inside(value) {
            return Some(self.lessons.params.intern(ParamValue::Outside(value)));
        }
        if let Some(&known) = self.invariants.get(&value) {
            return known;
        }
        // A cycle through a phi finds this entry, and gives up.
        self.invariants.insert(value, None);
        let found = self.deeper(|this| this.find_invariant(value));
        self.invariants.insert(value, found);
        found
    }

    fn find_invariant(&mut self, value: Value) -> Option<Var> {
        let param = match effect(value) {
            _ if self.lessons.varying.contains(&value) => return None,
            _ if value.is(Op::Phi) => return self.invariant_phi(value),
            Effect::Reads if value.is(Op::Load) && value.operand(0).ty().address_space() == 0 => {
                let address = self.symbol(value.operand(0))?.single().filter(|a| a.is_parametric())?.clone();
                if let Some(earlier) = self.loaded_ahead(value.ty(), &address) {
                    self.memory.reloads.insert(value);
                    return self.invariant(earlier);
                }
                ParamValue::Loaded { load: value, address }
            }
            Effect::Pure | Effect::MayTrap => {
                let operands =
                    value.operands().map(|operand| self.invariant(operand)).collect::<Option<_>>()?;
                ParamValue::Computed { instruction: value, operands }
            }
            _ => return None,
        };
        Some(self.lessons.params.intern(param))
    }

    /// The parameter that a web of phis passes round, if it is the only value to enter the web.
    fn invariant_phi(&mut self, phi: Value) -> Option<Var> {
        let (mut web, mut visited, mut found) = (IndexSet::from([phi]), 0, None);
        while let Some(&value) = web.get_index(visited) {
            visited += 1;
            if value.is(Op::Phi) && self.is_inside(value) && !self.lessons.varying.contains(&value) {
                web.extend(value.incoming().map(|(input, _)| input));
                continue;
            }
            let param = self.invariant(value)?;
            if *found.get_or_insert(param) != param {
                return None;
            }
        }
        found
    }

    /// A load from `address` on the way to the region, after which nothing is written.
    fn loaded_ahead(&mut self, ty: Type, address: &Poly) -> Option<Value> {
        let (flow, entry) = (self.flow, self.region.entry);
        // An earlier loop may yet be rebuilt, and then hands on only the values that its exit phis name.
        let is_open = |&block: &Block| flow.loop_of(block).is_none_or(|id| flow.contains(id, entry));
        let blocks = std::iter::successors(Some(entry), |block| {
            block.predecessors().exactly_one().ok().filter(is_open)
        });
        let backwards =
            blocks.take(LOOK_BACK).flat_map(|block| block.instructions().collect_vec().into_iter().rev());
        let is_harmless = |&earlier: &Value| {
            matches!(effect(earlier), Effect::Pure | Effect::MayTrap | Effect::Marker | Effect::Reads)
        };
        let mut loads =
            backwards.take(MAX_CHAIN).take_while(is_harmless).filter(|v| v.is(Op::Load) && v.ty() == ty);
        loads.find(|load| {
            self.symbol(load.operand(0))
                .is_some_and(|own| own.needs.is_empty() && own.single() == Some(address))
        })
    }

    /// `value` as an affine form, with its awkward invariant terms gathered into one new parameter.
    pub(super) fn affine(&mut self, value: &Poly) -> Option<Aff> {
        let params = &mut self.lessons.params;
        let (awkward, plain) =
            value.partition(|term| term.len() > 1 || term.iter().any(|&var| params.is_pointer(var)));
        if awkward.is_zero() {
            return plain.as_affine();
        }
        let sign = awkward.leading().1.signum();
        awkward
            .is_parametric()
            .then(|| Some(plain.as_affine()? + params.derive(&awkward * sign, 1) * sign as i64))?
    }
}
