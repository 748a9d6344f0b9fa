//! Intervals of integers, and the intervals that machine types hold.

use crate::ir::{Flags, Op, Predicate};
use std::ops::{Add, Mul};

/// Both ends are included. An end at or past [`Range::FAR`], outwards, means that there is no bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const FAR: i128 = 1 << 120;
    pub const ALL: Range = Range { low: -Range::FAR, high: Range::FAR };
    pub const NON_NEGATIVE: Range = Range { low: 0, high: Range::FAR };

    pub fn new(low: i128, high: i128) -> Range {
        Range { low: low.clamp(-Range::FAR, Range::FAR), high: high.clamp(-Range::FAR, Range::FAR) }
    }

    pub fn exactly(value: i128) -> Range {
        Range::new(value, value)
    }

    pub fn contains(self, inner: Range) -> bool {
        self.low <= inner.low && inner.high <= self.high
    }

    pub fn hull(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Holds each member divided by any number from `least` upwards that is at most `most`, rounded down.
    pub fn divided(self, least: i128, most: i128) -> Range {
        let by = |divisor: i128| {
            let end = |end: i128| if end.abs() == Range::FAR { end } else { end.div_euclid(divisor) };
            Range {
                low: end(self.low).min(Range::FAR / divisor),
                high: end(self.high).max(-Range::FAR / divisor),
            }
        };
        by(least).hull(by(most))
    }
}

impl Add for Range {
    type Output = Range;

    fn add(self, other: Range) -> Range {
        let end = |a: i128, b: i128, none: i128| if a == none || b == none { none } else { a + b };
        Range::new(end(self.low, other.low, -Range::FAR), end(self.high, other.high, Range::FAR))
    }
}

impl Mul for Range {
    type Output = Range;

    fn mul(self, other: Range) -> Range {
        let corners = itertools::iproduct!([self.low, self.high], [other.low, other.high]);
        corners.map(|(a, b)| Range::exactly(a.saturating_mul(b))).reduce(Range::hull).unwrap_or(Range::ALL)
    }
}

/// How a value's bits are read as an integer.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    pub const BOTH: [Sign; 2] = [Sign::Signed, Sign::Unsigned];

    /// Equalities count as unsigned, though they may be read either way.
    pub fn of(predicate: Predicate) -> Sign {
        if predicate.is_signed() { Sign::Signed } else { Sign::Unsigned }
    }

    pub fn opposite(self) -> Sign {
        if self == Sign::Signed { Sign::Unsigned } else { Sign::Signed }
    }

    /// The flag that says an operation's exact result fits, read this way.
    pub fn no_wrap(self) -> Flags {
        if self == Sign::Signed { Flags::NSW } else { Flags::NUW }
    }

    /// The cast that widens a value and keeps this reading.
    pub fn extension(self) -> Op {
        if self == Sign::Signed { Op::SExt } else { Op::ZExt }
    }
}

/// The integers that `bits` bits hold.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Domain {
    pub bits: u32,
    pub sign: Sign,
}

impl Domain {
    pub fn signed(bits: u32) -> Domain {
        Domain { bits, sign: Sign::Signed }
    }

    pub fn unsigned(bits: u32) -> Domain {
        Domain { bits, sign: Sign::Unsigned }
    }

    pub fn size(self) -> i128 {
        1 << self.bits
    }

    pub fn range(self) -> Range {
        let low = if self.sign == Sign::Signed { -self.size() / 2 } else { 0 };
        Range { low, high: low + self.size() - 1 }
    }

    /// The member that has the same low bits as `value`.
    pub fn wrap(self, value: i128) -> i128 {
        let low = self.range().low;
        (value.wrapping_sub(low) & (self.size() - 1)) + low
    }
}
