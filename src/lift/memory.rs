//! Sorts loads and stores into arrays, and finds out which arrays could overlap.

use super::symbolic::{need, within};
use super::walk::{Place, unknown_call};
use super::{Lifter, ParamValue};
use crate::affine::{Aff, Poly, System, Var};
use crate::analysis::alias::{distinct_objects, scopes_disjoint, tbaa_disjoint, underlying_object};
use crate::ir::{MemoryIntrinsic, Op, Value};
use crate::nest::{Array, Assumption, Cause, Claim, Home, Reason, Refusal, Touch};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Where an access goes, in the iterations of `when`.
#[derive(Clone)]
pub struct Target {
    pub when: System,
    pub array: usize,
    /// `None` if it depends on data.
    pub offset: Option<Poly>,
}

/// One pointer that an instruction reads or writes through.
struct Use {
    instruction: Value,
    array: usize,
    is_write: bool,
    is_indirect: bool,
    /// Its `Touches` among the nest's assumptions.
    assumptions: std::ops::Range<usize>,
}

/// An instruction that could be run ahead of the loops, should a parameter need it.
struct Offer {
    instruction: Value,
    position: usize,
    /// Under these conditions the source runs it in the loops' first iteration, or failing that, in any.
    at_once: Option<System>,
    ever: Option<System>,
}

#[derive(Default)]
pub struct Memory {
    /// By instruction, and whether the pointer is written through.
    pub targets: FxHashMap<(Value, bool), Vec<Target>>,
    /// The bytes that each `memset` and `memcpy` covers.
    pub lengths: FxHashMap<Value, Poly>,
    pub errno_calls: Vec<Value>,
    pub declares_scopes: bool,
    uses: Vec<Use>,
    offers: Vec<Offer>,
}

#[derive(PartialEq)]
pub enum Settled {
    Done,
    Retry,
}

impl Lifter<'_> {
    pub(super) fn read_access(&mut self, instruction: Value, place: &Place) -> Result<(), Refusal> {
        let Some((pointer, ty)) = instruction.accessed() else { return Ok(()) };
        let bytes = i128::from(self.layout.store_size(ty));
        if bytes == 0 || bytes > 16 {
            return Err(Cause::Subscript.because("the loops load or store a whole array or struct"));
        }
        self.read_pointer(instruction, pointer, instruction.is(Op::Store), &bytes.into(), place)?;
        if instruction.is(Op::Load) {
            self.offer_fetch(instruction, place);
        }
        Ok(())
    }

    pub(super) fn read_transfer(&mut self, call: Value, place: &Place) -> Result<(), Refusal> {
        let is_copy = match call.memory_intrinsic() {
            Some(MemoryIntrinsic::Copy) => true,
            Some(MemoryIntrinsic::Set) if call.operand(1).as_int().is_some() => false,
            _ => return Err(unknown_call(call)),
        };
        let bits = self.width(call.operand(2).ty()).unwrap_or(64);
        let length = self.symbol(call.operand(2)).map(|length| length.exact(bits, false));
        let Some((bytes, needs)) = length.and_then(|length| Some((length.single()?.clone(), length.needs)))
        else {
            return Err(Cause::Bound.because("the length of a memset or memcpy depends on data"));
        };
        self.assume(&needs, &place.domain);
        self.read_pointer(call, call.operand(0), true, &bytes, place)?;
        if is_copy {
            self.read_pointer(call, call.operand(1), false, &bytes, place)?;
        }
        self.memory.lengths.insert(call, bytes);
        Ok(())
    }

    fn read_pointer(
        &mut self,
        instruction: Value,
        pointer: Value,
        is_write: bool,
        bytes: &Poly,
        place: &Place,
    ) -> Result<(), Refusal> {
        let direct = self.symbol(pointer).and_then(|address| {
            let parts = address
                .cases
                .iter()
                .map(|case| Some((case.when.clone(), self.split_address(&case.value, place)?)));
            Some((parts.collect::<Option<Vec<_>>>()?, address))
        });
        let targets = match direct {
            Some((parts, address)) => {
                self.assume(&address.needs, &place.domain);
                let target = |(when, (base, offset))| Target {
                    when,
                    array: self.array_at(base),
                    offset: Some(offset),
                };
                parts.into_iter().map(target).collect()
            }
            None => {
                let object = Some(underlying_object(pointer)).filter(|_| instruction.accessed().is_some());
                let base = object
                    .filter(|&object| self.width(object.ty()).is_some())
                    .and_then(|object| self.invariant(object));
                let base = base.ok_or_else(|| {
                    Cause::Subscript.because(
                        "rows are reached through pointers that the loops load or compute, and may overlap",
                    )
                })?;
                vec![Target { when: System::new(), array: self.array_at(base.into()), offset: None }]
            }
        };
        for Target { when, array, offset } in &targets {
            // With short pointers, two offsets that differ could still be one address.
            if let (Some(offset), Some(bits @ ..64)) = (offset, self.width(pointer.ty())) {
                self.assume(&within(offset, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, when), &place.domain);
            }
            let start = self.nest.assumptions.len();
            if let Some(offset) = offset.clone() {
                let touch = Touch {
                    array: *array,
                    offset,
                    bytes: bytes.clone(),
                    is_write,
                    is_fetch: false,
                    apart_from: Vec::new(),
                };
                let domains = self.solver.intersect(&place.domain, std::slice::from_ref(when));
                self.nest.assumptions.extend(
                    domains
                        .iter()
                        .map(|domain| need(Reason::NoOverlap, Claim::Touches(touch.clone()), domain)),
                );
            }
            let assumptions = start..self.nest.assumptions.len();
            self.memory.uses.push(Use {
                instruction,
                array: *array,
                is_write,
                is_indirect: offset.is_none(),
                assumptions,
            });
        }
        self.memory.targets.insert((instruction, is_write), targets);
        Ok(())
    }

    /// An address as the start of an array and an offset into it.
    fn split_address(&self, address: &Poly, place: &Place) -> Option<(Poly, Poly)> {
        let params = &self.lessons.params;
        let is_addend = |&var: &Var| var.is_param() && address.coefficient(var).as_constant() == Some(1);
        let is_integer_address = |&var: &Var| {
            params.get(var).is_some_and(|(param, _)| param.bits == Some(64))
                && !place.domain.iter().flatten().any(|c| c.uses(var))
        };
        let base = match address.vars().filter(|&var| params.is_pointer(var)).at_most_one().ok()? {
            Some(pointer) => Poly::from(Some(pointer).filter(is_addend)?),
            None => match address.vars().filter(is_addend).find(is_integer_address) {
                Some(integer) => integer.into(),
                // Rounded, so that `a[i]` and `a[i + 1]` at a fixed address share their array.
                None => ((address.constant() + (1 << 15)) >> 16 << 16).into(),
            },
        };
        Some(address.clone() - &base).filter(Poly::is_linear_in_iterators).map(|offset| (base, offset))
    }

    fn array_at(&mut self, base: Poly) -> usize {
        let own_name = base
            .vars()
            .next()
            .and_then(|var| self.lessons.params.get(var))
            .map(|(param, _)| param.name.clone());
        let name = own_name.unwrap_or_else(|| format!("{:#x}", base.constant()));
        let home = Home::Memory(base);
        self.nest
            .arrays
            .iter()
            .position(|array| array.home == home)
            .unwrap_or_else(|| self.new_array(name, home))
    }

    pub(super) fn new_array(&mut self, name: String, home: Home) -> usize {
        self.nest.arrays.push(Array { name, home, strides: Vec::new() });
        self.nest.arrays.len() - 1
    }

    pub(super) fn offer_fetch(&mut self, instruction: Value, place: &Place) {
        let is_fixed = match self.memory.targets.get(&(instruction, false)) {
            Some(targets) => {
                targets.iter().all(|target| target.offset.as_ref().is_some_and(Poly::is_parametric))
            }
            None => self.invariant(instruction).is_some(),
        };
        if !is_fixed || place.is_guarded {
            return;
        }
        // The start of a loop runs whatever its bound is, which may be the very value to fetch.
        let (mut loops, mut domain, mut is_at_start) = (&place.loops[..], &place.domain, place.is_at_start());
        let everywhere = vec![System::new()];
        while let Some((&index, outer)) = loops.split_last().filter(|_| is_at_start) {
            let before = self.loops[index].blocks.and_then(|blocks| self.places.get(&blocks.preheader));
            (loops, domain) = (outer, before.map_or(&everywhere, |before| &before.domain));
            is_at_start = before.is_some_and(Place::is_at_start);
        }
        let firsts = loops.iter().flat_map(|&index| {
            let (when, start) = &self.loops[index].first[0];
            when.iter().cloned().chain((start - Var::iter(self.loops[index].depth)).is_zero())
        });
        let reached = |also: &[Aff]| {
            domain
                .iter()
                .find_map(|piece| self.solver.project_exactly(&[piece, also].concat(), Var::is_param))
        };
        let (at_once, ever) = (reached(&firsts.collect_vec()), reached(&[]));
        self.memory.offers.push(Offer { instruction, position: self.nest.assumptions.len(), at_once, ever });
    }

    /// Takes the likeliest run-time stride of each array that has no constant one to be one element.
    pub(super) fn pin_strides(&mut self) -> bool {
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
        self.lessons.pinned.len() > pinned_before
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

    /// Every parameter that the nest needs, and those that they are computed from.
    pub(super) fn used_params(&self) -> IndexSet<Var> {
        let mut used: IndexSet<Var> = self
            .nest
            .statement_params()
            .chain(self.nest.assumptions.iter().flat_map(Assumption::params))
            .collect();
        let mut next = 0;
        while let Some((param, _)) = used.get_index(next).and_then(|&var| self.lessons.params.get(var)) {
            used.extend(&param.inputs);
            next += 1;
        }
        used
    }

    /// Decides which arrays need no overlap test, and where each fetched parameter may be fetched.
    pub(super) fn settle_memory(&mut self) -> Result<Settled, Refusal> {
        let written = self.memory.uses.iter().filter(|u| u.is_write).map(|u| u.array).unique().collect_vec();
        let apart = self
            .memory
            .uses
            .iter()
            .map(|u| written.iter().copied().filter(|&w| self.is_apart(u, w)).collect_vec())
            .collect_vec();
        self.check_unbounded(&written, &apart)?;
        for (used, apart_from) in self.memory.uses.iter().zip(&apart) {
            for assumption in &mut self.nest.assumptions[used.assumptions.clone()] {
                if let Claim::Touches(touch) = &mut assumption.claim {
                    touch.apart_from = apart_from.clone();
                }
            }
        }
        let mut fetches: Vec<(Var, usize)> = Vec::new();
        // The conditions for one fetch can bring in further parameters.
        loop {
            let is_new = |&var: &Var| {
                self.lessons.params.get(var).is_some_and(|(p, _)| p.is_fetched)
                    && fetches.iter().all(|f| f.0 != var)
            };
            let conditions = fetches
                .iter()
                .map(|&(_, offer)| &self.memory.offers[offer])
                .flat_map(|o| o.at_once.iter().chain(&o.ever));
            let Some(param) =
                self.used_params().into_iter().chain(conditions.flatten().flat_map(Aff::vars)).find(is_new)
            else {
                break;
            };
            let offered = self.memory.offers.iter().map(|offer| offer.instruction).collect_vec();
            let offer = offered.iter().position(|&instruction| self.invariant(instruction) == Some(param));
            let is_stable = |instruction: Value| {
                let mut reads =
                    self.memory.uses.iter().zip(&apart).filter(|(u, _)| u.instruction == instruction);
                reads.all(|(read, apart_from)| {
                    !written.contains(&read.array) || apart_from.contains(&read.array)
                })
            };
            match offer.filter(|&offer| is_stable(offered[offer])) {
                Some(offer) => fetches.push((param, offer)),
                None => return self.treat_as_varying(param),
            }
        }
        let is_undisturbed = self.region.side_exits.is_empty()
            && fetches.iter().all(|&(_, offer)| {
                let mut reads = self
                    .memory
                    .uses
                    .iter()
                    .zip(&apart)
                    .filter(|(u, _)| u.instruction == self.memory.offers[offer].instruction);
                reads.all(|(_, apart_from)| apart_from.len() == written.len())
            });
        for (param, offer) in fetches.into_iter().sorted_by_key(|&(_, offer)| std::cmp::Reverse(offer)) {
            let Offer { instruction, position, at_once, ever } = &self.memory.offers[offer];
            let Some(domain) = at_once.clone().or(ever.clone().filter(|_| is_undisturbed)) else {
                return self.treat_as_varying(param);
            };
            let mut steps =
                vec![Assumption { reason: Reason::InvariantLoad, claim: Claim::Fetch(param), domain }];
            let read = self.memory.uses.iter().find(|used| used.instruction == *instruction);
            if let Some(Claim::Touches(touch)) = read
                .and_then(|read| read.assumptions.clone().next())
                .map(|at| &self.nest.assumptions[at].claim)
            {
                steps.push(need(
                    Reason::InvariantLoad,
                    Claim::Touches(Touch { is_fetch: true, ..touch.clone() }),
                    &System::new(),
                ));
            }
            self.nest.assumptions.splice(position..position, steps);
        }
        self.forget_unread_touches();
        Ok(Settled::Done)
    }

    /// Loads that became parameters, or feed nothing, need no overlap test as arrays.
    fn forget_unread_touches(&mut self) {
        let accessed: IndexSet<usize> =
            self.nest.statements.iter().flat_map(|s| &s.accesses).map(|a| a.array).collect();
        self.nest.assumptions.retain(
            |a| !matches!(&a.claim, Claim::Touches(t) if !t.is_fetch && !accessed.contains(&t.array)),
        );
    }

    fn treat_as_varying(&mut self, param: Var) -> Result<Settled, Refusal> {
        let known = self.lessons.varying.len();
        self.lessons
            .varying
            .extend(self.invariants.iter().filter(|&(_, &own)| own == Some(param)).map(|(&value, _)| value));
        if self.lessons.varying.len() == known {
            return Err(Cause::Bound.because("a size or address in memory cannot be read ahead of the loops"));
        }
        Ok(Settled::Retry)
    }

    fn base_value(&self, array: usize) -> Option<Value> {
        let Home::Memory(base) = &self.nest.arrays[array].home else { return None };
        self.lessons.params.get(base.vars().next()?)?.1.source().filter(|value| value.ty().is_pointer())
    }

    /// Whether the source promises that no write to `array` touches what `used` does.
    fn is_apart(&self, used: &Use, array: usize) -> bool {
        let is_disjoint = |write: &Use| {
            let (a, b) = (used.instruction, write.instruction);
            a.accessed().and(b.accessed()).is_some()
                && (tbaa_disjoint(a, b) || (!self.memory.declares_scopes && scopes_disjoint(a, b)))
        };
        self.base_value(used.array).zip(self.base_value(array)).is_some_and(|(a, b)| distinct_objects(a, b))
            || self.memory.uses.iter().filter(|write| write.is_write && write.array == array).all(is_disjoint)
    }

    /// No test can bound an indirect access, nor find `errno`.
    fn check_unbounded(&self, written: &[usize], apart: &[Vec<usize>]) -> Result<(), Refusal> {
        let name = |array: usize| &self.nest.arrays[array].name;
        for (used, apart_from) in self.memory.uses.iter().zip(apart) {
            for &other in written.iter().filter(|&&other| other != used.array && !apart_from.contains(&other))
            {
                let scatters = self
                    .memory
                    .uses
                    .iter()
                    .any(|write| write.array == other && write.is_write && write.is_indirect);
                if used.is_indirect || scatters {
                    let (indirect, rest) =
                        if used.is_indirect { (used.array, other) } else { (other, used.array) };
                    return Err(Cause::Subscript.because(format!(
                        "a subscript of `{}` is not affine, so no test can show that it stays clear of `{}`",
                        name(indirect),
                        name(rest)
                    )));
                }
            }
            let is_int_sized = used
                .instruction
                .accessed()
                .is_some_and(|(_, ty)| ty.int_bits().is_some_and(|bits| bits <= 32));
            let is_lone_cell = self.memory.targets[&(used.instruction, used.is_write)]
                .iter()
                .any(|t| t.offset.as_ref().is_some_and(Poly::is_zero));
            let is_own = self
                .base_value(used.array)
                .is_some_and(|base| base.is(Op::Alloca) || base.value_attribute("noalias").is_some());
            if !self.memory.errno_calls.is_empty() && is_int_sized && is_lone_cell && !is_own {
                return Err(Cause::Call
                    .because(format!("a call sets errno, and `{}` may point to it", name(used.array))));
            }
        }
        Ok(())
    }
}
