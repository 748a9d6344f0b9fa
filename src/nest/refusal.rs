//! Every reason for leaving a nest alone, with what a user can do about it.

/// Why a nest was left alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// A short fixed name for the kind of cause, such as `call` or `no-profit`.
    pub kind: &'static str,
    /// The cause in words.
    pub cause: String,
    /// What the user could change.
    pub advice: &'static str,
}

macro_rules! causes {
    ($($name:ident $kind:literal $advice:literal,)*) => {
        #[derive(Clone, Copy)]
        pub enum Cause { $($name,)* }

        impl Cause {
            pub fn is(self, refusal: &Refusal) -> bool {
                refusal.kind == match self { $(Cause::$name => $kind,)* }
            }

            pub fn because(self, cause: impl Into<String>) -> Refusal {
                let (kind, advice) = match self { $(Cause::$name => ($kind, $advice),)* };
                Refusal { kind, cause: cause.into(), advice }
            }
        }
    };
}

causes! {
    Call "call" "move the call out of the loops, or let it be inlined",
    Ordered "ordered-effect" "keep volatile, atomic and stack operations out of the loops",
    Control "control-flow" "write the loops with one entry, and with if and else inside",
    Bound "loop-bound" "count each loop by a constant step up to a limit that is known when it starts",
    Exit "early-exit" "test data after the loops, and inside them only counters and sizes",
    Subscript "subscript" "index one flat array by sums of counters times sizes, or mark the pointers restrict",
    Vectorised "vectorised" "hand over the IR from before LLVM's vectoriser and unroller ran",
    Hint "hint" "remove the pragma or attribute",
    Done "done" "nothing; to try other options, start from the original input",
    Tiled "tiled" "nothing, as the loops inside a tile are tried next; without the tiling they may gain more",
    Dependence "dependence" "write results to a separate array, so that iterations do not depend on each other",
    Running "dependence" "if it is a floating-point sum, allow reassociation; or keep several independent values in one nest",
    Leftover "leftover" "nothing, as the loops inside are tried next",
    Assumption "assumption" "keep subscripts within their rows, and counters within their types",
    Scratch "scratch" "raise the scratch cap, or keep the value in an array",
    NoProfit "no-profit" "nothing: LLVM's own passes serve these loops as well",
    Limit "limit" "split the nest, or raise the work budget",
    Schedule "schedule" "start from the schedule that --explain prints",
    Skipped "skipped" "raise the bisection limit",
    Internal "internal-error" "report this as a bug; the function is unchanged",
}
