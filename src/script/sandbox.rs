//! A Rhai engine with no I/O, bounded steps and memory, and no comparison of different types.

use std::any::TypeId;
use std::sync::Arc;

use rhai::module_resolvers::StaticModuleResolver;
use rhai::packages::{self, Package};
use rhai::{
    AST, Array, Dynamic, Engine, EvalAltResult, FLOAT, FuncRegistration, INT, ImmutableString, Map,
    Module,
};

use super::bindings::host;
use super::bindings::text::Text;
use super::syntax_errors::describe_syntax_error;
use super::{
    CompiledScript, ModuleCache, RuleLibrary, RuleReads, describe_type, get_span_at, memory,
    record_rule_reads,
};
use crate::diagnostic::{Finding, Span};

pub(crate) const MAX_STEPS: u64 = 20_000_000;
const MAX_CALL_DEPTH: usize = 48;
const MAX_EXPRESSION_DEPTH: usize = 128;

pub(crate) struct ScriptEngine {
    pub engine: Engine,
    pub modules: Vec<LoadedModule>,
    /// Also those of the modules that did not load.
    module_names: Vec<String>,
    pub diagnostics: Vec<Finding>,
}

pub(crate) struct LoadedModule {
    pub name: String,
    pub compiled: Arc<CompiledScript>,
    pub span: Span,
    /// What its top-level statements read.
    pub rule_reads: RuleReads,
}

/// The name that scripts call a module by.
pub(crate) fn get_module_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).trim_end_matches(".rhai").replace('-', "_")
}

impl ScriptEngine {
    /// `caches` is parallel to `modules`.
    pub(super) fn new(
        library: &Arc<RuleLibrary>,
        modules: &[String],
        caches: &[Arc<ModuleCache>],
    ) -> Self {
        let mut script_engine = Self {
            engine: create_restricted_engine(),
            modules: Vec::new(),
            module_names: modules.iter().map(|path| get_module_name(path)).collect(),
            diagnostics: Vec::new(),
        };
        super::bindings::text::register(&mut script_engine.engine);
        host::register(&mut script_engine.engine, library);
        super::trace::register(&mut script_engine.engine);
        // Modules may call each other in any order, so every name is known before any is compiled.
        let mut imports = StaticModuleResolver::new();
        for path in modules {
            script_engine
                .engine
                .register_static_module(get_module_name(path), Module::new().into());
        }
        let mut pending = Vec::from_iter(modules.iter().zip(caches));
        loop {
            let before = pending.len();
            script_engine.diagnostics.clear();
            pending.retain(|(path, cache)| {
                match script_engine.load_module(library, path, cache, &mut imports) {
                    Ok(()) => false,
                    Err(diagnostic) => {
                        script_engine.diagnostics.push(*diagnostic);
                        true
                    }
                }
            });
            // One that imports another loads on a later pass.
            if pending.is_empty() || pending.len() == before {
                return script_engine;
            }
        }
    }

    pub(super) fn compile(&self, text: &str, span: &Span) -> Result<CompiledScript, Box<Finding>> {
        CompiledScript::new(&self.engine, text, span)
            .map_err(|error| describe_syntax_error(&error, text, span, &self.module_names).into())
    }

    fn load_module(
        &mut self,
        library: &RuleLibrary,
        path: &str,
        cache: &ModuleCache,
        imports: &mut StaticModuleResolver,
    ) -> Result<(), Box<Finding>> {
        let (source, name) = (&library[path], get_module_name(path));
        let span = Span::whole_file(source);
        if self.modules.iter().any(|module| module.name == name) {
            return Err(Span::file_start(source)
                .create_diagnostic(format!("two modules are named `{name}`"), "rename one")
                .into());
        }
        let compile = || {
            let mut compiled = self.compile(&source.text, &span)?;
            compiled.ast.set_source(path);
            Ok(Arc::new(compiled))
        };
        let compiled = cache.compiled.get_or_init(compile).clone()?;
        let (module, rule_reads) =
            record_rule_reads(|| evaluate_module(&self.engine, &compiled.ast));
        let module = module.map_err(|error| {
            get_span_at(&span, &source.text, error.position())
                .create_diagnostic(describe_error(*error), "fix the module")
        })?;
        imports.insert(path.trim_end_matches(".rhai"), module.clone());
        self.engine.set_module_resolver(imports.clone());
        self.engine.register_static_module(&name, module.into());
        self.modules.push(LoadedModule { name, compiled, span, rule_reads });
        Ok(())
    }
}

fn evaluate_module(engine: &Engine, ast: &AST) -> Result<Module, Box<EvalAltResult>> {
    memory::start_budget();
    Module::eval_ast_as_new(rhai::Scope::new(), ast, engine)
}

/// Parses as the sandbox does, and knows no functions.
pub(crate) fn create_parser() -> Engine {
    let mut engine = Engine::new_raw();
    engine.set_max_expr_depths(MAX_EXPRESSION_DEPTH, MAX_EXPRESSION_DEPTH);
    engine
}

fn create_restricted_engine() -> Engine {
    let mut engine = create_parser();
    // The core language package is left out: its `sleep` escapes the step limit.
    // The others share one module, since each call that is not yet cached searches every module.
    let mut standard = Module::new();
    for add in [
        packages::ArithmeticPackage::init,
        packages::BasicStringPackage::init,
        packages::BasicIteratorPackage::init,
        packages::BasicFnPackage::init,
        packages::LogicPackage::init,
        packages::BasicMathPackage::init,
        packages::BasicArrayPackage::init,
        packages::BasicMapPackage::init,
        packages::MoreStringPackage::init,
    ] {
        add(&mut standard);
    }
    // Left lazy, they would be searched one by one at every call.
    standard.register_lazy_functions().build_index();
    engine.register_global_module(standard.into());
    // A caught error could turn a failure into a pass.
    engine.disable_symbol("eval").disable_symbol("try");
    engine.set_max_operations(MAX_STEPS).set_max_call_levels(MAX_CALL_DEPTH);
    engine.set_strict_variables(true).set_fail_on_invalid_map_property(true);
    engine.on_progress(|_| memory::is_over_budget().then_some(Dynamic::UNIT));
    limit_allocating_functions(&mut engine);
    copy_captured_variables(&mut engine);
    reject_mixed_type_comparisons(&mut engine);
    engine
}

/// In `settings.words.filter(|word| word.len > settings.longest)`, Rhai locks `settings` for the outer
/// call and then fails on the closure's use of it. So each use of a captured scope value gets its own copy.
#[allow(deprecated)] // Rhai marks `on_var` so only to say that it may change.
fn copy_captured_variables(engine: &mut Engine) {
    engine.on_var(|name, local_index, context| {
        let variable =
            (local_index == 0 && context.call_level() == 0).then(|| context.scope().get(name));
        let captured = variable.flatten().filter(|value| value.is_shared());
        Ok(captured.map(|value| value.flatten_clone().into_shared()))
    });
}

/// Replaces the functions that can allocate any amount of memory between two budget checks.
fn limit_allocating_functions(engine: &mut Engine) {
    let check_allocation = |bytes: usize| -> Result<(), Box<EvalAltResult>> {
        let stop = EvalAltResult::ErrorTerminated(Dynamic::UNIT, rhai::Position::NONE);
        if bytes > memory::MAX_BLOCK_BYTES { Err(stop.into()) } else { Ok(()) }
    };
    let count_missing = |target_length: INT, current_length: usize| {
        usize::try_from(target_length).unwrap_or(0).saturating_sub(current_length)
    };
    engine.register_fn("pad", move |list: &mut Array, length: INT, item: Dynamic| {
        (0..count_missing(length, list.len())).try_for_each(|_| {
            list.push(item.clone());
            check_allocation(if memory::is_over_budget() { usize::MAX } else { 0 })
        })
    });
    let pad = move |text: &mut ImmutableString, length: INT, filler: &str| {
        let count = count_missing(length, text.chars().count());
        check_allocation(count.saturating_mul(4))
            .map(|()| text.make_mut().extend(filler.chars().cycle().take(count)))
    };
    engine.register_fn("pad", pad);
    engine.register_fn("pad", move |text: &mut ImmutableString, length: INT, filler: char| {
        pad(text, length, &filler.to_string())
    });
    let replace = move |text: &mut ImmutableString, from: &str, to: &str| {
        check_allocation(text.matches(from).count().saturating_mul(to.len()))
            .map(|()| *text = text.replace(from, to).into())
    };
    engine.register_fn("replace", replace);
    engine.register_fn("replace", move |text: &mut ImmutableString, from: char, to: &str| {
        replace(text, &from.to_string(), to)
    });
    fn collect_array<T: Into<Dynamic>>(pieces: impl Iterator<Item = T>) -> Array {
        memory::take_within_budget(pieces).map(Into::into).collect()
    }
    engine.register_fn("to_chars", |text: &str| collect_array(text.chars()));
    engine.register_fn("split", |text: &str| collect_array(text.split_whitespace()));
    engine.register_fn("split", |text: &str, separator: &str| collect_array(text.split(separator)));
    engine.register_fn("split", |text: &str, separator: char| collect_array(text.split(separator)));
}

/// Rhai calls `"9" < 10` false, which would let `!(score < 10)` pass on a misspelt file.
fn reject_mixed_type_comparisons(engine: &mut Engine) {
    let kinds: [&[TypeId]; 6] = [
        &[TypeId::of::<INT>(), TypeId::of::<FLOAT>()],
        &[TypeId::of::<ImmutableString>(), TypeId::of::<Text>()],
        &[TypeId::of::<bool>()],
        &[TypeId::of::<Array>()],
        &[TypeId::of::<Map>()],
        &[TypeId::of::<()>()],
    ];
    let refuse = rhai::RhaiFunc::Pure {
        func: Arc::new(|_, args: &mut [&mut Dynamic]| {
            Err(format!(
                "cannot compare {} with {}",
                describe_type(args[0]),
                describe_type(args[1])
            )
            .into())
        }),
        has_context: false,
        is_pure: true,
        const_compat: false,
        is_volatile: true,
    };
    let mut module = Module::new();
    for (a, lefts) in kinds.iter().enumerate() {
        for (b, rights) in kinds.iter().enumerate() {
            // Any value may be tested against `()`, and a list may hold mixed containers.
            let operators: &[&str] = match (a == b, a.max(b)) {
                (true, 5) | (false, 3..) => &["<", "<=", ">", ">="],
                (true, _) => &[],
                (false, _) => &["<", "<=", ">", ">=", "==", "!="],
            };
            for (left, right) in
                lefts.iter().flat_map(|left| rights.iter().map(move |right| (left, right)))
            {
                for operator in operators {
                    FuncRegistration::new(*operator).set_into_module_raw(
                        &mut module,
                        [*left, *right],
                        refuse.clone(),
                    );
                }
            }
        }
    }
    engine.register_global_module(module.into()).set_fast_operators(false);
}

pub(crate) fn describe_error(mut error: EvalAltResult) -> String {
    error.clear_position();
    match error {
        EvalAltResult::ErrorRuntime(value, _) => value.to_string(),
        EvalAltResult::ErrorPropertyNotFound(key, _) => {
            format!("the rule reads the key `{key}`, which does not exist")
        }
        EvalAltResult::ErrorTooManyOperations(_) => {
            format!("the script exceeded its limit of {MAX_STEPS} steps")
        }
        EvalAltResult::ErrorDataRace(..) => {
            "a closure uses the variable that its call starts from; copy that part with `let` first"
                .into()
        }
        EvalAltResult::ErrorTerminated(..) => "the script exceeded its memory limit".into(),
        EvalAltResult::ErrorStackOverflow(_) => {
            format!("the script nests more than {MAX_CALL_DEPTH} calls")
        }
        EvalAltResult::ErrorFunctionNotFound(call, _) => {
            format!(
                "no function matches `{}`",
                call.replace("&str | ImmutableString | String", "string")
            )
        }
        other => lowercase_first_char(&other.to_string()),
    }
}

pub(crate) fn lowercase_first_char(message: &str) -> String {
    let mut chars = message.chars();
    chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
}
