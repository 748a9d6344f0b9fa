//! Basic blocks.

use super::sys::prelude::LLVMBasicBlockRef;
use super::{Builder, Function, Op, Value, linked, llvm};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[repr(transparent)]
pub struct Block(pub(super) LLVMBasicBlockRef);

impl Block {
    pub(super) fn as_value(self) -> Value {
        Value(llvm!(LLVMBasicBlockAsValue(self.0)))
    }

    pub fn function(self) -> Function {
        Function(llvm!(LLVMGetBasicBlockParent(self.0)))
    }

    pub fn name_bytes(self) -> Vec<u8> {
        self.as_value().name_bytes()
    }

    pub fn name(self) -> String {
        self.as_value().name()
    }

    pub fn set_name(self, name: impl AsRef<[u8]>) {
        self.as_value().set_name(name.as_ref());
    }

    /// The item just returned may be erased during the walk.
    pub fn instructions(self) -> impl Iterator<Item = Value> {
        linked(llvm!(LLVMGetFirstInstruction(self.0)), |at| llvm!(LLVMGetNextInstruction(at))).map(Value)
    }

    pub fn phis(self) -> impl Iterator<Item = Value> {
        self.instructions().take_while(|instruction| instruction.is(Op::Phi))
    }

    /// Panics on a block that is still being built.
    pub fn terminator(self) -> Value {
        let last = llvm!(LLVMGetBasicBlockTerminator(self.0));
        assert!(!last.is_null(), "block without a terminator");
        Value(last)
    }

    /// One item per edge, so a block may repeat.
    pub fn successors(self) -> impl ExactSizeIterator<Item = Block> + DoubleEndedIterator {
        let last = self.terminator();
        (0..llvm!(LLVMGetNumSuccessors(last.0)))
            .map(move |index| Block(llvm!(LLVMGetSuccessor(last.0, index))))
    }

    /// One item per edge, in use-list order, unreachable predecessors included.
    pub fn predecessors(self) -> impl Iterator<Item = Block> {
        self.as_value().users().filter_map(Value::block)
    }

    /// A new empty block, placed just before this one.
    pub fn new_before(self, name: impl AsRef<[u8]>) -> Block {
        let context = self.as_value().ty().context();
        let block = Block(llvm!(LLVMInsertBasicBlockInContext(context, self.0, c"".as_ptr())));
        block.set_name(name);
        block
    }

    pub fn move_after(self, other: Block) {
        llvm!(LLVMMoveBasicBlockAfter(self.0, other.0));
    }

    /// Erases every instruction, the terminator too. Remaining uses become `undef`.
    pub fn clear(self) {
        for instruction in self.instructions() {
            if instruction.users().next().is_some() {
                instruction.replace_all_uses_with(instruction.ty().undef());
            }
            instruction.erase();
        }
    }

    /// Frees blocks that no other block branches to or names in a phi. Remaining uses of their
    /// values become `undef`.
    pub fn erase_all(blocks: &[Block]) {
        blocks.iter().for_each(|block| block.clear());
        for &block in blocks {
            // From LLVM 19, debug records left in an empty block are filed under its address and would
            // turn up in the next block allocated there. A terminator collects them.
            let builder = Builder::new(block.function().module());
            builder.position_at_end(block);
            builder.unreachable();
            llvm!(LLVMDeleteBasicBlock(block.0));
        }
    }
}
