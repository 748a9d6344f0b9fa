//! Latency: the chains of operations that run from one iteration into the next.

use super::body::{Body, Level, Member, innermost};
use crate::nest::{Class, Node, Operation, Statement, Work};
use smallvec::SmallVec;

const STORE_TO_LOAD: f64 = 5.0;
/// A vector load that straddles two recent stores waits for both to retire.
const FAILED_FORWARDING: f64 = 12.0;
/// How many operations the processor can look past a chain that is waiting.
const WINDOW: f64 = 160.0;
/// Runs of a loop that are shorter than this many operations overlap with one another.
const RUN_OVERLAP: f64 = 400.0;

fn latency(operation: &Operation) -> f64 {
    match operation.node {
        Node::Apply(_, Work::Add) => 3.0,
        Node::Apply(_, Work::Multiply | Work::MultiplyAdd) => 4.0,
        Node::Apply(_, Work::Divide) => 13.0,
        Node::Apply(_, Work::Root | Work::Slow) => 20.0,
        Node::Apply(_, Work::Free) | Node::Load(_) | Node::Store(_) | Node::Invariant(_) | Node::Index(_) => {
            0.0
        }
        _ if operation.ty.class == Class::Float => 2.0,
        _ => 1.5,
    }
}

/// The statement's operations one after another.
pub fn total_latency(statement: &Statement) -> f64 {
    statement.operations.iter().map(latency).sum()
}

impl Body<'_, '_> {
    /// The members that write where an access walks, each with the bytes by which its write is ahead.
    fn writers(&self, member: &Member, access: usize) -> impl Iterator<Item = (&Member<'_>, f64)> {
        let read = &member.statement.accesses[access];
        self.members.iter().filter_map(move |writer| {
            let Node::Store(own) = writer.statement.store().node else { return None };
            let is_same_walk = read.array == writer.statement.accesses[own].array
                && read.offset.is_some()
                && writer.strides[own] == member.strides[access];
            is_same_walk.then(|| {
                (
                    writer,
                    self.model.addresses[writer.id][own].start
                        - self.model.addresses[member.id][access].start,
                )
            })
        })
    }

    /// The wait for an access to read what the body wrote at most `reach` steps of a level earlier.
    fn wait(&self, member: &Member, access: usize, level: usize, reach: f64) -> Option<f64> {
        let stride = member.strides[access][level];
        self.writers(member, access).find_map(|(writer, gap)| {
            let steps = if stride == 0.0 { f64::from(gap == 0.0) } else { gap / stride };
            // Through another statement, the way there counts too.
            let detour = if writer.id == member.id { 0.0 } else { total_latency(writer.statement) / 2.0 };
            (steps.fract() == 0.0 && (1.0..=reach).contains(&steps))
                .then_some(detour + if stride == 0.0 { 0.0 } else { STORE_TO_LOAD })
        })
    }

    /// Whether a vector load overlaps, but does not match, a store of the pass before.
    fn straddles_a_store(&self, levels: &[Level], inner: usize) -> bool {
        let Some(vector) = levels.iter().position(|level| level.lanes > 1.0) else { return false };
        self.members.iter().any(|member| {
            (0..member.strides.len()).filter(|&access| !member.statement.accesses[access].is_write).any(
                |access| {
                    let (lane, pass) = (
                        member.strides[access][vector],
                        member.strides[access][inner] * levels[inner].span(),
                    );
                    let is_askew = |lanes: f64| {
                        lanes.fract() == 0.0
                            && lanes.abs() < levels[vector].span()
                            && lanes % levels[vector].lanes != 0.0
                    };
                    self.writers(member, access).any(|(_, gap)| is_askew((gap - pass) / lane))
                },
            )
        })
    }

    /// The latency from a write of the body to the member's write a step of the level later.
    pub fn chain(&self, member: &Member, level: usize, reach: f64) -> Option<f64> {
        let mut reached: SmallVec<[Option<f64>; 32]> = SmallVec::new();
        for operation in &member.statement.operations {
            let start = match operation.node {
                Node::Load(access) => self.wait(member, access, level, reach.max(2.0)),
                _ => operation.inputs.iter().filter_map(|&input| reached[input]).reduce(f64::max),
            };
            reached.push(start.map(|start| start + latency(operation)));
        }
        reached.pop().flatten()
    }

    /// The least cycles for one pass through a body of this many `operations`.
    pub fn latency_cycles(&self, levels: &[Level], operations: f64) -> f64 {
        let Some(inner) = innermost(levels) else { return 0.0 };
        let longest = |at: usize| {
            self.members
                .iter()
                .filter_map(|member| self.chain(member, at, levels[at].span()))
                .fold(0.0, f64::max)
        };
        // Copies that feed one another make a chain that only the window can overlap with the next pass.
        let others =
            (0..levels.len()).filter(|&at| at != inner && levels[at].copies > 1.0 && levels[at].lanes == 1.0);
        let (mut serial, mut repeats) = (0.0, 1.0);
        for (level, chain) in others.map(|at| (&levels[at], longest(at))).filter(|&(_, chain)| chain > 0.0) {
            serial = f64::max(serial, level.copies * chain * (operations / WINDOW).min(1.0));
            repeats *= if level.vanishes { level.copies } else { (level.copies / 2.5).max(1.0) };
        }
        let (level, carried) = (&levels[inner], longest(inner));
        if self.straddles_a_store(levels, inner) {
            let through = if level.lanes > 1.0 {
                0.0
            } else {
                self.members.iter().map(|member| total_latency(member.statement)).sum()
            };
            return FAILED_FORWARDING * repeats + through + operations / 4.0;
        }
        let overlap = (level.trip / level.span() * operations / RUN_OVERLAP).min(1.0);
        f64::max(serial, carried * repeats * overlap * if level.lanes > 1.0 { 1.0 } else { level.copies })
    }
}
