//! The operations of a statement, on scalars or on vectors. Each lane gets exactly the source's operation.

use super::Emitter;
use super::cache::Cache;
use crate::affine::{Poly, Var};
use crate::analysis::effects::{Effect, effect};
use crate::ir::{Flags, Op, Type, Value};
use crate::lift::function_name;
use crate::lower::{Instance, Run};
use crate::nest::{Node, Operation, Source, Statement};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// What one run has computed, so that its copies share what they have in common.
type Computed = FxHashMap<(Option<(usize, usize)>, Vec<Value>), Value>;

impl Emitter<'_> {
    pub(super) fn run(&mut self, run: &Run) {
        let (mut cache, mut computed) = (Cache::new(run, self), Computed::default());
        for instance in &run.instances {
            let statement = &self.lifted.nest.statements[instance.statement];
            let mut values: Vec<Value> = Vec::with_capacity(statement.operations.len());
            for (position, operation) in statement.operations.iter().enumerate() {
                let inputs = operation.inputs.iter().map(|&input| values[input]).collect_vec();
                let guard = operation.guard.map(|guard| values[guard]);
                let value = match operation.node {
                    Node::Load(access) | Node::Store(access) => {
                        self.access(&mut cache, instance, access, &inputs, guard)
                    }
                    Node::Index(ref value) => {
                        self.index_value(value, instance, self.lifted.types[operation.ty.id])
                    }
                    _ => {
                        let key =
                            (Some((instance.statement, position)), [&inputs[..], guard.as_slice()].concat());
                        match computed
                            .get(&key)
                            .filter(|_| statement.accesses.iter().all(|access| access.offset.is_some()))
                        {
                            Some(&known) => known,
                            None => {
                                let value = self.operate(statement, operation, inputs, guard, &mut computed);
                                *computed.entry(key).insert_entry(value).get()
                            }
                        }
                    }
                };
                if let Some(lanes) = value.lanes() {
                    self.widest_vector_bits =
                        self.widest_vector_bits.max(u64::from(lanes * operation.ty.bytes) * 8);
                }
                values.push(value);
            }
        }
        self.write_back(&mut cache, |_| true);
    }

    /// Returns the value that is loaded or stored.
    fn access(
        &mut self,
        cache: &mut Cache,
        instance: &Instance,
        index: usize,
        inputs: &[Value],
        guard: Option<Value>,
    ) -> Value {
        let access = &self.lifted.nest.statements[instance.statement].accesses[index];
        if let Some(Source(original)) = access.source {
            self.builder.set_location(self.lifted.sources[original].location());
        }
        let (ty, alignment) =
            (self.lifted.types[access.ty.id], self.alignment(access.array, access.ty, access.source));
        match (&instance.cells[index], access.is_write) {
            (Some(cell), false) => return self.load(cache, cell, guard),
            (Some(cell), true) => self.store(cache, cell, inputs[0], guard),
            (None, false) => {
                let lanes = inputs.iter().chain(&guard).find_map(|input| input.lanes()).unwrap_or(1);
                return self.lane_by_lane(lanes, ty, guard, |this, lane| {
                    this.tagged(this.builder.load(ty, this.lane_of(inputs[0], lane), alignment), access.array)
                });
            }
            (None, true) => self.for_each_lane(instance.lanes, guard, |this, lane| {
                let (value, address) = (this.lane_of(inputs[0], lane), this.lane_of(inputs[1], lane));
                this.tagged(this.builder.store(value, address, alignment), access.array);
            }),
        }
        inputs[0]
    }

    fn index_value(&mut self, value: &Poly, instance: &Instance, ty: Type) -> Value {
        let in_lane = |lane: u32| {
            value.substitute(|var| {
                let Var::Iter(depth) = var else { return None };
                let (first, step) = &instance.iterators[usize::from(depth)];
                Some((&(first + step * i64::from(lane))).into())
            })
        };
        let scalar = |this: &mut Self, lane| match ty.is_pointer() {
            true => {
                let pointer = this.pointer(&in_lane(lane));
                this.builder.cast(Op::BitCast, pointer, ty)
            }
            false => {
                let wide = this.poly(&in_lane(lane));
                this.builder.resize(Op::SExt, wide, ty)
            }
        };
        match in_lane(1).offset_from(&in_lane(0)) {
            _ if instance.lanes == 1 => scalar(self, 0),
            Some(0) => scalar(self, 0),
            Some(step) if !ty.is_pointer() => {
                let (first, steps) =
                    (scalar(self, 0), (0..instance.lanes).map(|lane| ty.constant(step * i128::from(lane))));
                self.binary(
                    Op::Add,
                    self.builder.splat(first, instance.lanes),
                    Value::vector_of(&steps.collect_vec()),
                )
            }
            _ => self.lane_by_lane(instance.lanes, ty, None, scalar),
        }
    }

    fn operate(
        &mut self,
        statement: &Statement,
        operation: &Operation,
        mut inputs: Vec<Value>,
        guard: Option<Value>,
        computed: &mut Computed,
    ) -> Value {
        let (ty, lanes) = (
            self.lifted.types[operation.ty.id],
            inputs.iter().chain(&guard).find_map(|input| input.lanes()).unwrap_or(1),
        );
        let scalars = inputs.clone();
        if operation.has_vector_form(statement) || !matches!(operation.node, Node::Apply(..)) {
            for input in inputs.iter_mut().filter(|input| lanes > 1 && input.lanes().is_none()) {
                *input = *computed
                    .entry((None, vec![*input]))
                    .or_insert_with(|| self.builder.splat(*input, lanes));
            }
        }
        let truth = |value| self.spread(self.module.int_type(1).constant(value), lanes);
        match operation.node {
            Node::Invariant(param) => self.params[&param],
            Node::Bytes(byte) => {
                let bits = self
                    .module
                    .int_type(8 * operation.ty.bytes)
                    .constant(i128::from(u64::from_ne_bytes([byte; 8])));
                self.builder.cast(Op::BitCast, bits, ty)
            }
            Node::Extremum(name) => self.builder.intrinsic(name, &[inputs[0].ty()], &inputs),
            Node::Select => self.builder.select(inputs[0], inputs[1], inputs[2]),
            Node::Not => self.binary(Op::Xor, inputs[0], truth(1)),
            Node::And => self.builder.select(inputs[0], inputs[1], truth(0)),
            Node::Or => self.builder.select(inputs[0], truth(1), inputs[1]),
            Node::Apply(Source(index), _) => {
                let original = self.lifted.sources[index];
                self.builder.set_location(original.location());
                if lanes > 1 && operation.has_vector_form(statement) {
                    return self
                        .vector_operation(original, &inputs, &scalars, guard)
                        .named(original.name_bytes());
                }
                // Wrap flags say nothing of a reordered sum's partial results, nor of work done ahead of its guard.
                let plain = original.op().filter(|op| op.is_binary() && ty.int_bits().is_some());
                self.lane_by_lane(lanes, ty, guard, |this, lane| {
                    let inputs = inputs.iter().map(|&input| this.lane_of(input, lane)).collect_vec();
                    let copy = plain.map_or_else(
                        || this.builder.copy(original, &inputs),
                        |op| this.binary(op, inputs[0], inputs[1]),
                    );
                    copy.named(original.name_bytes())
                })
            }
            Node::Index(_) | Node::Load(_) | Node::Store(_) => unreachable!("these need the instance"),
        }
    }

    /// `scalars` are the inputs before any were spread.
    fn vector_operation(
        &mut self,
        original: Value,
        inputs: &[Value],
        scalars: &[Value],
        guard: Option<Value>,
    ) -> Value {
        let (builder, lanes) = (&self.builder, inputs[0].lanes().unwrap_or(1));
        let built = match (original.op().expect("an instruction"), original.predicate()) {
            (_, Some(predicate)) => builder.icmp(predicate, inputs[0], inputs[1]),
            (Op::FCmp, _) => builder.fcmp_like(original, inputs[0], inputs[1]),
            (Op::FNeg, _) => builder.negate(inputs[0]),
            (Op::Freeze, _) => builder.freeze(inputs[0]),
            (Op::Call, _) => match function_name(original).unwrap_or_default().as_str() {
                "abs" => builder.intrinsic("abs", &[inputs[0].ty()], &[inputs[0], scalars[1]]),
                name => builder.intrinsic(name, &[inputs[0].ty()], inputs),
            },
            (op, _) if op.is_cast() => builder.cast(op, inputs[0], original.ty().vector_of(lanes)),
            (op, _) => builder.binary(op, inputs[0], inputs[1]),
        };
        if effect(original) == Effect::SetsErrno {
            return self.root_with_errno(original, inputs[0], built, guard);
        }
        match original.ty().int_bits() {
            Some(_) => built,
            None => builder.with_flags(
                built,
                *self.flags.entry(original).or_insert_with(|| original.flags() & Flags::FAST),
            ),
        }
    }

    /// If a lane is negative, one call of libm sets `errno` and says which NaN that gives.
    fn root_with_errno(&mut self, call: Value, squares: Value, roots: Value, guard: Option<Value>) -> Value {
        let (negative, lanes) = (self.builder.is_below_zero(squares), roots.lanes().unwrap_or(1));
        let failed =
            guard.map_or(negative, |guard| self.builder.select(guard, negative, negative.ty().zero()));
        self.only_when(self.any_lane(failed), roots, |this| {
            let error = this.builder.copy(call, &[call.ty().float_constant(-1.0)]);
            this.builder.select(failed, this.builder.splat(error, lanes), roots)
        })
    }
}
