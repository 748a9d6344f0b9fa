//! The library's entry points. They check their arguments, and leave the work to the pipeline.

use crate::error::closest;
use crate::ir::{self, Function, Target};
use crate::pipeline::{self, Job, Step};
use crate::plan::Settings;
use crate::{Error, Event, Options, Report};
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::llvm_sys::target_machine::LLVMTargetMachineRef;
use inkwell::module::Module;
use inkwell::targets::TargetMachine;
use inkwell::values::FunctionValue;
use rustc_hash::{FxHashMap, FxHashSet};

/// A checked set of [`Options`], ready to run on any number of modules, from any number of threads.
///
/// Like inkwell's `Module::run_passes`, a run replaces instructions and blocks and may erase internal
/// functions that it has inlined everywhere. Look functions up again afterwards, and drop other handles.
#[derive(Clone, Debug)]
pub struct Optimizer {
    options: Options,
    steps: Vec<Step>,
}

impl Default for Optimizer {
    fn default() -> Optimizer {
        Optimizer::new(Options::default()).expect("the default options are valid")
    }
}

impl Optimizer {
    /// Checks the options, and the names of LLVM's passes among them.
    ///
    /// ```
    /// use loopwright::{Optimizer, Options};
    ///
    /// let error = Optimizer::new(Options { passes: "loop-fuzion".into(), ..Options::default() }).unwrap_err();
    /// assert_eq!(error.to_string(), "unknown pass 'loop-fuzion'; did you mean 'loop-fusion'?");
    /// ```
    pub fn new(options: Options) -> Result<Optimizer, Error> {
        if options.scratch_bytes > Settings::MAX_SCRATCH_BYTES {
            let most = Settings::MAX_SCRATCH_BYTES >> 10;
            return Err(Error::InvalidOption(format!("the scratch cap can be at most {most} KiB")));
        }
        let caches = [options.caches.l1_bytes, options.caches.l2_bytes, options.caches.l3_bytes];
        if !caches.iter().all(|bytes| (1 << 10..=1 << 40).contains(bytes)) {
            return Err(Error::InvalidOption("a cache size must be from 1 KiB to 1 TiB".to_owned()));
        }
        Ok(Optimizer { steps: pipeline::parse(&options.passes, options.prepare)?, options })
    }

    /// The names of loopwright's own passes, each with a line on what it does.
    pub fn passes() -> impl Iterator<Item = (&'static str, &'static str)> {
        pipeline::summaries()
    }

    /// Optimises a module for `machine`, which should be the one that will compile it.
    ///
    /// A module without a triple or data layout gets the machine's. With `None` for a machine, the module
    /// must carry the layout that it will be compiled under.
    pub fn run<'m>(
        &self,
        module: &Module<'_>,
        machine: impl Into<Option<&'m TargetMachine>>,
    ) -> Result<Report, Error> {
        self.run_observed(module, machine, |_| {})
    }

    /// Like [`run`](Self::run), and calls `observer` as the work goes on.
    ///
    /// The observer runs on the calling thread. It is `Send` so that it cannot hold the module, and
    /// so cannot edit it in the middle of a pass.
    pub fn run_observed<'m>(
        &self,
        module: &Module<'_>,
        machine: impl Into<Option<&'m TargetMachine>>,
        mut observer: impl FnMut(Event<'_>) + Send,
    ) -> Result<Report, Error> {
        self.start_from_inkwell(module, machine.into(), None, &mut observer)
    }

    /// Optimises one function of a module, in place of those that [`Options::functions`] names.
    /// Its callees may be inlined into it. No function is erased.
    ///
    /// Each call verifies the whole module, so prefer one [`run`](Self::run) to a call for each function.
    pub fn run_on_function<'m>(
        &self,
        module: &Module<'_>,
        function: FunctionValue<'_>,
        machine: impl Into<Option<&'m TargetMachine>>,
    ) -> Result<Report, Error> {
        let only = definition(ir::Module::of(module), function)?;
        self.start_from_inkwell(module, machine.into(), Some(only), &mut |_| {})
    }

    /// Like [`run`](Self::run), for hosts on llvm-sys or another version of inkwell.
    ///
    /// With inkwell, set the module's data layout first: inkwell would not see one that this call adds.
    ///
    /// # Safety
    /// `module` is a live module of the LLVM that loopwright is linked to, and no other thread uses its
    /// context during the call. `machine` is a live target machine, or null. The caller keeps owning both.
    #[allow(unsafe_code)]
    pub unsafe fn run_raw(
        &self,
        module: LLVMModuleRef,
        machine: LLVMTargetMachineRef,
    ) -> Result<Report, Error> {
        // SAFETY: the caller vouches for both pointers, and the handles end with this call.
        let (module, target) = unsafe { (ir::Module::from_raw(module), Target::from_raw(machine)) };
        self.start(module, target, None, &mut |_| {})
    }

    fn start_from_inkwell(
        &self,
        module: &Module<'_>,
        machine: Option<&TargetMachine>,
        only: Option<Function>,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Report, Error> {
        let handle = ir::Module::of(module);
        let lacked_layout = !handle.has_layout();
        let outcome = self.start(handle, machine.map(Target::of), only, observer);
        if let Some(machine) = machine.filter(|_| lacked_layout && handle.has_layout()) {
            // inkwell keeps a pointer to the layout's text, which only its own setter renews.
            module.set_data_layout(&machine.get_target_data().get_data_layout());
        }
        outcome
    }

    fn start(
        &self,
        module: ir::Module,
        target: Option<Target>,
        only: Option<Function>,
        observer: &mut dyn FnMut(Event<'_>),
    ) -> Result<Report, Error> {
        let chosen = match only {
            Some(function) => Some(FxHashSet::from_iter([function])),
            None if self.options.functions.is_empty() => None,
            None => Some(named(module, &self.options.functions)?),
        };
        if let Some(schedule) = &self.options.schedule {
            named(module, std::slice::from_ref(&schedule.function))?;
        }
        pipeline::run(&self.steps, Job { module, target, chosen, options: &self.options }, observer)
    }
}

pub(crate) fn definition(module: ir::Module, function: FunctionValue<'_>) -> Result<Function, Error> {
    module.definition(function).ok_or_else(|| Error::UnknownFunction {
        name: function.get_name().to_string_lossy().into_owned(),
        suggestion: None,
    })
}

fn named(module: ir::Module, names: &[String]) -> Result<FxHashSet<Function>, Error> {
    let defined: FxHashMap<_, _> = module.definitions().map(|function| (function.name(), function)).collect();
    let find = |name: &String| {
        defined.get(name).copied().ok_or_else(|| Error::UnknownFunction {
            name: name.clone(),
            suggestion: closest(name, module.definitions().map(Function::name)),
        })
    };
    names.iter().map(find).collect()
}
