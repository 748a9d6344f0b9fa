//! Random loops over narrow and wrapping integers, with random flags, through every pass.
//!
//! `SCALAR_SEEDS=FIRST..END` runs other seeds than the usual few hundred.

use super::{FUEL, compare, function_with, transformed};
use fastrand::Rng;

const WIDTHS: [u32; 4] = [8, 16, 32, 64];
const PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];

/// Writes a function whose variables are allocas, for `mem2reg` to turn into phis.
struct Writer {
    rng: Rng,
    entry: String,
    code: String,
    names: u32,
    /// Each variable's address and width. The first three hold the arguments.
    variables: Vec<(String, u32)>,
    /// Where a jump may go: the latches and exits of the loops around, and sometimes an earlier statement.
    targets: Vec<String>,
    /// Most operations have one width, so that they meet in comparisons.
    usual_width: u32,
    /// Whether loops hold little but strided stores and copies, which anything else tends to block.
    sweeps: bool,
}

impl Writer {
    fn function(seed: u64) -> String {
        let mut rng = Rng::with_seed(seed);
        let usual_width = rng.choice([8, 8, 16, 32, 32, 64]).unwrap();
        let sweeps = rng.u32(0..3) == 0;
        let (entry, code, variables, targets) = Default::default();
        let mut writer = Writer { rng, entry, code, names: 0, variables, targets, usual_width, sweeps };
        for argument in ["%a", "%b", "%c"] {
            let value = writer.resize(argument.into(), 64, usual_width);
            writer.variable(&value, usual_width);
        }
        for _ in 0..writer.rng.u32(1..3) {
            writer.counted_loop(0);
        }
        let mut hash = "0".to_owned();
        for variable in writer.variables.clone() {
            if writer.rng.bool() {
                let value = writer.load(&variable, 64);
                let scaled = writer.value(format!("mul i64 {hash}, 31"));
                hash = writer.value(format!("xor i64 {scaled}, {value}"));
            }
        }
        let attributes = if writer.rng.bool() { "mustprogress" } else { "" };
        function_with(attributes, &format!("{}{}ret i64 {hash}", writer.entry, writer.code))
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    fn line(&mut self, text: String) {
        self.code += &(text + "\n");
    }

    fn value(&mut self, operation: String) -> String {
        let name = self.name();
        self.line(format!("%{name} = {operation}"));
        format!("%{name}")
    }

    fn enter(&mut self, label: &str) {
        self.line(format!("br label %{label}\n{label}:"));
    }

    fn variable(&mut self, value: &str, bits: u32) -> (String, u32) {
        let variable = (format!("%{}", self.name()), bits);
        self.entry += &format!("{0} = alloca i{bits}\nstore i{bits} 0, i{bits}* {0}\n", variable.0);
        self.store(value, &variable);
        self.variables.push(variable.clone());
        variable
    }

    fn store(&mut self, value: &str, (address, bits): &(String, u32)) {
        self.line(format!("store i{bits} {value}, i{bits}* {address}"));
    }

    fn load(&mut self, (address, own): &(String, u32), bits: u32) -> String {
        let value = self.value(format!("load i{own}, i{own}* {address}"));
        self.resize(value, *own, bits)
    }

    fn resize(&mut self, value: String, from: u32, to: u32) -> String {
        let cast = if from > to { "trunc" } else { self.rng.choice(["sext", "zext"]).unwrap() };
        if from == to { value } else { self.value(format!("{cast} i{from} {value} to i{to}")) }
    }

    fn width(&mut self) -> u32 {
        if self.rng.u32(0..4) == 0 { self.rng.choice(WIDTHS).unwrap() } else { self.usual_width }
    }

    fn flags(&mut self) -> &'static str {
        self.rng.choice(["", "", "nsw", "nsw", "nuw", "nuw nsw"]).unwrap()
    }

    fn constant(&mut self, bits: u32) -> String {
        let edge = if self.rng.u32(0..8) == 0 { 1i64 << (bits - 1) } else { 0 };
        let number =
            edge.wrapping_add(self.rng.choice([-4, -2, -1, 0, 0, 1, 1, 2, 3, 4, 7, 8, 15, 30]).unwrap());
        (number << (64 - bits) >> (64 - bits)).to_string()
    }

    fn expression(&mut self, bits: u32, depth: u32) -> String {
        let kind = self.rng.u32(0..if depth == 0 { 4 } else { 12 });
        if kind == 0 {
            return self.constant(bits);
        }
        if kind < 4 {
            // Later variables belong to closer loops.
            let index = (0..kind.min(2)).map(|_| self.rng.usize(..self.variables.len())).max().unwrap();
            return self.load(&self.variables[index].clone(), bits);
        }
        if kind == 4 {
            let own = self.width();
            let value = self.expression(own, depth - 1);
            return self.resize(value, own, bits);
        }
        let (left, right, flags) =
            (self.expression(bits, depth - 1), self.expression(bits, depth - 1), self.flags());
        let operation = match kind {
            5..=8 => format!(
                "{} {flags} i{bits} {left}, {right}",
                self.rng.choice(["add", "add", "sub", "mul"]).unwrap()
            ),
            9 => {
                let op =
                    ["and", "or", "xor", "lshr", "ashr", "shl", "shl nsw", "udiv", "urem", "sdiv", "srem"];
                let by = self.rng.choice(["1", "2", "3", "4", "7", "-1", "-4", &right]).unwrap();
                format!("{} i{bits} {left}, {by}", self.rng.choice(op).unwrap())
            }
            10 => {
                let test = self.comparison(&left, &right, bits);
                format!("select i1 {test}, i{bits} {left}, i{bits} {right}")
            }
            _ => format!("add {flags} i{bits} {left}, {}", self.constant(bits)),
        };
        self.value(operation)
    }

    fn comparison(&mut self, left: &str, right: &str, bits: u32) -> String {
        let predicate = self.rng.choice(PREDICATES).unwrap();
        self.value(format!("icmp {predicate} i{bits} {left}, {right}"))
    }

    fn condition(&mut self) -> String {
        let bits = self.width();
        let (left, right) = (self.expression(bits, 1), self.expression(bits, 0));
        self.comparison(&left, &right, bits)
    }

    fn counted_loop(&mut self, depth: u32) {
        let [header, latch, exit] = [(); 3].map(|()| self.name());
        let (bits, compared) = (self.width(), self.width());
        let (start, bound) = (self.expression(bits, 1), self.expression(compared, 1));
        let goes_up = self.rng.u32(0..3) > 0;
        let stride = self.rng.choice([1, 1, 1, 1, 1, 2, 2, 3, 4, 6]).unwrap() * if goes_up { 1 } else { -1 };
        let step = if self.rng.u32(0..10) == 0 { self.expression(bits, 0) } else { stride.to_string() };
        let natural = if goes_up {
            ["ne", "slt", "slt", "sle", "ult", "ule"]
        } else {
            ["ne", "sgt", "sgt", "sge", "ugt", "uge"]
        };
        let predicate =
            if self.rng.u32(0..8) == 0 { self.rng.choice(PREDICATES) } else { self.rng.choice(natural) }
                .unwrap();
        let counter = self.variable(&start, bits);
        let mut stepped = vec![(counter.clone(), step.clone())];
        for _ in 0..self.rng.u32(0..3) {
            let own = self.width();
            let twin = own == bits && self.rng.bool();
            let (start, step) = if twin {
                (start.clone(), step.clone())
            } else {
                (self.constant(own), self.expression(own, 0))
            };
            stepped.push((self.variable(&start, own), step));
        }
        let extension_seed = self.rng.u64(..);
        let test = |writer: &mut Writer, stay: &str| {
            let rng = std::mem::replace(&mut writer.rng, Rng::with_seed(extension_seed));
            let value = writer.load(&counter, compared);
            writer.rng = rng;
            let mut holds = writer.value(format!("icmp {predicate} i{compared} {value}, {bound}"));
            if writer.rng.u32(0..10) == 0 {
                let other = writer.condition();
                let both =
                    [format!("and i1 {holds}, {other}"), format!("select i1 {holds}, i1 {other}, i1 false")];
                holds = writer.rng.choice(both).unwrap();
                holds = writer.value(holds);
            }
            writer.line(format!("br i1 {holds}, label %{stay}, label %{exit}"));
        };
        let test_here = |writer: &mut Writer| {
            let next = writer.name();
            test(writer, &next);
            writer.line(format!("{next}:"));
        };

        let tests_first = self.rng.bool();
        if !tests_first && self.rng.u32(0..4) > 0 {
            test_here(self);
        }
        self.enter(&header);
        if tests_first {
            test_here(self);
        }
        let outer_targets = self.targets.len();
        self.targets.extend([latch.clone(), exit.clone(), exit.clone()]);
        for _ in 0..if self.sweeps { self.rng.u32(2..5) / 2 } else { self.rng.u32(0..4) } {
            self.statement(&counter, stride, depth);
        }
        self.targets.truncate(outer_targets);
        self.enter(&latch);
        for (variable, step) in stepped {
            let (value, flags) = (self.load(&variable, variable.1), self.flags());
            let next = self.value(format!("add {flags} i{} {value}, {step}", variable.1));
            self.store(&next, &variable);
        }
        if tests_first {
            self.line(format!("br label %{header}"))
        } else {
            test(self, &header)
        }
        self.line(format!("{exit}:"));
    }

    fn statement(&mut self, counter: &(String, u32), stride: i64, depth: u32) {
        match self.rng.u32(0..if self.sweeps { 40 } else { 10 }) {
            0 | 1 if depth < 2 => self.counted_loop(depth + 1),
            2 => {
                let (condition, next) = (self.condition(), self.name());
                let target = self.rng.choice(&self.targets).unwrap().clone();
                self.line(format!("br i1 {condition}, label %{target}, label %{next}\n{next}:"));
                self.targets.extend((self.rng.u32(0..3) == 0).then_some(next));
            }
            3 | 4 => {
                let variable = self.rng.choice(&self.variables[3..]).unwrap().clone();
                let (old, added, flags) =
                    (self.load(&variable, variable.1), self.expression(variable.1, 1), self.flags());
                let sum = self.value(format!("add {flags} i{} {old}, {added}", variable.1));
                self.store(&sum, &variable);
            }
            5 | 6 => {
                let (bits, address) = (self.width(), self.address(counter, 64, 0));
                let (value, condition) = (self.expression(bits, 2), self.condition());
                let (wide, flag) = (self.resize(value, bits, 64), self.resize(condition, 1, 64));
                let (mixed, volatile) = (
                    self.value(format!("xor i64 {wide}, {flag}")),
                    self.rng.choice(["", "", "volatile"]).unwrap(),
                );
                self.line(format!("store {volatile} i64 {mixed}, i64* {address}, align 1"));
            }
            _ => self.sweep(counter, stride),
        }
    }

    /// Stores or copies that cover, or nearly cover, the counter's stride.
    fn sweep(&mut self, counter: &(String, u32), stride: i64) {
        let (bits, seed) = (self.rng.choice(WIDTHS).unwrap(), self.rng.u64(..));
        let constant = self.rng.choice([None, None, Some(0), Some(-1), Some(1)]).unwrap();
        for offset in (0..stride.abs()).skip(usize::from(self.rng.u32(0..8) == 0)) {
            // The same choices for each piece.
            let rng = std::mem::replace(&mut self.rng, Rng::with_seed(seed));
            let value = constant.map(|number| number.to_string()).unwrap_or_else(|| {
                let from = self.address(counter, bits, offset);
                self.value(format!("load i{bits}, i{bits}* {from}, align 1"))
            });
            let to = self.address(counter, bits, offset);
            self.line(format!("store i{bits} {value}, i{bits}* {to}, align 1"));
            self.rng = rng;
        }
    }

    fn address(&mut self, counter: &(String, u32), bits: u32, offset: i64) -> String {
        let (mut index, flags) = (self.load(counter, counter.1), self.flags());
        if self.rng.u32(0..3) == 0 {
            let shift = self.expression(counter.1, 0);
            index = self.value(format!("add {flags} i{} {index}, {shift}", counter.1));
        }
        let index = self.resize(index, counter.1, 64);
        let index = self.value(format!("add i64 {index}, {}", offset + self.rng.clone().i64(-1..2)));
        let buffer = self.rng.choice(["%p", "%p", "%q"]).unwrap();
        let base = self.value(format!("bitcast i8* {buffer} to i{bits}*"));
        let inbounds = self.rng.choice(["", "inbounds"]).unwrap();
        self.value(format!("getelementptr {inbounds} i{bits}, i{bits}* {base}, i64 {index}"))
    }
}

/// Small numbers, often all near one end of a type.
fn arguments(rng: &mut Rng) -> [i64; 3] {
    let edge = rng.choice([0, 0, 0, 0, 0, 1 << 7, 1 << 15, 1 << 31, i64::MIN]).unwrap();
    [(); 3].map(|()| if rng.u32(0..4) == 0 { 0 } else { edge }.wrapping_add(rng.i64(-6..12)))
}

#[test]
fn random_loops_keep_their_behaviour() {
    let seeds = std::env::var("SCALAR_SEEDS").unwrap_or("0..400".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let seeds = first.parse::<u64>().unwrap()..end.parse().unwrap();
    let pipelines =
        ["loop-rotate,indvars,loop-idiom", "indvars,loop-idiom", "loop-idiom,loop-rotate,indvars,indvars"];
    let mut seen =
        [".first", "exitcond", "indvars.iv", ".unsigned", "@llvm.memset", "@llvm.memcpy", "@llvm.memmove"]
            .map(|sign| (sign, 0));
    let mut compared = 0;
    for seed in seeds.clone() {
        let before = transformed(&Writer::function(seed), "mem2reg");
        let after = transformed(&before, pipelines[seed as usize % pipelines.len()]);
        let mut rng = Rng::with_seed(seed);
        let outcome = std::panic::catch_unwind(move || {
            (compare(&before, &after, FUEL, (0..40).map(|_| arguments(&mut rng))), after)
        });
        let (runs, after) = outcome.unwrap_or_else(|_| panic!("seed {seed}"));
        compared += runs;
        seen.iter_mut().for_each(|(sign, count)| *count += usize::from(runs > 0 && after.contains(*sign)));
    }
    println!("{compared} runs compared; functions with each transform: {seen:?}");
    assert!(compared > 10 * seeds.count() && seen.iter().all(|&(_, count)| count > 0));
}
