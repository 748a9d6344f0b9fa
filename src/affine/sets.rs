//! Unions of systems: intersection, difference and tidying.

use super::{Aff, Set, Solver, System};
use itertools::Itertools;

impl Solver {
    /// The constraints of `system` that neither `context` nor the others imply.
    pub fn gist(&self, system: &[Aff], context: &[Aff]) -> System {
        let mut all: System = context.iter().cloned().chain(system.iter().unique().cloned()).collect();
        for index in (context.len()..all.len()).rev() {
            let candidate = all.remove(index);
            if !self.implies(&all, &candidate) {
                all.insert(index, candidate);
            }
        }
        all.split_off(context.len())
    }

    pub fn intersect(&self, a: &[System], b: &[System]) -> Set {
        let joined =
            a.iter().cartesian_product(b).map(|(a, b)| a.iter().chain(b).unique().cloned().collect());
        joined.filter(|system: &System| !self.is_empty(system)).collect()
    }

    pub fn subtract(&self, from: &[System], taken: &[System]) -> Set {
        taken.iter().fold(from.to_vec(), |pieces, cut| {
            let mut rest = Set::new();
            for mut piece in pieces {
                if self.is_empty(piece.iter().chain(cut)) {
                    rest.push(piece);
                    continue;
                }
                for constraint in cut {
                    if !self.implies(&piece, constraint) {
                        rest.push(piece.iter().cloned().chain([constraint.negated()]).collect());
                        piece.push(constraint.clone());
                    }
                }
            }
            rest
        })
    }

    /// One system for the points of both, if one made of their constraints is exact.
    pub fn join(&self, a: &[Aff], b: &[Aff]) -> Option<System> {
        let shared = |own: &[Aff], other: &[Aff]| -> System {
            own.iter().filter(|constraint| self.implies(other, constraint)).cloned().collect()
        };
        let hull: Set = vec![shared(a, b).into_iter().chain(shared(b, a)).unique().collect()];
        self.subtract(&hull, &[a.to_vec(), b.to_vec()]).is_empty().then(|| self.gist(&hull[0], &[]))
    }

    /// The same points in as few and as short systems as joining pairs can give.
    pub fn coalesce(&self, set: Set) -> Set {
        let mut done = Set::new();
        for piece in set {
            let mut piece = self.gist(&piece, &[]);
            while let Some((index, joined)) =
                done.iter().enumerate().find_map(|(index, other)| Some((index, self.join(other, &piece)?)))
            {
                done.remove(index);
                piece = joined;
            }
            done.push(piece);
        }
        done
    }
}
