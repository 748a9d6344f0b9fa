//! A JIT for expressions over square matrices, with and without loopwright: `cargo run --release --example array_jit`.
//!
//! The code generator is naive on purpose: one loop nest for each operator, counters in stack slots, and
//! no flags or alias facts. Everything that loopwright needs from a host is in [`compile_and_run`].

use inkwell::attributes::AttributeLoc;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::passes::PassBuilderOptions;
use inkwell::targets::{CodeModel, InitializationConfig, RelocMode, Target, TargetMachine};
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValueEnum, FloatValue, FunctionValue, IntValue, PointerValue};
use inkwell::{AddressSpace, IntPredicate, OptimizationLevel};
use loopwright::Optimizer;
use std::error::Error;
use std::time::{Duration, Instant};

enum Expression {
    Input(u64),
    Transpose(Box<Expression>),
    Sum(Box<Expression>, Box<Expression>),
    Product(Box<Expression>, Box<Expression>),
}

const INPUTS: u64 = 3;

/// `void evaluate(i64 n, double *arena)`. The arena holds n x n matrices: the inputs, then one for each operator.
type Evaluate = unsafe extern "C" fn(u64, *mut f64);

struct Outcome {
    compile_time: Duration,
    run_time: Duration,
    nests_rebuilt: usize,
    arena: Vec<f64>,
}

fn main() -> Result<(), Box<dyn Error>> {
    use Expression::*;
    let n = std::env::args().nth(1).map_or(Ok(700), |size| size.parse())?;
    let expression = Sum(Product(Input(0).into(), Input(1).into()).into(), Transpose(Input(2).into()).into());

    // LLVM's first compilation pays for its own start-up.
    compile_and_run(&expression, 1, None)?;
    let plain = compile_and_run(&expression, n, None)?;
    let fast = compile_and_run(&expression, n, Some(&Optimizer::default()))?;
    println!("A * B + transpose(C), {n} x {n}");
    for (name, Outcome { compile_time, run_time, nests_rebuilt, .. }) in
        [("without", &plain), ("with", &fast)]
    {
        println!(
            "{name:>7} loopwright: compile {compile_time:>8.1?}, run {run_time:>8.1?}, {nests_rebuilt} nests rebuilt"
        );
    }
    if !plain.arena.iter().zip(&fast.arena).all(|(a, b)| a.to_bits() == b.to_bits()) {
        return Err("the results differ".into());
    }
    println!("The results match bit for bit.");
    Ok(())
}

fn compile_and_run(
    expression: &Expression,
    n: u64,
    optimizer: Option<&Optimizer>,
) -> Result<Outcome, Box<dyn Error>> {
    let machine = host_machine()?;
    let context = Context::create();
    let module = context.create_module("expression");
    module.set_triple(&machine.get_triple());
    module.set_data_layout(&machine.get_target_data().get_data_layout());
    let (function, matrices) = generate(&context, &module, expression)?;

    // inkwell's engine compiles for a baseline processor unless each function names a better one.
    let (cpu, features) = (machine.get_cpu(), machine.get_feature_string());
    for (key, value) in [("target-cpu", cpu.to_str()?), ("target-features", features.to_str()?)] {
        function.add_attribute(AttributeLoc::Function, context.create_string_attribute(key, value));
    }

    let start = Instant::now();
    let nests_rebuilt = match optimizer {
        Some(optimizer) => optimizer.run(&module, &machine)?.transformed().count(),
        None => 0,
    };
    module.run_passes("default<O3>", &machine, PassBuilderOptions::create())?;
    let engine = module.create_jit_execution_engine(OptimizationLevel::Aggressive)?;
    // SAFETY: `generate` gave the function this signature.
    let evaluate = unsafe { engine.get_function::<Evaluate>("evaluate")? };
    let compile_time = start.elapsed();

    let mut arena: Vec<f64> = (0..matrices * n * n).map(|cell| (cell as f64).sin()).collect();
    let start = Instant::now();
    // SAFETY: the arena holds every matrix that the function touches.
    unsafe { evaluate.call(n, arena.as_mut_ptr()) };
    Ok(Outcome { compile_time, run_time: start.elapsed(), nests_rebuilt, arena })
}

fn host_machine() -> Result<TargetMachine, Box<dyn Error>> {
    Target::initialize_native(&InitializationConfig::default())?;
    let triple = TargetMachine::get_default_triple();
    let (cpu, features) = (TargetMachine::get_host_cpu_name(), TargetMachine::get_host_cpu_features());
    let (target, level) = (Target::from_triple(&triple)?, OptimizationLevel::Aggressive);
    let (cpu, features) = (cpu.to_str()?, features.to_str()?);
    let machine = target.create_target_machine(
        &triple,
        cpu,
        features,
        level,
        RelocMode::Default,
        CodeModel::JITDefault,
    );
    Ok(machine.ok_or("LLVM cannot compile for this machine")?)
}

type Built<T> = Result<T, BuilderError>;

/// Adds `evaluate` to the module. Also returns how many matrices its arena holds.
fn generate<'c>(
    context: &'c Context,
    module: &Module<'c>,
    expression: &Expression,
) -> Built<(FunctionValue<'c>, u64)> {
    #[cfg(feature = "llvm14-0")]
    let pointer = context.f64_type().ptr_type(AddressSpace::default());
    #[cfg(not(feature = "llvm14-0"))]
    let pointer = context.ptr_type(AddressSpace::default());
    let signature = context.void_type().fn_type(&[context.i64_type().into(), pointer.into()], false);
    let function = module.add_function("evaluate", signature, None);
    let (slots, builder) = (context.create_builder(), context.create_builder());
    slots.position_at_end(context.append_basic_block(function, "entry"));
    let start = context.append_basic_block(function, "start");
    builder.position_at_end(start);

    let parameters = function.get_params();
    let (n, arena) = (parameters[0].into_int_value(), parameters[1].into_pointer_value());
    let generator = Generator { context, function, slots, builder, n, arena };
    let mut matrices = INPUTS;
    generator.matrix(expression, &mut matrices)?;
    generator.builder.build_return(None)?;
    generator.slots.build_unconditional_branch(start)?;
    Ok((function, matrices))
}

struct Generator<'c> {
    context: &'c Context,
    function: FunctionValue<'c>,
    /// Stays in the entry block, where stack slots belong.
    slots: Builder<'c>,
    builder: Builder<'c>,
    n: IntValue<'c>,
    arena: PointerValue<'c>,
}

impl<'c> Generator<'c> {
    /// Emits the loops for an expression, and returns the address of its result.
    fn matrix(&self, expression: &Expression, matrices: &mut u64) -> Built<PointerValue<'c>> {
        let result = match expression {
            Expression::Input(position) => *position,
            _ => std::mem::replace(matrices, *matrices + 1),
        };
        let cells = self.builder.build_int_mul(self.n, self.n, "cells")?;
        let offset =
            self.builder.build_int_mul(cells, self.n.get_type().const_int(result, false), "offset")?;
        let result = self.advance(self.arena, offset)?;
        match expression {
            Expression::Input(_) => {}
            Expression::Transpose(a) => {
                let a = self.matrix(a, matrices)?;
                self.fill(result, |i, j| self.get(a, j, i))?;
            }
            Expression::Sum(a, b) => {
                let (a, b) = (self.matrix(a, matrices)?, self.matrix(b, matrices)?);
                self.fill(result, |i, j| {
                    self.builder.build_float_add(self.get(a, i, j)?, self.get(b, i, j)?, "sum")
                })?;
            }
            Expression::Product(a, b) => {
                let (a, b) = (self.matrix(a, matrices)?, self.matrix(b, matrices)?);
                self.fill(result, |i, j| {
                    self.total(|k| {
                        self.builder.build_float_mul(self.get(a, i, k)?, self.get(b, k, j)?, "term")
                    })
                })?;
            }
        }
        Ok(result)
    }

    fn fill(
        &self,
        matrix: PointerValue<'c>,
        value: impl Fn(IntValue<'c>, IntValue<'c>) -> Built<FloatValue<'c>>,
    ) -> Built<()> {
        self.repeat("i", |i| {
            self.repeat("j", |j| self.builder.build_store(self.cell(matrix, i, j)?, value(i, j)?).map(drop))
        })
    }

    fn total(&self, term: impl Fn(IntValue<'c>) -> Built<FloatValue<'c>>) -> Built<FloatValue<'c>> {
        let double = self.context.f64_type();
        let slot = self.slots.build_alloca(double, "total")?;
        let so_far = || self.load(double.into(), slot).map(BasicValueEnum::into_float_value);
        self.builder.build_store(slot, double.const_zero())?;
        self.repeat("k", |k| {
            self.builder.build_store(slot, self.builder.build_float_add(so_far()?, term(k)?, "")?).map(drop)
        })?;
        so_far()
    }

    /// `for counter in 0..n { body(counter) }`
    fn repeat(&self, name: &str, body: impl Fn(IntValue<'c>) -> Built<()>) -> Built<()> {
        let (builder, integer) = (&self.builder, self.n.get_type());
        let [test, inside, after] =
            [name, "body", "done"].map(|name| self.context.append_basic_block(self.function, name));
        let slot = self.slots.build_alloca(integer, name)?;
        builder.build_store(slot, integer.const_zero())?;
        builder.build_unconditional_branch(test)?;

        builder.position_at_end(test);
        let counter = self.load(integer.into(), slot)?.into_int_value();
        builder.build_conditional_branch(
            builder.build_int_compare(IntPredicate::SLT, counter, self.n, "")?,
            inside,
            after,
        )?;

        builder.position_at_end(inside);
        body(counter)?;
        builder.build_store(slot, builder.build_int_add(counter, integer.const_int(1, false), "")?)?;
        builder.build_unconditional_branch(test)?;
        builder.position_at_end(after);
        Ok(())
    }

    fn get(
        &self,
        matrix: PointerValue<'c>,
        row: IntValue<'c>,
        column: IntValue<'c>,
    ) -> Built<FloatValue<'c>> {
        Ok(self.load(self.context.f64_type().into(), self.cell(matrix, row, column)?)?.into_float_value())
    }

    fn cell(
        &self,
        matrix: PointerValue<'c>,
        row: IntValue<'c>,
        column: IntValue<'c>,
    ) -> Built<PointerValue<'c>> {
        self.advance(
            matrix,
            self.builder.build_int_add(self.builder.build_int_mul(row, self.n, "")?, column, "")?,
        )
    }
}

/// LLVM 14's pointers know what they point to, so inkwell's calls take no type there.
#[cfg(feature = "llvm14-0")]
impl<'c> Generator<'c> {
    fn load(&self, _: BasicTypeEnum<'c>, address: PointerValue<'c>) -> Built<BasicValueEnum<'c>> {
        self.builder.build_load(address, "")
    }

    fn advance(&self, address: PointerValue<'c>, cells: IntValue<'c>) -> Built<PointerValue<'c>> {
        // SAFETY: one index suits a pointer to doubles.
        unsafe { self.builder.build_gep(address, &[cells], "") }
    }
}

#[cfg(not(feature = "llvm14-0"))]
impl<'c> Generator<'c> {
    fn load(&self, ty: BasicTypeEnum<'c>, address: PointerValue<'c>) -> Built<BasicValueEnum<'c>> {
        self.builder.build_load(ty, address, "")
    }

    fn advance(&self, address: PointerValue<'c>, cells: IntValue<'c>) -> Built<PointerValue<'c>> {
        // SAFETY: one index suits a pointer to doubles.
        unsafe { self.builder.build_gep(self.context.f64_type(), address, &[cells], "") }
    }
}
