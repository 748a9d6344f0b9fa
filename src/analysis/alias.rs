//! Reasons why two accesses cannot overlap, whatever their offsets. `false` always means "not known".

use super::effects::{Effect, effect};
use crate::ir::{Metadata, Op, Value};
use itertools::Itertools;
use smallvec::{SmallVec, smallvec};

/// How many values one query looks at. More would prove little, and make queries slow on generated code.
const SEARCH_LIMIT: usize = 128;

/// The pointer that is left when offsets and casts are stripped.
pub fn underlying_object(pointer: Value) -> Value {
    let source = |&derived: &Value| {
        let keeps_object = matches!(derived.op()?, Op::Gep | Op::BitCast | Op::AddrSpaceCast);
        keeps_object.then(|| derived.operand(0))
    };
    std::iter::successors(Some(pointer), source).take(SEARCH_LIMIT).last().unwrap_or(pointer)
}

/// Whether two pointers of one function are provably based on different objects.
pub fn distinct_objects(a: Value, b: Value) -> bool {
    let Some((these, those)) = possible_objects(a).zip(possible_objects(b)) else { return false };
    let mut pairs = these.iter().cartesian_product(&those);
    pairs.all(|(&a, &b)| a != b && (excludes(a, b) || excludes(b, a)))
}

/// The underlying objects of everything that phis and selects may choose.
fn possible_objects(pointer: Value) -> Option<SmallVec<[Value; 2]>> {
    let (mut seen, mut objects): (SmallVec<[Value; 8]>, _) = (SmallVec::new(), SmallVec::new());
    let mut pending: SmallVec<[Value; 8]> = smallvec![pointer];
    while let Some(next) = pending.pop().map(underlying_object) {
        if seen.contains(&next) {
            continue;
        }
        seen.push(next);
        match next.op() {
            _ if seen.len() > SEARCH_LIMIT => return None,
            Some(Op::Phi) => pending.extend(next.operands()),
            Some(Op::Select) => pending.extend(next.operands().skip(1)),
            _ => objects.push(next),
        }
    }
    Some(objects)
}

/// Whether `other`, a different value, cannot be based on `object`.
fn excludes(object: Value, other: Value) -> bool {
    if !is_local_object(object) {
        return object.is_global_variable() && other.is_global_variable();
    }
    let comes_from_elsewhere = matches!(other.op(), Some(Op::Load | Op::Call | Op::Invoke | Op::IntToPtr));
    is_local_object(other)
        || other.is_argument()
        || other.is_constant()
        || comes_from_elsewhere && !may_escape(object)
}

/// An object that the function reaches only through this value.
fn is_local_object(value: Value) -> bool {
    value.is(Op::Alloca)
        || value.value_attribute("noalias").is_some()
        || value.is_argument() && value.value_attribute("byval").is_some()
}

/// Whether the object's address may be stored, passed on or made an integer anywhere in the function.
fn may_escape(object: Value) -> bool {
    let (mut derived, mut next, mut budget) = (vec![object], 0, SEARCH_LIMIT);
    while let Some(&pointer) = derived.get(next) {
        next += 1;
        for user in pointer.users() {
            budget -= 1;
            match user.op() {
                _ if budget == 0 => return true,
                Some(Op::Gep | Op::BitCast | Op::AddrSpaceCast | Op::Phi | Op::Select) => {
                    if !derived.contains(&user) {
                        derived.push(user);
                    }
                }
                Some(Op::Load | Op::ICmp) => {}
                Some(Op::Store) if user.operand(0) != pointer => {}
                Some(Op::Call) if effect(user) == Effect::Marker || user.memory_intrinsic().is_some() => {}
                _ => return true,
            }
        }
    }
    false
}

/// Whether the `!tbaa` tags of two memory instructions say that they cannot overlap.
pub fn tbaa_disjoint(a: Value, b: Value) -> bool {
    let Some((a, b)) = AccessTag::of(a).zip(AccessTag::of(b)) else { return false };
    let ancestors = |ty| path(ty, 0).map(|(ancestor, _)| ancestor);
    // Types under different roots come from different languages, and say nothing of each other.
    let Some(common) = ancestors(a.accessed).find(|ty| ancestors(b.accessed).contains(ty)) else {
        return false;
    };
    !a.overlaps_member(&b, common).or_else(|| b.overlaps_member(&a, common)).unwrap_or(false)
}

/// An access to a scalar of type `accessed`, `offset` bytes into an object of type `base`.
struct AccessTag {
    base: Metadata,
    accessed: Metadata,
    offset: i64,
}

impl AccessTag {
    /// `None` also for the experimental format, whose types do not start with a name.
    fn of(instruction: Value) -> Option<AccessTag> {
        let [Some(base), Some(accessed), Some(offset), ..] = instruction.metadata("tbaa")?.operands()[..]
        else {
            return None;
        };
        (*base.operands().first()?)?.as_string()?;
        let tag = AccessTag { base, accessed, offset: offset.as_int()? };
        (path(base, tag.offset).count() < SEARCH_LIMIT).then_some(tag)
    }

    /// If `inner`'s object can be part of this one: whether the two accesses may then overlap.
    fn overlaps_member(&self, inner: &AccessTag, common: Metadata) -> Option<bool> {
        if self.base == self.accessed && self.accessed == common {
            return Some(true);
        }
        let (ty, offset) = path(self.base, self.offset).find(|&(ty, _)| ty == inner.base)?;
        Some(offset == inner.offset || ty == self.accessed || inner.base == inner.accessed)
    }
}

/// From a type down through the fields that hold `offset`, then up through the scalar's parents.
fn path(ty: Metadata, offset: i64) -> impl Iterator<Item = (Metadata, i64)> {
    let step = |&(ty, offset): &(Metadata, i64)| {
        let operands = ty.operands();
        let fields = operands.get(1..)?.chunks(2).filter_map(|field| {
            Some((field[0]?, field.get(1).copied().flatten().and_then(Metadata::as_int).unwrap_or(0)))
        });
        let (field, start) = fields.take_while(|&(_, start)| start <= offset).last()?;
        Some((field, offset - start))
    };
    std::iter::successors(Some((ty, offset)), step).take(SEARCH_LIMIT)
}

/// Whether `!alias.scope` and `!noalias` say that two memory instructions cannot overlap.
///
/// A scope starts afresh at each `llvm.experimental.noalias.scope.decl`. To compare different
/// iterations of a loop, the caller must know that the loop holds no such call.
pub fn scopes_disjoint(a: Value, b: Value) -> bool {
    avoids_scopes_of(a, b) || avoids_scopes_of(b, a)
}

/// Whether, in some domain, `access` is declared apart from every scope that `other` is in.
fn avoids_scopes_of(access: Value, other: Value) -> bool {
    let Some((avoided, scopes)) = access.metadata("noalias").zip(other.metadata("alias.scope")) else {
        return false;
    };
    let (avoided, scopes) = (avoided.operands(), scopes.operands());
    let domain = |scope: &Option<Metadata>| *(*scope)?.operands().get(1)?;
    scopes.iter().filter_map(domain).any(|shared| {
        scopes.iter().filter(|scope| domain(scope) == Some(shared)).all(|scope| avoided.contains(scope))
    })
}
