//! Instruments IR to show what memory does not: which side of a run-time check ran, and whether an
//! instruction broke the promise of its flags. Hardware ignores those flags, but later passes do not.

use super::trial::Effects;
use inkwell::module::Module;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::fmt::Write;

/// The 32-bit fields at `trial::PROBES`.
#[derive(Clone, Copy)]
pub enum Field {
    /// A hash of the calls to `@observe`.
    Events,
    Fast,
    Fallback,
    /// The number of the last line that broke a flag.
    PoisonedLine,
}

impl Field {
    pub fn of(self, effects: &Effects) -> u32 {
        u32::from_le_bytes(effects.memory.last().unwrap().as_chunks().0[self as usize])
    }
}

/// Makes both sides of every run-time check set their field.
pub fn mark_sides(module: &Module) {
    let context = module.get_context();
    let (builder, probe) = (context.create_builder(), module.get_function("probe").unwrap());
    for block in module.get_functions().flat_map(|function| function.get_basic_blocks()) {
        for (prefix, field) in [("loopwright.fast", Field::Fast), ("loopwright.fallback", Field::Fallback)] {
            if block.get_name().to_bytes().starts_with(prefix.as_bytes()) {
                builder.position_before(&block.get_terminator().unwrap());
                let arguments =
                    [field as u64, 1].map(|value| context.i32_type().const_int(value, false).into());
                builder.build_call(probe, &arguments, "").unwrap();
            }
        }
    }
}

/// Makes poison visible: an instruction that breaks its `nsw`, `nuw`, `exact` or `disjoint` notes its line and
/// gives the wrong bits. Poison that nothing uses stays harmless, as LLVM's rules have it.
///
/// It works on text, as LLVM 14's C API cannot read those flags. The stand-ins need their callers' features, to
/// agree on how vectors are passed.
pub fn expose_poison(module: &str, features: &str) -> String {
    let (mut text, mut stand_ins) = (String::new(), BTreeSet::new());
    for (line, number) in module.lines().zip(1..) {
        match Flagged::parse(line) {
            Some(Flagged { name, opcode, flags, ty, left, right }) => {
                let function = format!("{opcode} {} {ty}", flags.join(" "));
                writeln!(text, "{name} = call {ty} @\"{function}\"({ty} {left}, {ty} {right}, i32 {number})")
                    .unwrap();
                stand_ins.insert((function, opcode, flags, ty));
            }
            None => writeln!(text, "{line}").unwrap(),
        }
    }
    text.extend(
        stand_ins.iter().map(|(name, opcode, flags, ty)| stand_in(name, opcode, flags, ty, features)),
    );
    text
}

/// `NAME = OPCODE FLAGS TY LEFT, RIGHT`
struct Flagged<'a> {
    name: &'a str,
    opcode: &'a str,
    flags: Vec<&'a str>,
    ty: &'a str,
    left: &'a str,
    right: &'a str,
}

impl Flagged<'_> {
    fn parse(line: &str) -> Option<Flagged<'_>> {
        let (name, instruction) = line.split_once(" = ")?;
        let mut words = words(instruction).peekable();
        let opcodes = ["add", "sub", "mul", "shl", "udiv", "sdiv", "lshr", "ashr", "or"];
        let opcode = words.next().filter(|word| opcodes.contains(word))?;
        let flags =
            words.peeking_take_while(|word| ["nsw", "nuw", "exact", "disjoint"].contains(word)).collect_vec();
        let (ty, left, right) = words.next_tuple()?;
        (!flags.is_empty()).then_some(Flagged { name, opcode, flags, ty, left, right })
    }
}

/// Splits at spaces and commas, but not within a vector or a constant expression such as `splat (i32 1)`.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut start) = (0, 0);
    let ends = text.char_indices().chain([(text.len(), ',')]).filter(move |&(at, character)| {
        depth += i32::from("<(".contains(character)) - i32::from(">)".contains(character));
        depth == 0 && (character == ',' || character == ' ' && !text[at..].starts_with(" ("))
    });
    ends.map(move |(end, _)| &text[std::mem::replace(&mut start, end + 1)..end])
        .filter(|word| !word.is_empty())
}

/// A function that does the operation on `%a` and `%b`. Where a flag does not hold, it records `%line` and
/// inverts the result, which turns a sum that just wrapped into the extreme that an optimiser would assume.
fn stand_in(name: &str, opcode: &str, flags: &[&str], ty: &str, features: &str) -> String {
    let (shape, bits) = ty.trim_end_matches('>').rsplit_once('i').unwrap();
    let of_width = |bits: u32| format!("{shape}i{bits}{}", if shape.is_empty() { "" } else { ">" });
    let (wide, mask) = (of_width(2 * bits.parse::<u32>().unwrap()), of_width(1));
    let lanes =
        shape.trim_start_matches('<').split(' ').next().filter(|lanes| !lanes.is_empty()).unwrap_or("1");
    let test = |&flag: &&str| match flag {
        "disjoint" => format!("%both = and {ty} %a, %b\n%not.{flag} = icmp ne {ty} %both, zeroinitializer"),
        "exact" => {
            let inverse = if opcode.ends_with("div") { "mul" } else { "shl" };
            format!("%back = {inverse} {ty} %c, %b\n%not.{flag} = icmp ne {ty} %back, %a")
        }
        _ => {
            let extend = if flag == "nsw" { "sext" } else { "zext" };
            let [a, b, c] =
                ["a", "b", "c"].map(|own| format!("%{flag}.{own} = {extend} {ty} %{own} to {wide}"));
            format!(
                "{a}\n{b}\n{c}\n%{flag} = {opcode} {wide} %{flag}.a, %{flag}.b\n\
                 %not.{flag} = icmp ne {wide} %{flag}, %{flag}.c"
            )
        }
    };
    let (tests, first, last) = (flags.iter().map(test).join("\n"), flags[0], flags[flags.len() - 1]);
    let field = Field::PoisonedLine as u32;
    format!(
        "define internal {ty} @\"{name}\"({ty} %a, {ty} %b, i32 %line) \"target-features\"=\"{features}\" {{\n\
         %c = {opcode} {ty} %a, %b\n{tests}\n%broken = or {mask} %not.{first}, %not.{last}\n\
         %lanes = bitcast {mask} %broken to i{lanes}\n%any = icmp ne i{lanes} %lanes, 0\n\
         br i1 %any, label %record, label %sound\nsound:\nret {ty} %c\n\
         record:\ncall void @probe(i32 {field}, i32 %line)\n\
         %ones = sext {mask} %broken to {ty}\n%spoilt = xor {ty} %c, %ones\nret {ty} %spoilt\n}}\n"
    )
}

mod tests {
    use super::*;
    use crate::nests::target::Target;
    use crate::nests::trial::{self, Executable};
    use crate::nests::{generate, native, write};
    use crate::support;
    use inkwell::OptimizationLevel;
    use inkwell::context::Context;

    /// What the probes say after one call of an instrumented function with this body.
    fn probed(body: &str) -> [u32; 3] {
        let prelude = write::module(&[], Target::Host, "");
        let text = format!("{prelude}define i64 @f() {{\n{body}\n  ret i64 0\n}}\n");
        let context = Context::create();
        let module = support::parse(&context, &expose_poison(&text, ""));
        mark_sides(&module);
        module.verify().unwrap();
        let trial = trial::trials(&generate::generate(0, Target::Host.word()), false).remove(0);
        let effects = native::Jit::new(&module, OptimizationLevel::None).call("f", &trial);
        [Field::Fast, Field::Fallback, Field::PoisonedLine].map(|field| field.of(&effects))
    }

    #[test]
    fn probes_tell_which_side_of_a_check_ran() {
        for (passes, expected) in [(true, [1, 0, 0]), (false, [0, 1, 0])] {
            let body = format!(
                "br i1 {passes}, label %loopwright.fast2, label %loopwright.fallback\n\
             loopwright.fast2:\nbr label %end\nloopwright.fallback:\nbr label %end\nend:"
            );
            assert_eq!(probed(&body), expected);
        }
    }

    #[test]
    fn probes_tell_a_broken_flag_from_a_kept_one() {
        for (instruction, kept, broken) in [
            ("add nsw i8 100, X", "27", "28"),
            ("sub nuw nsw i32 5, X", "5", "6"),
            ("mul nuw i64 4294967296, X", "4294967295", "4294967296"),
            ("shl nsw i8 1, X", "6", "7"),
            ("sdiv exact i16 -12, X", "4", "5"),
            ("ashr exact i64 -8, X", "3", "4"),
            ("add nuw <2 x i8> <i8 1, i8 250>, <i8 9, i8 X>", "5", "6"),
        ] {
            let fires = |operand| probed(&format!("  %x = {}", instruction.replace('X', operand)))[2] != 0;
            assert_eq!((fires(kept), fires(broken)), (false, true), "{instruction}");
        }
    }
}
