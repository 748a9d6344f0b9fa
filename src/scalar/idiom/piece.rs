//! One store, `memset` or `memcpy` whose address moves by the same stride in each iteration.

use crate::analysis::evolution::{Expr, Recurrence, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{Block, MemoryIntrinsic, Op, Type, TypeKind, Value};
use crate::scalar::editor::Editor;

/// Where one side of a piece points.
#[derive(Clone, Copy)]
pub struct Stream {
    /// The load, store or call.
    pub access: Value,
    pub pointer: Value,
    pub address: Recurrence,
    pub alignment: u32,
}

/// A fill has a `byte`, and a copy has a `source`.
#[derive(Clone, Copy)]
pub struct Piece {
    pub block: Block,
    pub destination: Stream,
    /// An `i8` that does not change in the loop.
    pub byte: Option<Value>,
    pub source: Option<Stream>,
    /// In bytes.
    pub size: Expr,
}

impl Piece {
    pub fn of(editor: &mut Editor, instruction: Value, id: LoopId) -> Option<Piece> {
        let piece = match instruction.op()? {
            Op::Store => Piece::of_store(editor, instruction, id)?,
            Op::Call => Piece::of_call(editor, instruction, id)?,
            _ => return None,
        };
        let step = piece.destination.address.step;
        let moves_alike = piece.byte.is_none_or(|byte| !editor.flow.defines(id, byte))
            && piece.source.is_none_or(|source| source.address.step.same_as(&step));
        (moves_alike && editor.evolution.is_invariant(&piece.size, id)).then_some(piece)
    }

    fn of_store(editor: &mut Editor, store: Value, id: LoopId) -> Option<Piece> {
        let (value, byte_type) = (store.operand(0), editor.module.int_type(8));
        let size = plain_bytes(editor, value.ty()).filter(|_| is_ordinary(store))?;
        let (byte, source) = match value.repeated_byte() {
            Some(repeated) => (Some(byte_type.constant(repeated.into())), None),
            None if value.is(Op::Load) && editor.flow.defines(id, value) && is_ordinary(value) => {
                (None, Some(Stream::of(editor, value, value.operand(0), value.alignment(), id)?))
            }
            None if value.ty() == byte_type => (Some(value), None),
            None => return None,
        };
        let destination = Stream::of(editor, store, store.operand(1), store.alignment(), id)?;
        Some(Piece { block: store.block()?, destination, byte, source, size: i128::from(size).into() })
    }

    fn of_call(editor: &mut Editor, call: Value, id: LoopId) -> Option<Piece> {
        let kind = call
            .memory_intrinsic()
            .filter(|_| call.operand(MemoryIntrinsic::VOLATILE).as_int() == Some(0))?;
        let mut stream = |position| {
            Stream::of(editor, call, call.operand(position), call.argument_alignment(position), id)
        };
        let (byte, source) = match kind {
            MemoryIntrinsic::Set => (Some(call.operand(MemoryIntrinsic::SOURCE)), None),
            MemoryIntrinsic::Copy | MemoryIntrinsic::Move => (None, Some(stream(MemoryIntrinsic::SOURCE)?)),
        };
        let destination = stream(MemoryIntrinsic::DESTINATION)?;
        let size = editor.evolution.value(
            call.operand(MemoryIntrinsic::LENGTH),
            Sign::Unsigned,
            editor.flow.loops[id].header,
        );
        Some(Piece { block: call.block()?, destination, byte, source, size })
    }

    /// How many bytes after `first` this piece lies, if the two can be parts of one call.
    pub fn offset_from(&self, first: &Piece) -> Option<i128> {
        let offset = self.destination.offset_from(&first.destination)?;
        let mut sources = self.source.iter().zip(&first.source);
        (self.byte == first.byte && sources.all(|(ours, theirs)| ours.offset_from(theirs) == Some(offset)))
            .then_some(offset)
    }

    /// The destination, then the source if that is memory.
    pub fn streams(&self) -> impl Iterator<Item = Stream> + use<> {
        std::iter::once(self.destination).chain(self.source)
    }
}

impl Stream {
    fn of(editor: &mut Editor, access: Value, pointer: Value, alignment: u32, id: LoopId) -> Option<Stream> {
        let expr = editor.evolution.residue(pointer, editor.flow.loops[id].header);
        let address =
            editor.evolution.recurrence(expr, id).filter(|line| line.step.as_constant() != Some(0))?;
        Some(Stream { access, pointer, address, alignment })
    }

    /// The distance in bytes, if it is a constant.
    pub fn offset_from(&self, other: &Stream) -> Option<i128> {
        (self.address.start - other.address.start)
            .as_constant()
            .filter(|_| self.address.step.same_as(&other.address.step))
    }
}

fn is_ordinary(access: Value) -> bool {
    (access.is_plain_access() || access.is_unordered_access()) && access.metadata("nontemporal").is_none()
}

/// The size of a type that is nothing but its bytes: it has no padding bits, and holds no special pointer.
fn plain_bytes(editor: &Editor, ty: Type) -> Option<u64> {
    let scalar = if matches!(ty.kind(), TypeKind::Vector(_)) { ty.element() } else { ty };
    let is_plain = match scalar.kind() {
        TypeKind::Int(_) | TypeKind::Float(_) => true,
        TypeKind::Pointer => editor.module.is_integral(scalar.address_space()),
        _ => false,
    };
    let layout = editor.module.layout();
    (is_plain && layout.bits(ty) == 8 * layout.store_size(ty)).then(|| layout.store_size(ty))
}
