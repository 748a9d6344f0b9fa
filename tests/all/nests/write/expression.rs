//! Writes indices, addresses and values.

use super::Writer;
use crate::nests::program::*;

impl Writer<'_> {
    /// Converts between any two types, without poison and without exposing the bits of a NaN.
    pub fn convert(&mut self, value: String, from: Type, to: Type, signed: bool) -> String {
        let opcode = match (from.is_float(), to.is_float(), from.bytes() < to.bytes()) {
            _ if from == to => return value,
            (false, false, true) if signed => "sext",
            (false, false, true) => "zext",
            (false, false, false) => "trunc",
            (true, true, true) => "fpext",
            (true, true, false) => "fptrunc",
            (false, true, _) => "sitofp",
            (true, false, _) => {
                let positive = self.compute(format!("fcmp ogt {from} {value}, 0.0"));
                return self.select(&positive, to, "3", "-1");
            }
        };
        self.compute(format!("{opcode} {from} {value} to {to}"))
    }

    fn descriptor_field(&mut self, slot: usize, ty: &str) -> String {
        let field = self.compute(format!("getelementptr inbounds i64, i64* %descriptor, i32 {slot}"));
        let field = self.compute(format!("bitcast i64* {field} to {ty}*"));
        self.read(&field, ty)
    }

    pub fn index(&mut self, index: &Index) -> String {
        let ty = self.program.style.index;
        match index {
            Index::Constant(value) => value.to_string(),
            Index::Parameter(parameter) if self.program.style.descriptor => {
                self.descriptor_field(ARRAYS + parameter.slot(), &ty.to_string())
            }
            Index::Parameter(parameter) => format!("%p{}", parameter.slot()),
            Index::Counter(id) => match self.loops.iter().find(|repeat| repeat.id == *id) {
                Some(&repeat) => {
                    let counter = self.read(&format!("%i{id}"), repeat.counter);
                    let counter = self.shift(repeat, "sub", counter);
                    self.convert(counter, repeat.counter, ty, repeat.signed)
                }
                None => "0".into(),
            },
            Index::Lookup(position) => {
                let position = self.index(position);
                let position = self.compute(format!("and {ty} {position}, {}", TABLE_LENGTH - 1));
                let entry = self.compute(format!("getelementptr {ty}, {ty}* %table, {ty} {position}"));
                self.read(&entry, ty)
            }
            Index::LowByte(inner) => {
                let byte = self.index_as(inner, Type::I8);
                self.convert(byte, Type::I8, ty, false)
            }
            Index::Binary(operator, left, right) => {
                let (left, right) = (self.index(left), self.index(right));
                self.arithmetic(*operator, ty, &left, &right, self.program.style.flags)
            }
        }
    }

    pub fn index_as(&mut self, index: &Index, ty: Type) -> String {
        let value = self.index(index);
        self.convert(value, self.program.style.index, ty, true)
    }

    pub fn less(&mut self, ty: Type, left: &str, right: &str) -> String {
        self.compute(format!("{} {ty} {left}, {right}", if ty.is_float() { "fcmp olt" } else { "icmp slt" }))
    }

    fn arithmetic(&mut self, operator: Operator, ty: Type, left: &str, right: &str, flagged: bool) -> String {
        let opcode = match operator {
            Operator::Add => "add",
            Operator::Subtract => "sub",
            Operator::Multiply => "mul",
            Operator::Divide if ty.is_float() => "div",
            Operator::Divide => return self.compute(format!("sdiv {ty} {left}, {right}")),
            Operator::Remainder => return self.compute(format!("srem {ty} {left}, {right}")),
            Operator::Min | Operator::Max => {
                let less = self.less(ty, left, right);
                let (then, otherwise) = if operator == Operator::Min { (left, right) } else { (right, left) };
                return self.select(&less, ty, then, otherwise);
            }
        };
        let (prefix, flag) = if ty.is_float() { ("f", " reassoc nsz") } else { ("", " nsw") };
        let flag = if flagged { flag } else { "" };
        self.compute(format!("{prefix}{opcode}{flag} {ty} {left}, {right}"))
    }

    /// `pointer + offset`, where the offset is a machine word.
    pub fn advance(&mut self, pointer: &str, element: Type, offset: &str) -> String {
        let inbounds = if self.program.style.flags { " inbounds" } else { "" };
        self.compute(format!(
            "getelementptr{inbounds} {element}, {element}* {pointer}, {} {offset}",
            self.word
        ))
    }

    pub fn cast(&mut self, pointer: String, from: Type, to: Type) -> String {
        if from == to { pointer } else { self.compute(format!("bitcast {from}* {pointer} to {to}*")) }
    }

    /// A pointer to the array's element type.
    pub fn address(&mut self, access: &Access) -> String {
        let (style, word) = (self.program.style, self.word);
        let array = &self.program.arrays[access.array];
        let element = array.element;
        if let Some((_, variable)) =
            self.pointers.iter().find(|(stepping, _)| std::ptr::eq(*stepping, access))
        {
            return self.read(&variable.clone(), format!("{element}*"));
        }
        let mut base = match style.descriptor {
            _ if array.home != Home::Argument => format!("%own{}", access.array),
            _ if self.program.ring.contains(&access.array) => {
                self.read(&format!("%base{}", access.array), format!("{element}*"))
            }
            true => self.descriptor_field(access.array, &format!("{element}*")),
            false => format!("%a{}", access.array),
        };
        let (row, column) = array.row_and_column(&access.subscripts);
        match (array.addressing, row) {
            (Addressing::Integer, _) => {
                let offset = self.index_as(&(array.offset(&access.subscripts) * element.bytes()), word);
                let base = self.compute(format!("ptrtoint {element}* {base} to {word}"));
                let address = self.compute(format!("add {word} {base}, {offset}"));
                self.compute(format!("inttoptr {word} {address} to {element}*"))
            }
            (Addressing::Flat, _) | (_, None) => {
                let offset = self.index(&array.offset(&access.subscripts));
                let offset = self.convert(offset, style.index, word, !style.unsigned_offsets);
                self.advance(&base, element, &offset)
            }
            (addressing, Some(row)) => {
                let (unit, length) = match addressing {
                    Addressing::Bytes if array.has_row_in_bytes() => (Type::I8, array.row.clone()),
                    Addressing::Bytes => (Type::I8, array.row.clone() * element.bytes()),
                    _ => (element, array.row.clone()),
                };
                let (row, length) = (self.index_as(&row, word), self.index_as(&length, word));
                let offset = self.arithmetic(Operator::Multiply, word, &row, &length, style.flags);
                base = self.cast(base, element, unit);
                base = self.advance(&base, unit, &offset);
                base = self.cast(base, unit, element);
                let column = self.index_as(&column, word);
                self.advance(&base, element, &column)
            }
        }
    }

    /// What precedes the type in a load or a store, and what follows the value.
    pub fn memory_operand(&mut self, access: &Access) -> (&'static str, String) {
        let (element, ty) = (self.program.arrays[access.array].element, self.program.accessed_type(access));
        let address = self.address(access);
        let address = self.cast(address, element, ty);
        let tag = match ty {
            _ if !self.program.style.tbaa => "",
            Type::F32 => ", !tbaa !5",
            Type::F64 => ", !tbaa !6",
            _ => ", !tbaa !4",
        };
        let (qualifier, ordering) = match self.program.arrays[access.array].ordering {
            Ordering::Volatile => ("volatile ", ""),
            Ordering::Atomic if ty == element && ty.bytes() <= self.word.bytes() => ("atomic ", " monotonic"),
            _ => ("", ""),
        };
        (qualifier, format!("{ty}* {address}{ordering}, align {}{tag}", ty.bytes().min(element.bytes())))
    }

    pub fn load(&mut self, access: &Access) -> String {
        let (qualifier, operand) = self.memory_operand(access);
        self.compute(format!("load {qualifier}{}, {operand}", self.program.accessed_type(access)))
    }

    pub fn value(&mut self, value: &Value, ty: Type) -> String {
        let inner = if matches!(value, Value::Call(..)) { Type::F64 } else { ty };
        let operands: Vec<_> =
            value.operands().into_iter().map(|operand| self.value(operand, inner)).collect();
        match value {
            Value::Constant(eighths) if ty.is_float() => format!("{:?}", f64::from(*eighths) / 8.0),
            Value::Constant(integer) => integer.to_string(),
            Value::Index(index) => self.index_as(index, ty),
            Value::Load(access) => {
                let loaded = self.load(access);
                self.convert(loaded, self.program.accessed_type(access), ty, true)
            }
            Value::Scalar(scalar) => {
                let own = self.program.scalars[*scalar];
                let loaded = self.read(&format!("%s{scalar}"), own);
                self.convert(loaded, own, ty, true)
            }
            Value::Binary(Operator::Divide, ..) if !ty.is_float() => self.guarded_division(ty, &operands),
            Value::Binary(operator, ..) => {
                self.arithmetic(*operator, ty, &operands[0], &operands[1], self.program.style.exact)
            }
            Value::MultiplyAdd(_) if ty.is_float() => {
                let arguments = operands.join(&format!(", {ty} "));
                self.compute(format!("call {ty} @llvm.fmuladd.f{}({ty} {arguments})", 8 * ty.bytes()))
            }
            Value::MultiplyAdd(_) => {
                let product = self.arithmetic(Operator::Multiply, ty, &operands[0], &operands[1], false);
                self.arithmetic(Operator::Add, ty, &product, &operands[2], false)
            }
            Value::Select(_) => {
                let less = self.less(ty, &operands[0], &operands[1]);
                self.select(&less, ty, &operands[2], &operands[3])
            }
            Value::Call(function, _) => {
                let result = self.compute(format!("call double @{function}(double {})", operands[0]));
                self.convert(result, Type::F64, ty, true)
            }
        }
    }

    /// `divisor == 0 ? dividend : dividend / divisor`, with a branch.
    fn guarded_division(&mut self, ty: Type, operands: &[String]) -> String {
        let [result, divide, done] = ["%quotient", "divide", "divided"].map(|stem| self.fresh(stem));
        self.variable(&result, ty);
        self.write(&result, ty, &operands[0]);
        let is_zero = self.compute(format!("icmp eq {ty} {}, 0", operands[1]));
        self.branch(&is_zero, &done, &divide);
        self.label(&divide);
        let quotient = self.compute(format!("udiv {ty} {}, {}", operands[0], operands[1]));
        self.write(&result, ty, &quotient);
        self.jump(&done);
        self.label(&done);
        self.read(&result, ty)
    }
}
