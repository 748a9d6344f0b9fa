//! Values and blocks as textual IR writes them, without LLVM's cost of numbering the module each time.

use super::{Block, Function, TypeKind, Value};
use rustc_hash::FxHashMap;
use std::fmt::Write;

pub struct Names {
    numbers: FxHashMap<Value, usize>,
}

impl Names {
    pub fn of(function: Function) -> Names {
        let body =
            function.blocks().flat_map(|block| std::iter::once(block.as_value()).chain(block.instructions()));
        let is_numbered =
            |value: &Value| value.ty().kind() != TypeKind::Void && value.name_bytes().is_empty();
        Names { numbers: function.parameters().chain(body).filter(is_numbered).zip(0..).collect() }
    }

    pub fn block(&self, block: Block) -> String {
        self.value(block.as_value())
    }

    pub fn value(&self, value: Value) -> String {
        match (self.numbers.get(&value), value.name_bytes()) {
            (Some(number), _) => format!("%{number}"),
            (None, name) if name.is_empty() => format!("({value})"),
            (None, name) => format!("{}{}", if value.is_constant() { '@' } else { '%' }, quoted(&name)),
        }
    }
}

fn quoted(name: &[u8]) -> String {
    let is_plain = !name[0].is_ascii_digit()
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(byte));
    let text = name.iter().fold(String::new(), |mut text, &byte| {
        match byte {
            b' '..=b'~' if byte != b'"' && byte != b'\\' => text.push(byte.into()),
            _ => write!(text, "\\{byte:02X}").expect("a string takes any text"),
        }
        text
    });
    if is_plain { text } else { format!("\"{text}\"") }
}
