//! Reads a list of passes, in the syntax of `opt -passes`, into steps that each cover the whole module.
//!
//! ```text
//! function(sroa,instcombine,loop(loop-rotate,loop-deletion))
//!     -> LLVM's function(sroa,instcombine); our loop-rotate; LLVM's function(loop(loop-deletion))
//! ```

use super::table::{self, Action, Pass};
use crate::Error;
use crate::error::closest;
use crate::ir;
use crate::plan::Goal;
use itertools::Itertools;

/// The deepest nesting of parentheses, which bounds the recursion here. Real pipelines reach four.
const MAX_DEPTH: usize = 16;

/// The groups that only say at which level their passes run, so that ours can be lifted out of them.
const ADAPTORS: [&str; 5] = ["module", "cgscc", "function", "loop", "loop-mssa"];

#[derive(Clone, Debug)]
pub enum Step {
    Ours(Pass),
    Llvm {
        name: String,
        pipeline: String,
    },
    /// Steps that are skipped together when the module has no loop.
    IfLoops(Vec<Step>),
}

/// `name`, `name<parameters>` or `name(inner,...)`. The parameters are part of the name.
struct Element<'a> {
    name: &'a str,
    inner: Option<Vec<Element<'a>>>,
}

pub fn parse(text: &str, prepare: bool) -> Result<Vec<Step>, Error> {
    let mut steps = Vec::new();
    flatten(&elements(text)?, &[], prepare, &mut steps)?;
    Ok(steps)
}

fn elements(mut text: &str) -> Result<Vec<Element<'_>>, Error> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let found = list(&mut text, 0)?;
    if text.is_empty() { Ok(found) } else { Err(invalid(format!("unexpected '{text}'"))) }
}

/// Reads elements up to the first character that cannot continue the list.
fn list<'a>(rest: &mut &'a str, depth: usize) -> Result<Vec<Element<'a>>, Error> {
    if depth > MAX_DEPTH {
        return Err(invalid(format!("parentheses nest more than {MAX_DEPTH} deep")));
    }
    let mut found = Vec::new();
    loop {
        let name;
        (name, *rest) = rest.split_at(rest.find([',', '(', ')']).unwrap_or(rest.len()));
        let name = name.trim();
        if name.is_empty() {
            let place = if rest.is_empty() { "at the end".to_owned() } else { format!("before '{rest}'") };
            return Err(invalid(format!("a pass name is missing {place}")));
        }
        let inner = eat(rest, '(').then(|| list(rest, depth + 1)).transpose()?;
        if inner.is_some() && !eat(rest, ')') {
            return Err(invalid(format!("'{name}(' is not closed")));
        }
        found.push(Element { name, inner });
        if !eat(rest, ',') {
            return Ok(found);
        }
    }
}

fn eat(rest: &mut &str, mark: char) -> bool {
    rest.strip_prefix(mark).map(|after| *rest = after.trim_start()).is_some()
}

/// `around` lists the enclosing adaptors, outermost first.
fn flatten(elements: &[Element], around: &[&str], prepare: bool, steps: &mut Vec<Step>) -> Result<(), Error> {
    // At the top level LLVM's passes go one by one, since the first of a list fixes the level of the rest.
    for group in elements.chunk_by(|a, b| !around.is_empty() && !a.holds_ours() && !b.holds_ours()) {
        let first = &group[0];
        match &first.inner {
            _ if !first.holds_ours() => steps.push(llvm_step(group, around)?),
            None => steps.push(our_step(first.name, prepare)?),
            Some(inner) if ADAPTORS.contains(&first.stem()) => {
                flatten(inner, &[around, &[first.name]].concat(), prepare, steps)?;
            }
            Some(_) if is_ours(first.name) => {
                return Err(invalid(format!("'{}' holds no passes", first.name)));
            }
            Some(_) => {
                return Err(invalid(format!("loopwright's passes cannot run inside '{}'", first.name)));
            }
        }
    }
    Ok(())
}

impl Element<'_> {
    fn stem(&self) -> &str {
        self.name.split('<').next().unwrap_or_default()
    }

    fn holds_ours(&self) -> bool {
        is_ours(self.name) || self.inner.iter().flatten().any(Element::holds_ours)
    }

    /// The element as LLVM should read it, inside the adaptor `parent`.
    fn for_llvm(&self, parent: Option<&str>) -> Result<String, Error> {
        match &self.inner {
            Some(inner) => Ok(format!("{}({})", self.name, for_llvm(inner, Some(self.name))?)),
            // LLVM would end the process over this.
            None if matches!(self.stem(), "licm" | "lnicm") && parent.is_some_and(|at| at != "loop-mssa") => {
                Err(invalid(format!("'{0}' needs MemorySSA: write loop-mssa({0})", self.name)))
            }
            None if self.name == "instcombine" => Ok(ir::INSTCOMBINE.to_owned()),
            None => Ok(self.name.to_owned()),
        }
    }
}

fn for_llvm(elements: &[Element], parent: Option<&str>) -> Result<String, Error> {
    elements.iter().map(|element| element.for_llvm(parent)).process_results(|mut texts| texts.join(","))
}

fn is_ours(name: &str) -> bool {
    table::summaries()
        .any(|(ours, _)| name.strip_prefix(ours).is_some_and(|rest| rest.is_empty() || rest.starts_with('<')))
}

fn our_step(name: &str, prepare: bool) -> Result<Step, Error> {
    let preparation = || -> Result<Step, Error> {
        let pipeline = for_llvm(&elements(table::PREPARATION)?, None)?;
        Ok(Step::Llvm { name: table::PREPARATION_NAME.to_owned(), pipeline })
    };
    match name {
        table::PREPARATION_NAME => preparation(),
        table::DEFAULT_NAME => {
            let mut steps = Vec::from_iter(prepare.then(preparation).transpose()?);
            steps.extend(parse(table::DEFAULT_PASSES, prepare)?);
            Ok(Step::IfLoops(steps))
        }
        _ => our_pass(name).map(Step::Ours),
    }
}

fn our_pass(name: &str) -> Result<Pass, Error> {
    let find = |name: &str| table::PASSES.iter().copied().find(|pass| pass.name == name);
    if let Some(pass) = find(name) {
        return Ok(pass);
    }
    let (stem, parameter) = name.split_once('<').unwrap_or((name, ""));
    match find(stem) {
        Some(pass @ Pass { action: Action::Nests(Goal::Random(_)), .. }) => {
            let seed = parameter.strip_suffix('>').and_then(|digits| digits.parse().ok());
            let seed = seed.ok_or_else(|| invalid(format!("'{name}' needs a number, as in {stem}<1>")))?;
            Ok(Pass { action: Action::Nests(Goal::Random(seed)), ..pass })
        }
        _ => Err(invalid(format!("'{stem}' takes no parameters"))),
    }
}

fn llvm_step(group: &[Element], around: &[&str]) -> Result<Step, Error> {
    let passes = for_llvm(group, around.last().copied())?;
    let pipeline = around.iter().rfold(passes, |inner, adaptor| format!("{adaptor}({inner})"));
    ir::check_llvm_pipeline(&pipeline).map_err(rejection)?;
    Ok(Step::Llvm { name: pipeline.clone(), pipeline })
}

/// LLVM says "unknown function pass 'name'" both for a slip and for a real pass at the wrong level.
fn rejection(message: String) -> Error {
    let quoted = message.strip_prefix("unknown ").and_then(|rest| rest.split('\'').nth(1));
    match quoted.filter(|name| ir::check_llvm_pipeline(name).is_err()) {
        Some(name) => {
            let known = table::summaries().map(|(name, _)| name).chain(ADAPTORS);
            let suggestion = closest(name, known.chain(table::COMMON_LLVM_PASSES.split(' ')));
            Error::UnknownPass { name: name.to_owned(), suggestion }
        }
        None => invalid(message),
    }
}

fn invalid(message: String) -> Error {
    Error::InvalidPipeline(message)
}
