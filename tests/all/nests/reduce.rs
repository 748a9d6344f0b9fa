//! The small steps by which a failing program is made simpler. They are numbered, so that a seed and a
//! list of numbers name a reduced program.

use super::program::*;

/// Applies simplification number `step`; false if the program has fewer than that.
pub fn simplify(program: &mut Program, step: usize) -> bool {
    let mut edit = Edit { to_skip: Some(step), index: program.style.index };
    edit.statements(&mut program.body);
    edit.offer(&mut program.live_out, [false; SCALARS]);
    edit.offer(&mut program.style.debug_info, false);
    edit.offer(&mut program.style.descriptor, false);
    edit.offer(&mut program.style.tbaa, false);
    edit.offer(&mut program.style.unsigned_offsets, false);
    for array in &mut program.arrays {
        edit.offer(&mut array.addressing, Addressing::Flat);
        edit.offer(&mut array.unit, 1.into());
        edit.offer(&mut array.noalias, false);
        edit.offer(&mut array.home, Home::Argument);
        edit.offer(&mut array.ordering, Ordering::Plain);
    }
    edit.to_skip.is_none()
}

struct Edit {
    /// How many more offers to turn down; `None` once one has been taken.
    to_skip: Option<usize>,
    index: Type,
}

impl Edit {
    fn offer<T: PartialEq>(&mut self, place: &mut T, simpler: T) {
        if let Some(to_skip) = self.to_skip.filter(|_| *place != simpler) {
            self.to_skip = to_skip.checked_sub(1);
            if to_skip == 0 {
                *place = simpler;
            }
        }
    }

    fn statements(&mut self, statements: &mut Vec<Statement>) {
        let old = statements.clone();
        for (at, statement) in old.iter().enumerate() {
            let replaced_by = |new: &[Statement]| [&old[..at], new, &old[at + 1..]].concat();
            self.offer(statements, replaced_by(&[]));
            if let Statement::Loop(Loop { body, .. }) | Statement::If(_, body, _) = statement {
                self.offer(statements, replaced_by(body));
            }
        }
        statements.iter_mut().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Store(to, value) => {
                self.value(value);
                self.access(to);
            }
            Statement::Assign(_, value) => self.value(value),
            Statement::If(_, then, otherwise) => {
                self.statements(then);
                self.statements(otherwise);
            }
            Statement::Loop(repeat) => {
                self.statements(&mut repeat.body);
                self.offer(&mut repeat.exports, None);
                self.offer(&mut repeat.steps_pointers, false);
                self.offer(&mut repeat.turns_ring, false);
                self.offer(&mut repeat.shifted, false);
                self.offer(&mut repeat.counter, self.index);
                self.offer(&mut repeat.signed, true);
                self.offer(&mut repeat.may_wrap, false);
                self.offer(&mut repeat.shape, Shape::TopTested);
                self.offer(&mut repeat.test, Test::Exclusive);
                let direction = repeat.step.signum();
                self.offer(&mut repeat.step, direction);
                self.subscript(&mut repeat.start);
                self.subscript(&mut repeat.end);
            }
            Statement::ExitIf(..)
            | Statement::Block { .. }
            | Statement::Observe(_)
            | Statement::Publish(_) => {}
        }
    }

    fn value(&mut self, value: &mut Value) {
        for operand in value.clone().operands() {
            self.offer(value, operand.clone());
        }
        self.offer(value, Value::Constant(1));
        match value {
            Value::Constant(_) | Value::Scalar(_) | Value::Index(_) => {}
            Value::Load(access) => self.access(access),
            Value::Binary(_, left, right) => {
                [left, right].into_iter().for_each(|operand| self.value(operand))
            }
            Value::MultiplyAdd(operands) => operands.iter_mut().for_each(|operand| self.value(operand)),
            Value::Select(operands) => operands.iter_mut().for_each(|operand| self.value(operand)),
            Value::Call(_, argument) => self.value(argument),
        }
    }

    fn access(&mut self, access: &mut Access) {
        self.offer(&mut access.punned, None);
        access.subscripts.iter_mut().for_each(|subscript| self.subscript(subscript));
    }

    fn subscript(&mut self, index: &mut Index) {
        if let Index::Binary(_, inner, _) | Index::Lookup(inner) | Index::LowByte(inner) = index.clone() {
            self.offer(index, *inner);
        }
    }
}
