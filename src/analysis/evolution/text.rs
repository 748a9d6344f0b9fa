//! Expressions as text. `{start,+,step}<%header>` is a recurrence, as in LLVM.

use super::{Atom, AtomId, Evolution, Expr, Sign, Term};
use crate::ir::Names;
use itertools::Itertools;

impl Evolution<'_> {
    pub fn text(&self, expr: &Expr, names: &Names) -> String {
        let counted = |atom| match *self.atom(atom) {
            Atom::Iteration(id) => Some((id, atom)),
            _ => None,
        };
        if let Some((id, atom)) = expr.atoms().filter_map(counted).max() {
            let (start, step) = expr.split(atom);
            if self.is_invariant(&start, id) && self.is_invariant(&step, id) {
                let header = names.block(self.flow.loops[id].header);
                return format!("{{{},+,{}}}<{header}>", self.text(&start, names), self.text(&step, names));
            }
        }
        let term_text = |term: &Term| {
            let factors = term.product.atoms().map(|atom| self.atom_text(atom, names)).collect_vec();
            let number = (term.coefficient != 1 || factors.is_empty()).then(|| term.coefficient.to_string());
            number.into_iter().chain(factors).join(" * ")
        };
        match expr.terms() {
            [] if *expr == Expr::UNKNOWN => "?".into(),
            [] => "0".into(),
            [only] => term_text(only),
            terms => format!("({})", terms.iter().map(term_text).join(" + ")),
        }
    }

    fn atom_text(&self, id: AtomId, names: &Names) -> String {
        let atom = self.atom(id);
        let parts = atom.parts().map(|part| self.text(part, names)).join(", ");
        match *atom {
            Atom::Opaque(value) => names.value(value),
            Atom::Iteration(id) => format!("{{0,+,1}}<{}>", names.block(self.flow.loops[id].header)),
            Atom::Triangle(id) => format!("{{0,+,0,+,1}}<{}>", names.block(self.flow.loops[id].header)),
            Atom::Wrap(_, domain) => {
                format!("{}{}({parts})", if domain.sign == Sign::Signed { 'i' } else { 'u' }, domain.bits)
            }
            Atom::Quotient(..) => format!("div({parts})"),
            Atom::Max(..) => format!("max({parts})"),
            Atom::Min(..) => format!("min({parts})"),
        }
    }
}
