//! Writes statements and loops.

use super::Writer;
use crate::nests::program::*;

/// A pointer that steps with a loop.
struct Stepping {
    variable: String,
    element: Type,
    /// The elements that it moves per iteration.
    step: String,
    /// Whether it moves by one element per unit of the counter, so that it can stand in for the counter.
    follows_counter: bool,
}

impl<'a> Writer<'a> {
    pub fn statements(&mut self, statements: &'a [Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Store(to, value) => {
                let ty = self.program.accessed_type(to);
                let (value, (qualifier, operand)) = (self.value(value, ty), self.memory_operand(to));
                self.emit(format!("store {qualifier}{ty} {value}, {operand}"));
            }
            Statement::Assign(scalar, value) => {
                let ty = self.program.scalars[*scalar];
                let value = self.value(value, ty);
                self.write(&format!("%s{scalar}"), ty, &value);
            }
            Statement::Loop(repeat) => self.repeat(repeat),
            Statement::If(condition, then, otherwise) => {
                let [yes, no, join] = ["then", "else", "join"].map(|stem| self.fresh(stem));
                self.branch_on(condition, &yes, &no);
                for (label, side) in [(yes, then), (no, otherwise)] {
                    self.label(&label);
                    self.statements(side);
                    self.jump(&join);
                }
                self.label(&join);
            }
            Statement::ExitIf(condition, exit) => {
                let [leave, stay] = ["leave", "stay"].map(|stem| self.fresh(stem));
                self.branch_on(condition, &leave, &stay);
                self.label(&leave);
                match (exit, self.loops.last()) {
                    (Exit::Break, Some(repeat)) => self.jump(&format!("exit.{}", repeat.id)),
                    (Exit::Break, None) => self.jump(&stay),
                    (Exit::Return, _) => self.finish(self.names),
                    (Exit::Abort, _) => {
                        self.emit("call void @abort()".into());
                        self.emit("unreachable".into());
                    }
                }
                self.label(&stay);
            }
            Statement::Block { to, from, count } => {
                let element = self.program.accessed_type(to);
                let bytes = self.index_as(&(count.clone() * element.bytes()), Type::I64);
                let mut operand = |access| {
                    let address = self.address(access);
                    format!("i8* {}", self.cast(address, element, Type::I8))
                };
                let (function, source) = match from {
                    Some(from) if from.array == to.array => ("memmove.p0i8", operand(from)),
                    Some(from) => ("memcpy.p0i8", operand(from)),
                    None => ("memset", "i8 0".into()),
                };
                let to = operand(to);
                self.emit(format!(
                    "call void @llvm.{function}.p0i8.i64({to}, {source}, i64 {bytes}, i1 false)"
                ));
            }
            Statement::Observe(index) => {
                let event = self.index_as(index, Type::I32);
                self.emit(format!("call void @observe(i32 {event})"));
            }
            Statement::Publish(index) => {
                let value = self.index(index);
                self.write("%cell", self.program.style.index, &value);
            }
        }
    }

    fn branch_on(&mut self, condition: &Condition, then: &str, otherwise: &str) {
        let holds = match condition {
            Condition::Below(access, limit) => {
                let ty = self.program.accessed_type(access);
                let (cell, limit) = (self.load(access), self.value(&Value::Constant(*limit), ty));
                self.less(ty, &cell, &limit)
            }
            Condition::Indices(comparison, left, right) => {
                let (left, right) = (self.index(left), self.index(right));
                let predicate = ["slt", "eq", "ne", "uge"][*comparison as usize];
                self.compute(format!("icmp {predicate} {} {left}, {right}", self.program.style.index))
            }
        };
        self.branch(&holds, then, otherwise);
    }

    /// Adds the origin to a value of the counter's type, or takes it off, if the loop is shifted.
    pub fn shift(&mut self, repeat: &Loop, opcode: &str, value: String) -> String {
        if !repeat.shifted {
            return value;
        }
        let origin = self.index_as(&Index::Parameter(Parameter::Origin), repeat.counter);
        self.compute(format!("{opcode} {} {value}, {origin}", repeat.counter))
    }

    fn bound(&mut self, repeat: &Loop, index: &Index) -> String {
        let bound = self.index_as(index, repeat.counter);
        self.shift(repeat, "add", bound)
    }

    fn test_counter(&mut self, repeat: &Loop, test: Test) -> String {
        let sign = if repeat.signed { 's' } else { 'u' };
        let direction = if repeat.step > 0 { 'l' } else { 'g' };
        let predicate = match test {
            Test::Exclusive => format!("{sign}{direction}t"),
            Test::Inclusive => format!("{sign}{direction}e"),
            Test::NotEqual => "ne".into(),
        };
        let (counter, end) =
            (self.read(&format!("%i{}", repeat.id), repeat.counter), self.bound(repeat, &repeat.end));
        self.compute(format!("icmp {predicate} {} {counter}, {end}", repeat.counter))
    }

    /// Points a variable at the first cell of each affine access in the loop's own statements.
    fn start_pointers(&mut self, repeat: &'a Loop) -> Vec<Stepping> {
        let Program { style, arrays, .. } = self.program;
        if !repeat.steps_pointers || repeat.shifted || repeat.counter != style.index || style.descriptor {
            return vec![];
        }
        let accesses = repeat.body.iter().filter_map(|statement| statement.affine_accesses(repeat.id));
        let start = |access: &'a Access| {
            let array = &arrays[access.array];
            let slopes: Vec<_> = access.subscripts.iter().filter_map(|at| at.slope(repeat.id)).collect();
            let steps: Vec<_> = slopes.iter().map(|slope| Index::from(slope * repeat.step)).collect();
            let (variable, element) = (self.fresh("%pointer"), array.element);
            let first = self.address(access);
            self.variable(&variable, format!("{element}*"));
            self.write(&variable, format!("{element}*"), &first);
            self.pointers.push((access, variable.clone()));
            let follows_counter = array.unit == 1.into() && matches!(slopes[..], [1] | [0, 1] | [0, 0, 1]);
            Stepping {
                variable,
                element,
                step: self.index_as(&array.offset(&steps), self.word),
                follows_counter,
            }
        };
        // A row length in bytes cannot step a pointer to elements.
        accesses.flatten().filter(|access| !arrays[access.array].has_row_in_bytes()).map(start).collect()
    }

    fn repeat(&mut self, repeat: &'a Loop) {
        let (id, ty) = (repeat.id, repeat.counter);
        let [counter, header, body, exit] =
            ["%i", "loop.", "body.", "exit."].map(|stem| format!("{stem}{id}"));
        self.variable(&counter, ty);
        let start = self.bound(repeat, &repeat.start);
        self.write(&counter, ty, &start);
        self.loops.push(repeat);
        let pointers = self.start_pointers(repeat);

        // As in `for (p = first; p != last; p++)`.
        let leader = pointers.iter().find(|pointer| pointer.follows_counter && repeat.test == Test::NotEqual);
        let leader = leader.map(|Stepping { variable, element, .. }| {
            let first = self.read(variable, format!("{element}*"));
            let length = self.index_as(&(repeat.end.clone() - repeat.start.clone()), self.word);
            (variable, format!("{element}*"), self.advance(&first, *element, &length))
        });
        let test_and_branch = |writer: &mut Self, test| {
            let continues = match &leader {
                Some((variable, ty, last)) if test == Test::NotEqual => {
                    let pointer = writer.read(variable, ty);
                    writer.compute(format!("icmp ne {ty} {pointer}, {last}"))
                }
                _ => writer.test_counter(repeat, test),
            };
            writer.branch(&continues, &body, &exit);
        };

        self.jump(&header);
        self.label(&header);
        match repeat.entry_test() {
            Some(test) => test_and_branch(self, test),
            None => self.jump(&body),
        }
        self.label(&body);
        self.statements(&repeat.body);
        self.step(repeat, &pointers);
        match repeat.shape {
            Shape::TopTested => self.jump(&header),
            Shape::Rotated | Shape::DoWhile => test_and_branch(self, repeat.test),
        }
        self.label(&exit);
        if let Some(scalar) = repeat.exports {
            let (last, own) = (self.read(&counter, ty), self.program.scalars[scalar]);
            let last = self.convert(last, ty, own, repeat.signed);
            self.write(&format!("%s{scalar}"), own, &last);
        }
        self.loops.pop();
    }

    fn step(&mut self, repeat: &Loop, pointers: &[Stepping]) {
        for Stepping { variable, element, step, .. } in pointers {
            let pointer = self.read(variable, format!("{element}*"));
            let next = self.advance(&pointer, *element, step);
            self.write(variable, format!("{element}*"), &next);
        }
        let Program { ring, arrays, .. } = self.program;
        for pair in ring.windows(2).filter(|_| repeat.turns_ring) {
            let ty = format!("{}*", arrays[pair[0]].element);
            let variables = [pair[0], pair[1]].map(|id| format!("%base{id}"));
            let [first, second] = variables.each_ref().map(|variable| self.read(variable, &ty));
            self.write(&variables[0], &ty, &second);
            self.write(&variables[1], &ty, &first);
        }
        let (variable, ty) = (format!("%i{}", repeat.id), repeat.counter);
        let opcode = if repeat.step > 0 { "add" } else { "sub" };
        let flag = match (repeat.may_wrap, repeat.signed) {
            (true, _) => "",
            (false, true) => " nsw",
            (false, false) => " nuw",
        };
        let counter = self.read(&variable, ty);
        let next = self.compute(format!("{opcode}{flag} {ty} {counter}, {}", repeat.step.abs()));
        self.write(&variable, ty, &next);
    }
}
