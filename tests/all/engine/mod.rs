//! The nest engine on short C kernels. Whatever else a test asks, each kernel runs before and after, and
//! must leave the same memory, result and errno.

mod checks;
mod refusals;
mod schedules;
mod time_loops;
mod transforms;

use crate::nests::native::Jit;
use crate::nests::probes::{self, Field};
use crate::nests::program::Type;
use crate::nests::trial::{self, Executable, Region, Trial};
use crate::support::{self, Run};
use inkwell::OptimizationLevel;
use inkwell::context::Context;
use inkwell::module::Module;
use loopwright::{NestReport, Options, Outcome, Refusal, Schedule, Transformed};
use std::process::Command;

const MATMUL: &str = "FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, n) C(i, j) += A(i, k) * B(k, j);";
const COLUMNS: &str = "FOR(i, 0, n) FOR(j, 0, m) A(j, i) = B(j, i) + 1;";

/// The elements that each array has to itself, unless a call says otherwise.
const ROOM: i64 = 16 << 10;

/// The body of `long f(long n, long m, long w, T *a, T *b, T *c)`, and how to compile it.
#[derive(Clone)]
struct Kernel {
    body: String,
    element: Type,
    clang_flags: Vec<&'static str>,
    options: Options,
}

/// The sizes, the row length, and where `a`, `b` and `c` start, in elements.
#[derive(Clone, Copy, Debug)]
struct Call {
    n: i64,
    m: i64,
    w: i64,
    at: [i64; 3],
}

const USUAL: Call = Call { n: 37, m: 43, w: 48, at: [0, ROOM, 2 * ROOM] };

#[derive(PartialEq, Debug)]
enum Side {
    Fast,
    Fallback,
}

struct Built {
    kernel: Kernel,
    nests: Vec<NestReport>,
    output: Module<'static>,
    versions: [Jit<'static>; 2],
}

/// In doubles, through the default pipeline, with every legal transform taken to be worth it.
fn kernel(body: &str) -> Kernel {
    let options = Options { ignore_cost: true, ..support::options("loopwright") };
    Kernel { body: body.to_owned(), element: Type::F64, clang_flags: vec![], options }
}

impl Kernel {
    fn of(self, element: Type) -> Kernel {
        Kernel { element, ..self }
    }

    fn flags(self, flags: &'static str) -> Kernel {
        Kernel { clang_flags: flags.split(' ').collect(), ..self }
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Kernel {
        change(&mut self.options);
        self
    }

    fn pass(self, name: &str) -> Kernel {
        self.with(|options| options.passes = format!("loopwright-prepare,{name}"))
    }

    fn schedule(self, text: &str) -> Kernel {
        let schedule = Schedule { function: "f".into(), nest: 1, text: text.into() };
        self.with(|options| options.schedule = Some(schedule))
    }

    fn ir(&self) -> String {
        let element = ["unsigned char", "unsigned short", "unsigned", "unsigned long", "float", "double"];
        let signature = "long f(long n, long m, long w, T *a, T *b, T *c)";
        let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        let text = format!("{}{signature} {{\n{}\nreturn 0;\n}}\n", include_str!("prelude.h"), self.body);
        std::fs::write(&source, text).unwrap();
        let major = env!("LOOPWRIGHT_LLVM_VERSION").split('.').next().unwrap();
        let mut clang = Command::new(format!("clang-{major}"));
        clang.args("-O2 -Xclang -disable-llvm-passes -fno-discard-value-names -S -emit-llvm -o -".split(' '));
        clang
            .arg(format!("-DT={}", element[self.element as usize]))
            .arg(format!("-DPROBES={}", trial::PROBES));
        Run::of(clang.args(&self.clang_flags).arg(source.path())).text()
    }

    /// Optimises the kernel, and compares calls from empty to large, with short rows and with shared arrays.
    #[track_caller]
    fn build(self) -> Built {
        let context = Box::leak(Box::new(Context::create()));
        let before = support::parse(context, &self.ir());
        let output = before.clone();
        let nests = support::optimise(&output, self.options.clone()).nests;
        let after = output.clone();
        probes::mark_sides(&after);
        let versions = [before, after].map(|module| Jit::new(&module, OptimizationLevel::None));
        let mut built = Built { kernel: self, nests, output, versions };
        for (n, m) in [(0, 0), (0, 5), (5, 0), (1, 1), (2, 9), (9, 3), (16, 16), (37, 43)] {
            built.call(Call { n, m, ..USUAL });
        }
        for call in
            [Call { w: 7, ..USUAL }, Call { at: [0, 1, 50], ..USUAL }, Call { at: [3, 0, 0], ..USUAL }]
        {
            built.call(call);
        }
        built
    }

    /// Asserts that the first nest gets these transforms, among others, and that its new loops run.
    #[track_caller]
    fn gets(self, transforms: &str) -> Built {
        let mut built = self.build();
        let done = built.done();
        assert!(transforms.split_whitespace().all(|name| done.transforms.contains(&name)), "{done:#?}");
        assert_eq!(built.call(USUAL), Side::Fast, "{:#?}", built.nests);
        built
    }

    /// Asserts that the first nest is left alone, for a cause of this kind that says these words.
    #[track_caller]
    fn left_for(self, kind: &str, words: &str) {
        let built = self.build();
        let refusal = built.refusal();
        assert!(refusal.kind == kind && refusal.cause.contains(words), "{:#?}", built.nests[0]);
    }
}

impl Built {
    #[track_caller]
    fn done(&self) -> &Transformed {
        let Outcome::Transformed(done) = &self.nests[0].outcome else { panic!("{:#?}", self.nests) };
        done
    }

    #[track_caller]
    fn refusal(&self) -> &Refusal {
        let Outcome::Refused(refusal) = &self.nests[0].outcome else { panic!("{:#?}", self.nests) };
        refusal
    }

    fn text(&self) -> String {
        self.output.to_string()
    }

    /// Compares one call. A kernel that may reassociate gets data whose sums are exact.
    #[track_caller]
    fn call(&mut self, call: Call) -> Side {
        let Kernel { element, ref clang_flags, .. } = self.kernel;
        let (start, size) = (trial::window(0).start, element.bytes());
        let exact = clang_flags.contains(&"-ffast-math");
        let data = Region::of_data(start, element, exact, 0, (7 * ROOM / 2 * size) as usize);
        let mut words = [0; trial::WORDS];
        words[..3].copy_from_slice(&[call.n, call.m, call.w]);
        words[3..6].copy_from_slice(&call.at.map(|at| start as i64 + (ROOM / 2 + at) * size));
        let trial = Trial { words, regions: vec![data, Region::of_probes()], overlapping: false };
        let [expected, actual] = self.versions.each_mut().map(|version| version.call("f", &trial));
        if let Some(difference) = trial.difference(&expected, &actual) {
            panic!("{call:?}: {difference}\n{:#?}", self.nests);
        }
        if Field::Fallback.of(&actual) == 0 { Side::Fast } else { Side::Fallback }
    }
}
