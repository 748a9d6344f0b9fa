//! Loads and stores of cells: scalar or vector, adjacent or strided, guarded or not.

use super::Emitter;
use crate::affine::Poly;
use crate::ir::{Op, Type, Value};
use crate::lower::Cell;
use crate::nest::{Class, Home, Source, Ty};
use itertools::Itertools;

impl Emitter<'_> {
    /// Finds each array's address, and tells LLVM what the checks have shown: that the arrays are apart.
    pub(super) fn open_arrays(&mut self) {
        let nest = &self.lifted.nest;
        let is_used = |&array: &usize| nest.accesses_to(array).next().is_some();
        for array in (0..nest.arrays.len()).filter(is_used) {
            if let Home::Memory(base) = &nest.arrays[array].home {
                let start = self.pointer(base);
                self.bases.insert(array, start);
                let tag = |Source(index)| self.lifted.sources[index].metadata("tbaa");
                let mut tags = nest.accesses_to(array).map(|(_, access)| access.source.and_then(tag));
                self.type_tags.extend(tags.all_equal_value().ok().flatten().map(|tag| (array, tag)));
            }
        }
        let arrays = self.bases.keys().copied().sorted().collect_vec();
        if arrays.len() < 2 || !self.is_versioned {
            return;
        }
        let domain = self.module.distinct_node(&[]);
        let scopes = arrays.iter().map(|&array| (array, self.module.distinct_node(&[domain]))).collect_vec();
        for &(array, scope) in &scopes {
            let others = scopes
                .iter()
                .filter(|&&(other, _)| other != array && (nest.is_written(array) || nest.is_written(other)));
            let (own, others) =
                (self.module.metadata_node(&[scope]), others.map(|&(_, scope)| scope).collect_vec());
            // The promise holds for this run of the nest only, not across a loop around it.
            self.builder.intrinsic("experimental.noalias.scope.decl", &[], &[own.as_argument()]);
            self.scopes.insert(array, (own, self.module.metadata_node(&others)));
        }
    }

    pub(super) fn widened(&self, ty: Type, lanes: u32) -> Type {
        if lanes == 1 { ty } else { ty.vector_of(lanes) }
    }

    pub(super) fn cell_type(&self, cell: &Cell) -> Type {
        self.widened(self.lifted.types[cell.ty.id], cell.lanes)
    }

    /// The loop-dependent part of the offset comes first, so that the copies of a statement share it.
    fn address(&mut self, array: usize, offset: &Poly) -> Value {
        let (invariant, varying) = offset.split_invariant();
        let constant = Poly::from(offset.constant());
        let Some(last) =
            [constant.clone(), invariant - &constant, varying].into_iter().find(|part| !part.is_zero())
        else {
            return self.bases[&array];
        };
        self.shared((Some(array), offset), |this| {
            let (start, bytes) = (this.address(array, &(offset.clone() - &last)), this.poly(&last));
            this.builder.offset(this.module.int_type(8), start, bytes)
        })
    }

    fn lane_address(&mut self, cell: &Cell, lane: u32) -> Value {
        self.address(cell.array, &(&cell.stride * i128::from(lane) + &cell.offset))
    }

    pub(super) fn alignment(&self, array: usize, ty: Ty, source: Option<Source>) -> u32 {
        let natural = 1 << ty.bytes.trailing_zeros();
        match source {
            Some(Source(index)) => self.lifted.sources[index].alignment().min(natural),
            None if self
                .lifted
                .nest
                .arrays
                .get(array)
                .is_some_and(|array| matches!(array.home, Home::Memory(_))) =>
            {
                1
            }
            None => natural,
        }
    }

    /// Gives a new load or store the alias facts of its array.
    pub(super) fn tagged(&self, access: Value, array: usize) -> Value {
        access.set_metadata("tbaa", self.type_tags.get(&array).copied());
        if let Some(&(own, others)) = self.scopes.get(&array) {
            access.set_metadata("alias.scope", Some(own));
            access.set_metadata("noalias", Some(others));
        }
        access
    }

    /// Whether one vector access covers the cell. Truth values are kept a byte apart, and so never do.
    fn is_dense(cell: &Cell) -> bool {
        cell.lanes > 1 && cell.direction().is_some() && matches!(cell.ty.class, Class::Int | Class::Float)
    }

    /// Puts the lanes of a value in the order of their addresses, or back.
    fn in_address_order(&self, cell: &Cell, value: Value) -> Value {
        if cell.direction() == Some(1) {
            value
        } else {
            self.builder.shuffle(value, value, (0..cell.lanes).rev())
        }
    }

    fn lowest_address(&mut self, cell: &Cell) -> Value {
        self.lane_address(cell, if cell.direction() == Some(1) { 0 } else { cell.lanes - 1 })
    }

    /// Lanes that `guard` leaves out give zero.
    pub(super) fn read(&mut self, cell: &Cell, guard: Option<Value>) -> Value {
        let (ty, alignment) =
            (self.lifted.types[cell.ty.id], self.alignment(cell.array, cell.ty, cell.source));
        if !Self::is_dense(cell) {
            let guard = guard.map(|guard| if cell.lanes == 1 { self.any_lane(guard) } else { guard });
            return self.lane_by_lane(cell.lanes, ty, guard, |this, lane| {
                let address = this.lane_address(cell, lane);
                this.tagged(this.builder.load(ty, address, alignment), cell.array)
            });
        }
        let (address, ty) = (self.lowest_address(cell), ty.vector_of(cell.lanes));
        let load = match guard.map(|guard| self.in_address_order(cell, self.spread(guard, cell.lanes))) {
            Some(mask) => self.builder.masked_load(ty, address, alignment, mask),
            None => self.builder.load(ty, address, alignment),
        };
        self.in_address_order(cell, self.tagged(load, cell.array))
    }

    pub(super) fn write(&mut self, cell: &Cell, value: Value, guard: Option<Value>) {
        let alignment = self.alignment(cell.array, cell.ty, cell.source);
        if !Self::is_dense(cell) {
            return self.for_each_lane(cell.lanes, guard, |this, lane| {
                let address = this.lane_address(cell, lane);
                this.tagged(this.builder.store(this.lane_of(value, lane), address, alignment), cell.array);
            });
        }
        let (address, value) = (self.lowest_address(cell), self.in_address_order(cell, value));
        let Some(mask) = guard.map(|guard| self.in_address_order(cell, self.spread(guard, cell.lanes)))
        else {
            self.tagged(self.builder.store(value, address, alignment), cell.array);
            return;
        };
        // Masked stores are slow on some processors, and conditional updates are often rare.
        self.for_each_lane(1, Some(self.any_lane(mask)), |this, _| {
            this.tagged(this.builder.masked_store(value, address, alignment, mask), cell.array);
        });
    }

    pub(super) fn any_lane(&self, truths: Value) -> Value {
        let Some(lanes) = truths.lanes() else { return truths };
        let bits = self.builder.cast(Op::BitCast, truths, self.module.int_type(lanes));
        self.builder.icmp(crate::ir::Predicate::Ne, bits, bits.ty().zero())
    }

    /// A value in every lane, unless it is a vector already.
    pub(super) fn spread(&self, value: Value, lanes: u32) -> Value {
        if lanes == 1 || value.lanes().is_some() { value } else { self.builder.splat(value, lanes) }
    }

    pub(super) fn lane_of(&self, value: Value, lane: u32) -> Value {
        if value.lanes().is_some() { self.builder.extract(value, lane) } else { value }
    }

    /// Computes a value for each lane that `guard` lets through, in scalar code.
    pub(super) fn lane_by_lane(
        &mut self,
        lanes: u32,
        ty: Type,
        guard: Option<Value>,
        compute: impl Fn(&mut Self, u32) -> Value,
    ) -> Value {
        let values = (0..lanes).map(|lane| match guard {
            Some(guard) => self.only_when(self.lane_of(guard, lane), ty.zero(), |this| compute(this, lane)),
            None => compute(self, lane),
        });
        let values = values.collect_vec();
        if lanes == 1 { values[0] } else { self.builder.gather(&values) }
    }

    pub(super) fn for_each_lane(&mut self, lanes: u32, guard: Option<Value>, act: impl Fn(&mut Self, u32)) {
        for lane in 0..lanes {
            match guard {
                Some(guard) => {
                    self.branch(self.lane_of(guard, lane), "", |this| act(this, lane), None::<fn(&mut Self)>)
                }
                None => act(self, lane),
            }
        }
    }
}
