//! Wrap, exactness and fast-math flags: `Value::flags` reads them, and `Builder::with_flags` sets them.
//!
//! Newer flags that are not listed here (`samesign`, `nusw`) survive only in a copied instruction.

#[cfg(llvm_18_up)]
mod native;
#[cfg(not(llvm_18_up))]
pub(super) mod printed;

bitflags::bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
    pub struct Flags: u16 {
        const NUW = 1;
        const NSW = 1 << 1;
        const EXACT = 1 << 2;
        const INBOUNDS = 1 << 3;
        const DISJOINT = 1 << 4;
        const REASSOC = 1 << 5;
        const NNAN = 1 << 6;
        const NINF = 1 << 7;
        const NSZ = 1 << 8;
        const ARCP = 1 << 9;
        const CONTRACT = 1 << 10;
        const AFN = 1 << 11;
        const NNEG = 1 << 12;
        const FAST = 0x7f << 5;
    }
}

#[cfg(test)]
mod tests {
    use super::Flags;
    use crate::ir::{Builder, Module};
    use inkwell::memory_buffer::MemoryBuffer;

    #[test]
    fn flags_are_read_and_set_as_the_text_spells_them() {
        for (text, expected) in [
            ("add i32 %i, %i", Flags::empty()),
            ("add nsw i32 %i, %i", Flags::NSW),
            ("shl nuw nsw i32 %i, %i", Flags::NUW | Flags::NSW),
            ("ashr exact i32 %i, %i", Flags::EXACT),
            ("fadd reassoc nsz double %x, %x", Flags::REASSOC | Flags::NSZ),
            ("fmul nnan contract double %x, %x", Flags::NNAN | Flags::CONTRACT),
            ("fdiv ninf arcp double %x, %x", Flags::NINF | Flags::ARCP),
            ("fsub fast double %x, %x", Flags::FAST),
        ] {
            let context = inkwell::context::Context::create();
            let source = format!("define void @f(i32 %i, double %x) {{\n%r = {text}\nret void\n}}");
            let buffer = MemoryBuffer::create_from_memory_range_copy(source.as_bytes(), "");
            let module = context.create_module_from_ir(buffer).unwrap();
            let original = Module::of(&module).definitions().next().unwrap().entry().first();
            assert_eq!(original.flags(), expected, "{text}");

            let builder = Builder::before(original);
            let plain = builder.binary(original.op().unwrap(), original.operand(0), original.operand(1));
            let rebuilt = builder.with_flags(plain, expected);
            assert!(rebuilt.to_string().ends_with(text), "{rebuilt} is not {text}");
        }
    }
}
