//! What the lifter takes for granted. `Checks` proves each assumption or turns it into a test.

use crate::affine::{Aff, Poly, System, Var};

#[derive(Clone, PartialEq, Debug)]
pub struct Assumption {
    pub reason: Reason,
    pub claim: Claim,
    /// The iterations at which the claim must hold.
    pub domain: System,
}

#[derive(Clone, PartialEq, Debug)]
pub enum Claim {
    NonNegative(Poly),
    /// The value lies within 2^60 of zero.
    Fits(Poly),
    /// The domain is empty.
    Never,
    Multiple(Poly, i64),
    /// From here on the parameter can be fetched, provided that the domain's one system of parameters
    /// holds: the source then fetches it too.
    Fetch(Var),
    /// These bytes are touched, and no other array's writes touch them.
    Touches(Touch),
}

#[derive(Clone, PartialEq, Debug)]
pub struct Touch {
    pub array: usize,
    pub offset: Poly,
    pub bytes: Poly,
    pub is_write: bool,
    /// The bytes are those of a fetched parameter.
    pub is_fetch: bool,
    /// The arrays that the source's types or attributes keep away from these bytes.
    pub apart_from: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Reason {
    NoOverlap,
    NoWrap,
    InRow,
    InvariantLoad,
    UnitStride,
    NoExit,
    TripCount,
    Size,
}

impl Assumption {
    /// The parameters that testing it computes with.
    pub fn params(&self) -> Vec<Var> {
        let polys = match &self.claim {
            Claim::NonNegative(value) | Claim::Fits(value) | Claim::Multiple(value, _) => vec![value],
            Claim::Touches(touch) => vec![&touch.offset, &touch.bytes],
            Claim::Never | Claim::Fetch(_) => Vec::new(),
        };
        let vars = polys.into_iter().flat_map(Poly::vars).chain(self.domain.iter().flat_map(Aff::vars));
        vars.filter(|var| var.is_param()).collect()
    }
}

impl Reason {
    /// The name in reports, and what a test of this kind is for.
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Reason::NoOverlap => ("no-overlap", "arrays do not overlap"),
            Reason::NoWrap => ("no-wrap", "index arithmetic does not wrap"),
            Reason::InRow => ("in-row", "subscripts stay within their rows"),
            Reason::InvariantLoad => ("invariant-load", "a size or address can be read ahead"),
            Reason::UnitStride => ("unit-stride", "elements are adjacent"),
            Reason::NoExit => ("no-exit", "no early exit is taken"),
            Reason::TripCount => ("trip-count", "a loop reaches its limit"),
            Reason::Size => ("size", "the nest is large enough to gain"),
        }
    }
}
