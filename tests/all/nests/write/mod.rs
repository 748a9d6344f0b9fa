//! Writes programs as LLVM IR, in the typed-pointer text that LLVM 14 reads and later versions upgrade.
//!
//! Like a front end, it keeps every variable in an alloca; `Setup::front_end` makes the SSA variants.
//! Every function takes the same list of machine words: the arrays, the lookup table, the descriptor, the
//! cell that `Statement::Publish` writes, then the integer parameters.

mod control;
mod expression;

use super::program::*;
use super::target::Target;
use super::trial::PROBES;
use itertools::Itertools;
use std::fmt::{self, Write};

/// Metadata ids from here on are the functions' debug scopes.
const FIRST_SCOPE: usize = 100;

/// A module that holds the programs, compiled for a processor with these features.
pub fn module(programs: &[Program], target: Target, features: &str) -> String {
    let mut text = format!("target triple = \"{}\"\n\n", target.triple());
    for (position, program) in programs.iter().enumerate() {
        text += &Writer::new(program, target.word(), FIRST_SCOPE + position).function();
    }
    text += &include_str!("prelude.ll").replace("PROBES", &PROBES.to_string());
    if programs.iter().any(|program| program.style.debug_info) {
        text += include_str!("debug_info.ll");
    }
    text + &format!("attributes #0 = {{ nounwind \"target-features\"=\"{features}\" }}\n")
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(["i8", "i16", "i32", "i64", "float", "double"][*self as usize])
    }
}

struct Writer<'a> {
    program: &'a Program,
    /// The integer type as wide as a pointer.
    word: Type,
    scope: usize,
    allocas: String,
    code: String,
    names: usize,
    /// The loops around the current statement, outermost first.
    loops: Vec<&'a Loop>,
    /// The accesses that go through a stepping pointer, and the variable that holds it.
    pointers: Vec<(&'a Access, String)>,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, word: Type, scope: usize) -> Writer<'a> {
        let (allocas, code) = Default::default();
        Writer { program, word, scope, allocas, code, names: 0, loops: vec![], pointers: vec![] }
    }

    fn function(mut self) -> String {
        let Program { style, arrays, scalars, body, .. } = self.program;
        for (scalar, &ty) in scalars.iter().enumerate() {
            self.variable(&format!("%s{scalar}"), ty);
            let initial = self.value(&Value::Constant(1), ty);
            self.write(&format!("%s{scalar}"), ty, &initial);
        }
        for &id in &self.program.ring {
            let (variable, ty) = (format!("%base{id}"), format!("{}*", arrays[id].element));
            self.variable(&variable, &ty);
            self.write(&variable, ty, &format!("%a{id}"));
        }
        let globals = self.open_own_arrays();
        self.statements(body);
        self.finish(0);

        let index = style.index;
        let arrays = (0..ARRAYS).map(|id| match arrays.get(id) {
            Some(array) => {
                format!("{}* {}%a{id}", array.element, if array.noalias { "noalias " } else { "" })
            }
            None => format!("i8* %a{id}"),
        });
        let others = [format!("{index}* %table"), "i64* %descriptor".into(), format!("{index}* %cell")];
        let parameters = (0..PARAMETERS).map(|slot| format!("{index} %p{slot}"));
        let arguments = arrays.chain(others).chain(parameters).join(", ");
        let (name, scope) = (self.program.name(), self.scope);
        let (mut attachment, mut subprogram) = Default::default();
        if style.debug_info {
            attachment = format!(" !dbg !{scope}");
            subprogram = format!(
                "!{scope} = distinct !DISubprogram(name: \"{name}\", file: !11, line: 1, type: !12, \
                 spFlags: DISPFlagDefinition, unit: !10)\n"
            );
        }
        let Writer { allocas, code, .. } = self;
        format!(
            "{globals}define i64 @{name}({arguments}) #0{attachment} {{\nentry:\n{allocas}{code}}}\n{subprogram}\n"
        )
    }

    /// Points `%ownN` at the middle of each array that is not an argument. Returns the globals' definitions.
    fn open_own_arrays(&mut self) -> String {
        let (mut globals, ty) = (String::new(), format!("[{OWN_BYTES} x i8]"));
        for (id, array) in
            self.program.arrays.iter().enumerate().filter(|(_, own)| own.home != Home::Argument)
        {
            let object = format!("{}.{id}", self.program.name());
            if array.home == Home::Global {
                writeln!(globals, "@{object} = internal global {ty} zeroinitializer, align 8").unwrap();
                self.emit(format!("%bytes{id} = bitcast {ty}* @{object} to i8*"));
            } else {
                writeln!(self.allocas, "  %{object} = alloca {ty}, align 8").unwrap();
                self.emit(format!("%bytes{id} = bitcast {ty}* %{object} to i8*"));
                self.emit(format!("call void @llvm.lifetime.start.p0i8(i64 {OWN_BYTES}, i8* %bytes{id})"));
                self.emit(format!(
                    "call void @llvm.memset.p0i8.i64(i8* %bytes{id}, i8 0, i64 {OWN_BYTES}, i1 false)"
                ));
            }
            let middle = self.advance(&format!("%bytes{id}"), Type::I8, &(OWN_BYTES / 2).to_string());
            self.emit(format!("%own{id} = bitcast i8* {middle} to {}*", array.element));
        }
        globals
    }

    /// Returns a hash of the code and the live-out scalars.
    fn finish(&mut self, code: usize) {
        for id in self.program.arrays.iter().positions(|array| array.home == Home::Stack) {
            self.emit(format!("call void @llvm.lifetime.end.p0i8(i64 {OWN_BYTES}, i8* %bytes{id})"));
        }
        let mut hash = code.to_string();
        for scalar in (0..SCALARS).filter(|&scalar| self.program.live_out[scalar]) {
            let bits = if self.program.scalars[scalar].is_float() {
                let value = self.value(&Value::Scalar(scalar), Type::F64);
                let is_number = self.compute(format!("fcmp ord double {value}, 0.0"));
                let number = self.select(&is_number, Type::F64, &value, "0.5");
                self.compute(format!("bitcast double {number} to i64"))
            } else {
                self.value(&Value::Scalar(scalar), Type::I64)
            };
            let spread = self.compute(format!("mul i64 {hash}, 31"));
            hash = self.compute(format!("add i64 {spread}, {bits}"));
        }
        self.emit(format!("ret i64 {hash}"));
    }

    fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn emit(&mut self, instruction: String) {
        write!(self.code, "  {instruction}").unwrap();
        if self.program.style.debug_info {
            write!(self.code, ", !dbg !DILocation(line: {}, scope: !{})", self.names + 1, self.scope)
                .unwrap();
        }
        self.code.push('\n');
    }

    fn compute(&mut self, instruction: String) -> String {
        let name = self.fresh("%t");
        self.emit(format!("{name} = {instruction}"));
        name
    }

    fn select(&mut self, condition: &str, ty: Type, then: &str, otherwise: &str) -> String {
        self.compute(format!("select i1 {condition}, {ty} {then}, {ty} {otherwise}"))
    }

    fn label(&mut self, label: &str) {
        writeln!(self.code, "{label}:").unwrap();
    }

    fn jump(&mut self, label: &str) {
        self.emit(format!("br label %{label}"));
    }

    fn branch(&mut self, condition: &str, then: &str, otherwise: &str) {
        self.emit(format!("br i1 {condition}, label %{then}, label %{otherwise}"));
    }

    fn variable(&mut self, name: &str, ty: impl fmt::Display) {
        writeln!(self.allocas, "  {name} = alloca {ty}").unwrap();
        if self.program.style.debug_info {
            let variable =
                format!("!DILocalVariable(name: \"{}\", scope: !{}, type: !13)", &name[1..], self.scope);
            self.emit(format!(
                "call void @llvm.dbg.declare(metadata {ty}* {name}, metadata {variable}, metadata !DIExpression())"
            ));
        }
    }

    fn read(&mut self, pointer: &str, ty: impl fmt::Display) -> String {
        self.compute(format!("load {ty}, {ty}* {pointer}"))
    }

    fn write(&mut self, pointer: &str, ty: impl fmt::Display, value: &str) {
        self.emit(format!("store {ty} {value}, {ty}* {pointer}"));
    }
}
