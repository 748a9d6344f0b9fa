//! Pieces that together fill a stride, the proof that one call can do their work, and that call.

use super::piece::{Piece, Stream};
use crate::analysis::alias::{distinct_objects, scopes_disjoint, tbaa_disjoint};
use crate::analysis::effects::{Effect, effect};
use crate::analysis::evolution::{Domain, Expr, Sign};
use crate::analysis::loops::LoopId;
use crate::ir::{MemoryIntrinsic, Metadata, Op, TypeKind, Value};
use crate::scalar::editor::Editor;
use itertools::Itertools;

pub struct Sweep {
    id: LoopId,
    /// By rising address.
    pieces: Vec<Piece>,
    /// Where the whole region starts, from the first piece's first address. Zero unless the loop goes down.
    lowest: Expr,
    length: Expr,
    goes_up: bool,
}

impl Sweep {
    /// Groups pieces that each run `times` times.
    pub fn gather(editor: &Editor, id: LoopId, mut pieces: Vec<Piece>, times: Expr) -> Vec<Sweep> {
        let mut sweeps = Vec::new();
        while let Some(&first) = pieces.first() {
            let mut kin: Vec<Piece> =
                pieces.extract_if(.., |piece| piece.offset_from(&first).is_some()).collect();
            kin.sort_by_key(|piece| piece.offset_from(&first));
            let mut run: Vec<Piece> = Vec::new();
            for piece in kin {
                if run.last().is_some_and(|last| piece.offset_from(last) != last.size.as_constant()) {
                    run.clear();
                }
                run.push(piece);
                if let Some(sweep) = Sweep::of(editor, id, &run, times) {
                    sweeps.push(sweep);
                    run.clear();
                }
            }
        }
        sweeps
    }

    fn of(editor: &Editor, id: LoopId, pieces: &[Piece], times: Expr) -> Option<Sweep> {
        let size = pieces.iter().fold(Expr::from(0), |sum, piece| sum + piece.size);
        let Stream { pointer, address, .. } = pieces[0].destination;
        let bits = editor.evolution.bits(pointer.ty())?;
        let vanishes = |expr| editor.evolution.reduce(expr, bits).as_constant() == Some(0);
        let goes_up = vanishes(address.step - size);
        let lowest = if goes_up { 0.into() } else { address.step * (times - 1) };
        let sweep = || Sweep { id, pieces: pieces.to_vec(), lowest, length: size * times, goes_up };
        (goes_up || vanishes(address.step + size)).then(sweep)
    }

    pub fn writes_by(&self, access: Value) -> bool {
        self.pieces.iter().any(|piece| piece.destination.access == access)
    }

    /// Replaces the pieces by one call, unless one of the loop's `accesses` is in the way.
    pub fn replace(&self, editor: &mut Editor, accesses: &[Value]) -> Option<()> {
        let (header, point) =
            (editor.flow.loops[self.id].header, editor.flow.preheader(self.id)?.terminator());
        let name = self.legal_call(editor, accesses)?;
        let first = self.pieces[0];
        if header.function().string_attribute(&format!("no-builtin-{name}")).is_some() {
            return None;
        }
        let (name, last_argument) = self.keeping_atomicity(editor, name)?;
        // A length that the loop might never have used could be poison.
        let size_is_used = self.pieces.iter().all(|piece| piece.size.as_constant().is_some())
            || editor.flow.exits(self.id).all(|(from, _)| editor.flow.dominates(first.block, from));
        let size_type = editor.module.int_type(editor.evolution.bits(first.destination.pointer.ty())?);
        let length = editor.plan(self.length, size_type, header).filter(|_| size_is_used)?;
        let streams = first.streams().collect_vec();
        let plan = |stream: &Stream| {
            editor.plan_like(stream.address.start + self.lowest, stream.pointer, self.id, header)
        };
        let plans: Vec<_> = streams.iter().map(plan).collect::<Option<_>>()?;

        let mut arguments = plans.iter().map(|plan| editor.emit_plan(plan, point)).collect_vec();
        let overloads = arguments.iter().map(|pointer| pointer.ty()).chain([size_type]).collect_vec();
        arguments.extend(first.byte);
        arguments.extend([editor.emit(&length, point), last_argument]);
        let builder = editor.before(point);
        builder.set_location(first.destination.access.location());
        let call = builder.intrinsic(name, &overloads, &arguments);
        for (position, stream) in streams.iter().enumerate() {
            call.set_argument_alignment(position, stream.alignment);
        }
        call.set_metadata("tbaa", self.scalar_type_tag());
        self.pieces.iter().for_each(|piece| editor.erase(piece.destination.access));
        Some(())
    }

    fn legal_call(&self, editor: &mut Editor, accesses: &[Value]) -> Option<&'static str> {
        let written = self.pieces.iter().map(|piece| piece.destination).collect_vec();
        let read = self.pieces.iter().filter_map(|piece| piece.source).collect_vec();
        let declares_scope = |at: &Value| at.intrinsic().is_some_and(|name| name.ends_with("scope.decl"));
        let mut check = Check { editor, sweep: self, trusts_scopes: !accesses.iter().any(declares_scope) };

        let is_own = |access| self.writes_by(access) || read.iter().any(|stream| stream.access == access);
        for &other in accesses.iter().filter(|&&access| !is_own(access)) {
            for touch in Touch::all(check.editor, other)? {
                if !check.avoids(&touch, &written) || touch.writes && !check.avoids(&touch, &read) {
                    return None;
                }
            }
        }
        if read.is_empty() {
            return Some("memset");
        }
        let mut sources = read.iter().zip(&self.pieces);
        if sources.all(|(stream, piece)| {
            check.avoids(
                &Touch { access: stream.access, pointer: stream.pointer, size: piece.size, writes: false },
                &written,
            )
        }) {
            return Some("memcpy");
        }
        // The source is ahead of the destination, and nothing else wants what was loaded.
        let (&[source], &[destination]) = (&read[..], &written[..]) else { return None };
        let ahead = source.offset_from(&destination)? * if self.goes_up { 1 } else { -1 };
        (ahead >= 0 && source.access.users().nth(1).is_none()).then_some("memmove")
    }

    /// The intrinsic to call and its last argument: "not volatile", or the size of the elements that must
    /// not tear. LLVM expects only copies of that kind to exist, on x86-64, for aligned elements of up to 16 bytes.
    fn keeping_atomicity(&self, editor: &Editor, name: &'static str) -> Option<(&'static str, Value)> {
        if !self.pieces.iter().flat_map(Piece::streams).any(|stream| stream.access.is_unordered_access()) {
            return Some((name, editor.module.int_type(1).zero()));
        }
        let [piece] = &self.pieces[..] else { return None };
        let size = piece.size.as_constant().filter(|&size| size <= 16 && name == "memcpy")?;
        let is_aligned = piece.streams().all(|stream| i128::from(stream.alignment) >= size);
        (is_aligned && editor.module.triple().starts_with("x86_64"))
            .then(|| ("memcpy.element.unordered.atomic", editor.module.int_type(32).constant(size)))
    }

    /// The `!tbaa` tag of every access, if it is one and names a scalar, so that it holds for the whole region.
    fn scalar_type_tag(&self) -> Option<Metadata> {
        let streams = self.pieces.iter().flat_map(Piece::streams);
        let tag = streams.map(|stream| stream.access.metadata("tbaa")).all_equal_value().ok()??;
        matches!(tag.operands()[..], [base, accessed, _] if base == accessed).then_some(tag)
    }
}

/// Bytes that an instruction reads or writes.
struct Touch {
    access: Value,
    pointer: Value,
    size: Expr,
    writes: bool,
}

impl Touch {
    /// `None` if the instruction may touch anything.
    fn all(editor: &mut Editor, access: Value) -> Option<Vec<Touch>> {
        let touch = |pointer, size, writes| Touch { access, pointer, size, writes };
        if let Some((pointer, ty)) = access.accessed() {
            let is_scalar =
                ty.int_bits().is_some() || ty.is_pointer() || matches!(ty.kind(), TypeKind::Float(_));
            let size = if is_scalar {
                i128::from(editor.module.layout().store_size(ty)).into()
            } else {
                Expr::UNKNOWN
            };
            return Some(vec![touch(pointer, size, access.is(Op::Store))]);
        }
        if let Some(kind) = access.memory_intrinsic() {
            let size = editor.evolution.value(
                access.operand(MemoryIntrinsic::LENGTH),
                Sign::Unsigned,
                access.block()?,
            );
            let source = (kind != MemoryIntrinsic::Set)
                .then(|| touch(access.operand(MemoryIntrinsic::SOURCE), size, false));
            return Some(
                [touch(access.operand(MemoryIntrinsic::DESTINATION), size, true)]
                    .into_iter()
                    .chain(source)
                    .collect(),
            );
        }
        // Starting or ending a lifetime discards the object's contents.
        let objects = access.arguments().filter(|argument| argument.ty().is_pointer());
        (effect(access) == Effect::Marker)
            .then(|| objects.map(|object| touch(object, Expr::UNKNOWN, true)).collect())
    }
}

struct Check<'c, 'a> {
    editor: &'c mut Editor<'a>,
    sweep: &'c Sweep,
    trusts_scopes: bool,
}

impl Check<'_, '_> {
    /// Whether `touch`, in any iteration, misses the region that `streams` sweep.
    fn avoids(&mut self, touch: &Touch, streams: &[Stream]) -> bool {
        let is_apart = |stream: &Stream| {
            // A call's own metadata covers both of its pointers, and so cannot tell them apart.
            let by_metadata = || {
                tbaa_disjoint(touch.access, stream.access)
                    || self.trusts_scopes && scopes_disjoint(touch.access, stream.access)
            };
            distinct_objects(touch.pointer, stream.pointer) || touch.access != stream.access && by_metadata()
        };
        streams.iter().all(is_apart) || self.lies_outside(touch, &streams[0])
    }

    /// No object is larger than half the address space, so nearer than that the distance cannot wrap.
    fn lies_outside(&mut self, touch: &Touch, first: &Stream) -> bool {
        let evolution = &mut self.editor.evolution;
        let (Some(at), Some(bits)) = (touch.access.block(), evolution.bits(first.pointer.ty())) else {
            return false;
        };
        let distance = evolution.residue(touch.pointer, at) - first.address.start - self.sweep.lowest;
        let (near, end) = (Domain::signed(bits).range(), distance + touch.size);
        evolution.proves(distance - self.sweep.length, at) && evolution.proves(-end + near.high, at)
            || evolution.proves(-end, at) && evolution.proves(distance - near.low, at)
    }
}
