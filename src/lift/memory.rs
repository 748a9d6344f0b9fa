//! Sorts loads and stores into arrays, and finds out which arrays could overlap.

use super::Lifter;
use super::fetch::Offer;
use super::symbolic::{Symbol, need, within};
use super::walk::{Place, unknown_call};
use crate::affine::{Poly, System, Var};
use crate::analysis::alias::{distinct_objects, scopes_disjoint, tbaa_disjoint, underlying_object};
use crate::ir::{MemoryIntrinsic, Op, Value};
use crate::nest::{Array, Cause, Claim, Home, Reason, Refusal, Touch};
use indexmap::IndexSet;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// Where an access goes, in the iterations of `when`.
#[derive(Clone)]
pub struct Target {
    pub when: System,
    pub array: usize,
    /// `None` if it depends on data.
    pub offset: Option<Poly>,
}

/// One pointer that an instruction reads or writes through.
pub struct Use {
    pub instruction: Value,
    pub array: usize,
    pub is_write: bool,
    /// Whether nothing limits where in the array it goes.
    is_unbounded: bool,
    /// The written arrays that the source does not promise to keep away from it.
    pub exposed_to: Vec<usize>,
    /// Its `Touches` among the nest's assumptions.
    pub assumptions: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct Memory {
    /// By instruction, and whether the pointer is written through.
    pub targets: FxHashMap<(Value, bool), Vec<Target>>,
    /// The bytes that each `memset` and `memcpy` covers.
    pub lengths: FxHashMap<Value, Poly>,
    pub errno_calls: Vec<Value>,
    pub declares_scopes: bool,
    pub uses: Vec<Use>,
    pub offers: Vec<Offer>,
    /// Loads that are taken to give what a load ahead of the region gave.
    pub reloads: FxHashSet<Value>,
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
        let (ranges, targets) = match self.symbol(pointer).and_then(|address| self.locate(&address, place)) {
            Some(targets) => (targets.clone(), targets),
            None => {
                let ranges = self.indirect_ranges(instruction, pointer, place).ok_or_else(|| {
                    Cause::Subscript.because(
                        "rows are reached through pointers that the loops load or compute, and may overlap",
                    )
                })?;
                let anywhere = Target { when: System::new(), array: ranges[0].array, offset: None };
                (ranges, vec![anywhere])
            }
        };
        for Target { when, array, offset } in ranges {
            // With short pointers, two offsets that differ could still be one address.
            if let (Some(offset), Some(bits @ ..64)) = (&offset, self.width(pointer.ty())) {
                self.assume(&within(offset, -(1 << (bits - 1)), (1 << (bits - 1)) - 1, &when), &place.domain);
            }
            let (start, is_unbounded) = (self.nest.assumptions.len(), offset.is_none());
            if let Some(offset) = offset {
                let (bytes, apart_from) = (bytes.clone(), Vec::new());
                let touch =
                    Claim::Touches(Touch { array, offset, bytes, is_write, is_fetch: false, apart_from });
                let domains = self.solver.intersect(&place.domain, &[when]);
                self.nest
                    .assumptions
                    .extend(domains.iter().map(|on| need(Reason::NoOverlap, touch.clone(), on)));
            }
            let (assumptions, exposed_to) = (start..self.nest.assumptions.len(), Vec::new());
            self.memory.uses.push(Use {
                instruction,
                array,
                is_write,
                is_unbounded,
                exposed_to,
                assumptions,
            });
        }
        self.memory.targets.insert((instruction, is_write), targets);
        Ok(())
    }

    /// Each case of an address as a place in an array.
    fn locate(&mut self, address: &Symbol, place: &Place) -> Option<Vec<Target>> {
        let parts: Vec<_> =
            address.cases.iter().map(|case| self.split_address(&case.value, place)).collect::<Option<_>>()?;
        self.assume(&address.needs, &place.domain);
        let targets = address.cases.iter().zip(parts).map(|(case, (base, offset))| Target {
            when: case.when.clone(),
            array: self.array_at(base),
            offset: Some(offset),
        });
        Some(targets.collect())
    }

    /// The parts of one array that a load or store may reach, or failing that, the whole array.
    fn indirect_ranges(&mut self, instruction: Value, pointer: Value, place: &Place) -> Option<Vec<Target>> {
        instruction.accessed()?;
        let ranges = self.possible_addresses(pointer).and_then(|addresses| self.locate(&addresses, place));
        ranges.filter(|ranges| ranges.iter().map(|range| range.array).all_equal()).or_else(|| {
            let object =
                Some(underlying_object(pointer)).filter(|object| self.width(object.ty()).is_some())?;
            let base = self.invariant(object)?;
            Some(vec![Target { when: System::new(), array: self.array_at(base.into()), offset: None }])
        })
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

    /// Decides which arrays need no overlap test, and where each fetched parameter may be fetched.
    pub(super) fn settle_memory(&mut self) -> Result<(), Refusal> {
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
        for (used, apart_from) in self.memory.uses.iter_mut().zip(apart) {
            used.exposed_to = written.iter().copied().filter(|array| !apart_from.contains(array)).collect();
        }
        self.place_fetches()?;
        self.forget_unread_touches();
        Ok(())
    }

    /// Loads that became parameters, or feed nothing, need no overlap test as arrays.
    fn forget_unread_touches(&mut self) {
        let accessed: IndexSet<usize> =
            self.nest.statements.iter().flat_map(|s| &s.accesses).map(|a| a.array).collect();
        self.nest.assumptions.retain(
            |a| !matches!(&a.claim, Claim::Touches(t) if !t.is_fetch && !accessed.contains(&t.array)),
        );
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

    /// No test can cover an unbounded access, nor find `errno`.
    fn check_unbounded(&self, written: &[usize], apart: &[Vec<usize>]) -> Result<(), Refusal> {
        let name = |array: usize| &self.nest.arrays[array].name;
        for (used, apart_from) in self.memory.uses.iter().zip(apart) {
            for &other in written.iter().filter(|&&other| other != used.array && !apart_from.contains(&other))
            {
                let scatters = self
                    .memory
                    .uses
                    .iter()
                    .any(|write| write.array == other && write.is_write && write.is_unbounded);
                if used.is_unbounded || scatters {
                    let (indirect, rest) =
                        if used.is_unbounded { (used.array, other) } else { (other, used.array) };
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
