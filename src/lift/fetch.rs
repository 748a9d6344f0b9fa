//! Decides where among the run-time tests each parameter that may fault is fetched.
//!
//! A size or address in memory is read ahead only once the tests so far show that the source reads it too.

use super::Lifter;
use super::memory::Use;
use super::symbolic::need;
use super::walk::Place;
use crate::affine::{Aff, Poly, System, Var};
use crate::ir::Value;
use crate::nest::{Assumption, Cause, Claim, Reason, Refusal, Touch};
use indexmap::IndexSet;
use itertools::Itertools;

/// An instruction that could be run ahead of the loops, should a parameter need it.
pub struct Offer {
    instruction: Value,
    position: usize,
    /// Under these conditions the source runs it in the loops' first iteration, or failing that, in any.
    at_once: Option<System>,
    ever: Option<System>,
}

impl Lifter<'_> {
    pub(super) fn offer_fetch(&mut self, instruction: Value, place: &Place) {
        let is_fixed = match self.memory.targets.get(&(instruction, false)) {
            Some(targets) => {
                targets.iter().all(|target| target.offset.as_ref().is_some_and(Poly::is_parametric))
            }
            None => self.invariant(instruction).is_some(),
        };
        if !is_fixed || place.is_guarded {
            return;
        }
        // The start of a loop runs whatever its bound is, which may be the very value to fetch.
        let (mut loops, mut domain, mut is_at_start) = (&place.loops[..], &place.domain, place.is_at_start());
        let everywhere = vec![System::new()];
        while let Some((&index, outer)) = loops.split_last().filter(|_| is_at_start) {
            let before = self.loops[index].blocks.and_then(|blocks| self.places.get(&blocks.preheader));
            (loops, domain) = (outer, before.map_or(&everywhere, |before| &before.domain));
            is_at_start = before.is_some_and(Place::is_at_start);
        }
        let firsts = loops.iter().flat_map(|&index| {
            let (when, start) = &self.loops[index].first[0];
            when.iter().cloned().chain((start - Var::iter(self.loops[index].depth)).is_zero())
        });
        let reached = |also: &[Aff]| {
            domain
                .iter()
                .find_map(|piece| self.solver.project_exactly(&[piece, also].concat(), Var::is_param))
        };
        let (at_once, ever) = (reached(&firsts.collect_vec()), reached(&[]));
        self.memory.offers.push(Offer { instruction, position: self.nest.assumptions.len(), at_once, ever });
    }

    /// Every parameter that the nest needs, and those that they are computed from.
    pub(super) fn used_params(&self) -> IndexSet<Var> {
        let mut used: IndexSet<Var> = self
            .nest
            .statement_params()
            .chain(self.nest.assumptions.iter().flat_map(Assumption::params))
            .collect();
        let mut next = 0;
        while let Some((param, _)) = used.get_index(next).and_then(|&var| self.lessons.params.get(var)) {
            used.extend(&param.inputs);
            next += 1;
        }
        used
    }

    fn reads_by(&self, offer: usize) -> impl Iterator<Item = &Use> {
        self.memory.uses.iter().filter(move |used| used.instruction == self.memory.offers[offer].instruction)
    }

    /// Each parameter that must be fetched, with the offer that is taken up for it.
    fn choose_offers(&mut self) -> Result<Vec<(Var, usize)>, Refusal> {
        let offered = self.memory.offers.iter().map(|offer| offer.instruction).collect_vec();
        let mut chosen: Vec<(Var, usize)> = Vec::new();
        // The conditions for one fetch can bring in further parameters.
        loop {
            let is_new = |&var: &Var| {
                self.lessons.params.get(var).is_some_and(|(p, _)| p.is_fetched)
                    && chosen.iter().all(|c| c.0 != var)
            };
            let offers = chosen.iter().map(|&(_, offer)| &self.memory.offers[offer]);
            let conditions = offers.flat_map(|offer| offer.at_once.iter().chain(&offer.ever)).flatten();
            let Some(param) =
                self.used_params().into_iter().chain(conditions.flat_map(Aff::vars)).find(is_new)
            else {
                return Ok(chosen);
            };
            let offer = offered.iter().position(|&instruction| self.invariant(instruction) == Some(param));
            match offer
                .filter(|&offer| self.reads_by(offer).all(|read| !read.exposed_to.contains(&read.array)))
            {
                Some(offer) => chosen.push((param, offer)),
                None => return Err(self.treat_as_varying(param)),
            }
        }
    }

    /// Puts each fetch among the assumptions, where the source gets to it.
    pub(super) fn place_fetches(&mut self) -> Result<(), Refusal> {
        let chosen = self.choose_offers()?;
        let are_reloads_safe = self.protect_reloads()?;
        let is_undisturbed = self.region.side_exits.is_empty()
            && are_reloads_safe
            && chosen
                .iter()
                .flat_map(|&(_, offer)| self.reads_by(offer))
                .all(|read| read.exposed_to.is_empty());
        for (param, offer) in chosen.into_iter().sorted_by_key(|&(_, offer)| std::cmp::Reverse(offer)) {
            let Offer { position, at_once, ever, .. } = &self.memory.offers[offer];
            let Some(domain) = at_once.as_ref().or(ever.as_ref().filter(|_| is_undisturbed)) else {
                return Err(self.treat_as_varying(param));
            };
            let mut steps = vec![need(Reason::InvariantLoad, Claim::Fetch(param), domain)];
            let first_touch = self.reads_by(offer).next().and_then(|read| read.assumptions.clone().next());
            if let Some(Claim::Touches(touch)) = first_touch.map(|at| &self.nest.assumptions[at].claim) {
                steps.push(fetched(touch));
            }
            self.nest.assumptions.splice(position..position, steps);
        }
        Ok(())
    }

    /// Has the cells of reloaded values tested like those of fetched ones. Returns whether none needs that.
    fn protect_reloads(&mut self) -> Result<bool, Refusal> {
        let reloads = self.memory.uses.iter().filter(|used| self.memory.reloads.contains(&used.instruction));
        let unstable = reloads.clone().filter(|read| read.exposed_to.contains(&read.array)).collect_vec();
        if !unstable.is_empty() {
            self.lessons.varying.extend(unstable.iter().map(|read| read.instruction));
            return Err(self.lessons.start_again());
        }
        for at in reloads.clone().flat_map(|read| read.assumptions.clone()) {
            if let Claim::Touches(touch) = &self.nest.assumptions[at].claim {
                self.nest.assumptions[at] = fetched(touch);
            }
        }
        Ok(reloads.clone().all(|read| read.exposed_to.is_empty()))
    }

    fn treat_as_varying(&mut self, param: Var) -> Refusal {
        let known = self.lessons.varying.len();
        let loads = self.invariants.iter().filter(|&(_, &own)| own == Some(param));
        self.lessons.varying.extend(loads.map(|(&value, _)| value));
        if self.lessons.varying.len() == known {
            return Cause::Bound.because("a size or address in memory cannot be read ahead of the loops");
        }
        self.lessons.start_again()
    }
}

/// The same bytes, as those of a parameter.
fn fetched(touch: &Touch) -> Assumption {
    need(Reason::InvariantLoad, Claim::Touches(Touch { is_fetch: true, ..touch.clone() }), &System::new())
}
