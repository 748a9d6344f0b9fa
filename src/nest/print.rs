//! Statements, dependences and checks in the terms of the source.

use super::{Access, Dependence, DependenceKind, Expr, Home, Nest, Node, Statement, Test};
use crate::affine::{Aff, Poly, Solver, Var};
use itertools::Itertools;

/// Longer expressions are cut short.
const MAX_EXPRESSION: usize = 240;

impl Nest {
    /// A polynomial in the source's own terms. `statement` gives the iterators their names.
    pub fn poly_text(&self, poly: &Poly, statement: Option<&Statement>) -> String {
        let source_loop = |var| match (var, statement) {
            (Var::Iter(depth), Some(statement)) => Some(&self.loops[statement.loops[usize::from(depth)]]),
            _ => None,
        };
        let poly =
            poly.substitute(|var| source_loop(var).filter(|own| own.counts_down).map(|_| -&Poly::from(var)));
        let name =
            |&var: &Var| source_loop(var).map_or_else(|| self.param(var).name.as_str(), |own| &own.name);
        let mut text = String::new();
        for (monomial, coefficient) in
            poly.terms().rev().sorted_by_key(|&(monomial, c)| (monomial.is_empty(), c < 0))
        {
            let number =
                (coefficient.abs() != 1 || monomial.is_empty()).then(|| coefficient.abs().to_string());
            text += match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            };
            text += &number.into_iter().chain(monomial.iter().map(|var| name(var).to_owned())).join("*");
        }
        if text.is_empty() { "0".to_owned() } else { text }
    }

    pub fn form_text(&self, form: &Aff, statement: &Statement) -> String {
        self.poly_text(&form.into(), Some(statement))
    }

    pub(super) fn expr_text(&self, expr: &Expr, statement: Option<&Statement>) -> String {
        let text = |expr: &Expr| self.expr_text(expr, statement);
        match expr {
            Expr::Poly(poly) => self.poly_text(poly, statement),
            Expr::Floor(poly, divisor) => format!("({})/{divisor}", self.poly_text(poly, statement)),
            Expr::Min(choices) => format!("min({})", choices.iter().map(text).join(", ")),
            Expr::Max(choices) => format!("max({})", choices.iter().map(text).join(", ")),
            Expr::Sum(a, b) => format!("{} + {}", text(a), text(b)),
            Expr::Scaled(factor, value) => format!("({})*{}", self.poly_text(factor, statement), text(value)),
            Expr::When(_, then, _) => text(then),
        }
    }

    /// `poly >= 0`, with its negative terms moved across.
    pub(super) fn inequality_text(&self, poly: &Poly, statement: Option<&Statement>) -> String {
        let side = |sign: i128| self.poly_text(&poly.map_coefficients(|c| (c * sign).max(0)), statement);
        format!("{} >= {}", side(1), side(-1))
    }

    fn access_text(&self, access: &Access, statement: &Statement) -> String {
        let array = &self.arrays[access.array];
        let subscripts = match array.home {
            Home::Memory(_) if access.subscripts.is_empty() => "[?]".to_owned(),
            Home::Memory(_) => {
                access.subscripts.iter().map(|s| format!("[{}]", self.form_text(s, statement))).collect()
            }
            Home::Scalar(_) | Home::Errno => String::new(),
        };
        format!("{}{subscripts}", array.name)
    }

    pub(super) fn statement_text(&self, statement: &Statement) -> String {
        let mut texts: Vec<String> = Vec::new();
        for operation in &statement.operations {
            let inputs = operation.inputs.iter().map(|&input| texts[input].as_str()).collect_vec();
            let bare = |text: &str| {
                text.strip_prefix('(').and_then(|t| t.strip_suffix(')')).unwrap_or(text).to_owned()
            };
            let call = |name: &str| format!("{name}({})", inputs.iter().map(|input| bare(input)).join(", "));
            let text = match &operation.node {
                Node::Invariant(param) => self.param(*param).name.clone(),
                Node::Bytes(byte) => byte.to_string(),
                Node::Index(value) => format!("({})", self.poly_text(value, Some(statement))),
                Node::Load(access) => self.access_text(&statement.accesses[*access], statement),
                Node::Store(access) => {
                    let guard = operation
                        .guard
                        .map_or(String::new(), |guard| format!("if {}: ", bare(&texts[guard])));
                    return format!(
                        "{guard}{} = {}",
                        self.access_text(&statement.accesses[*access], statement),
                        bare(inputs[0])
                    );
                }
                Node::Apply(source, _) => match (self.symbols[source.0].as_str(), &inputs[..]) {
                    ("fmuladd", [a, b, c]) => format!("({a} * {b} + {c})"),
                    (name, _) if name.starts_with(char::is_alphabetic) => call(name),
                    (sign, [only]) => format!("{sign}{only}"),
                    (operator, _) => format!("({})", inputs.join(&format!(" {operator} "))),
                },
                Node::Extremum(name) => call(&name[1..]),
                Node::Select => format!("({} ? {} : {})", inputs[0], inputs[1], inputs[2]),
                Node::Not => format!("!{}", inputs[0]),
                Node::And => format!("({})", inputs.join(" && ")),
                Node::Or => format!("({})", inputs.join(" || ")),
            };
            texts.push(if text.len() > MAX_EXPRESSION { "...".to_owned() } else { text });
        }
        String::new()
    }

    /// Reads on from "the".
    pub fn describe_dependence(&self, dependence: &Dependence, solver: &Solver) -> String {
        let (source, target) = (&self.statements[dependence.source], &self.statements[dependence.target]);
        let kind = match dependence.kind {
            DependenceKind::Flow => "flow",
            DependenceKind::Anti => "anti",
            DependenceKind::Output => "output",
        };
        let distances = (0..source.common_depth(target)).map(|depth| {
            let range = solver
                .range(&dependence.system, &(Var::Twin(depth as u16) - Var::iter(depth)))
                .unwrap_or_default();
            match (range.as_constant(), range.min, range.max) {
                (Some(exact), ..) => exact.to_string(),
                (_, Some(min), _) => format!(">={min}"),
                (_, _, Some(max)) => format!("<={max}"),
                _ => "*".to_owned(),
            }
        });
        let end = |id: usize, statement: &Statement, access: usize| {
            format!("{} in S{id}", self.access_text(&statement.accesses[access], statement))
        };
        let (from, to) = (
            end(dependence.source, source, dependence.accesses.0),
            end(dependence.target, target, dependence.accesses.1),
        );
        format!("{kind} dependence from {from} to {to}, distance ({})", distances.format(", "))
    }

    /// One pair of instances, from a point of a dependence's system.
    pub fn describe_pair(&self, dependence: &Dependence, point: &[(Var, i64)]) -> String {
        let instance = |id: usize, var: fn(u16) -> Var| {
            let values = self.statements[id].loops.iter().zip(0..).map(|(&index, depth)| {
                let value = point.iter().find(|&&(own, _)| own == var(depth)).map_or(0, |&(_, value)| value);
                format!(
                    "{}={}",
                    self.loops[index].name,
                    if self.loops[index].counts_down { -value } else { value }
                )
            });
            format!("S{id}({})", values.format(", "))
        };
        format!(
            ": {} must come before {}",
            instance(dependence.source, Var::Iter),
            instance(dependence.target, Var::Twin)
        )
    }

    pub fn describe_test(&self, test: &Test) -> String {
        match test {
            Test::Small(param) => format!("{} is within 2^40", self.param(*param).name),
            Test::NonNegative(Expr::Poly(poly)) => self.inequality_text(poly, None),
            Test::NonNegative(value) => format!("{} >= 0", self.expr_text(value, None)),
            Test::Never(system) => {
                system.iter().map(|c| self.inequality_text(&(&c.negated()).into(), None)).join(" or ")
            }
            Test::Multiple(value, divisor) => {
                format!("{} is a multiple of {divisor}", self.poly_text(value, None))
            }
            Test::Apart(extents) => format!(
                "{} is clear of {}",
                self.arrays[extents[0].array].name, self.arrays[extents[1].array].name
            ),
        }
    }
}
