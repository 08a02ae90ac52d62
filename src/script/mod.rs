//! The Rhai engine, what scripts may call, and MiniJinja over the same scope.
//!
//! Nothing is built or compiled until it is first needed, so a cached answer pays for none of it.

mod analysis;
pub(crate) mod bindings;
mod hints;
mod memory;
mod rule_reads;
mod sandbox;
mod syntax_errors;
mod template;
mod trace;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub(crate) use analysis::assumptions::{KeyPath, PathKey};
pub(crate) use analysis::members::{PROBE_METHOD, list_declared_variables};
pub(crate) use analysis::signatures::Type;
pub(crate) use analysis::types::TypeChecker;
pub(crate) use analysis::{Access, CompiledScript};
pub(crate) use bindings::host::{Payload, StagedWrite};
pub(crate) use hints::{suggest_global_spelling, suggest_spelling};
pub use memory::Metered;
pub(crate) use rhai::{Array, Dynamic, Map};
use rhai::{EvalAltResult, Position};
pub(crate) use rule_reads::{RuleReads, record_rule_reads};
pub(crate) use template::filters::COMMON_FILTERS;
pub(crate) use template::tags::list_tags;
pub(crate) use template::{Template, TemplatePart};
pub(crate) use trace::{PrintedLine, capture_prints, format_value};

use crate::diagnostic::{Finding, Source, Span, code};

/// The error of a script or a template.
pub(crate) type EvalError = Box<Finding>;

/// Resolves a free variable of a script.
pub(crate) type Scope<'a> = &'a dyn Fn(&str) -> Result<Dynamic, EvalError>;

/// The files of `rules/`, by their paths within it.
pub(crate) type RuleLibrary = BTreeMap<String, Arc<Source>>;

#[derive(Debug)]
pub struct Script {
    pub text: String,
    pub span: Span,
    compiled: OnceLock<Result<Box<CompiledScript>, EvalError>>,
    reachable: OnceLock<Box<analysis::reachable::ReachableCode>>,
    recipe: OnceLock<String>,
}

impl Script {
    pub fn new(text: String, span: Span) -> Self {
        Self {
            text,
            span,
            compiled: OnceLock::new(),
            reachable: OnceLock::new(),
            recipe: OnceLock::new(),
        }
    }

    /// Creates a `GATE_ERROR` at this script.
    pub fn create_error(&self, message: impl Into<String>) -> EvalError {
        Box::new(self.span.create_finding(code::GATE_ERROR, message, DEFAULT_RULE_FIX))
    }
}

/// What a script throws to refuse a request in its own words.
#[derive(serde::Deserialize)]
struct Refusal {
    code: String,
    message: String,
    fix: String,
}

const MAX_SHOWN_CALLS: usize = 8;
const DEFAULT_RULE_FIX: &str = "change the file to what the rule expects, or fix the rule";

pub struct Runtime {
    library: Arc<RuleLibrary>,
    modules: Vec<String>,
    /// Parallel to `modules`.
    module_caches: Vec<Arc<ModuleCache>>,
    sandbox: Arc<OnceLock<sandbox::ScriptEngine>>,
    templates: OnceLock<minijinja::Environment<'static>>,
    /// The types of each host function's first parameter.
    functions: Arc<OnceLock<BTreeMap<String, Vec<TypeId>>>>,
}

/// What depends only on a module's text and on the names of the other modules.
#[derive(Default)]
struct ModuleCache {
    compiled: OnceLock<Result<Arc<CompiledScript>, EvalError>>,
    items: OnceLock<Vec<analysis::tokens::Item>>,
    recipe_items: OnceLock<Vec<analysis::recipe::RecipeItem>>,
}

impl Runtime {
    /// `scripts` are the files that routes run directly, which are therefore not modules.
    pub fn new(library: Arc<RuleLibrary>, scripts: &[String]) -> Self {
        let is_module = |(path, source): &(&String, &Arc<Source>)| {
            path.ends_with(".rhai")
                && !scripts.contains(path)
                && source
                    .text
                    .lines()
                    .any(|line| line.starts_with("fn ") || line.starts_with("export "))
        };
        let modules: Vec<String> =
            library.iter().filter(is_module).map(|(path, _)| path.clone()).collect();
        Self {
            library,
            module_caches: modules.iter().map(|_| Arc::default()).collect(),
            modules,
            sandbox: Arc::default(),
            templates: OnceLock::new(),
            functions: Arc::default(),
        }
    }

    /// Shares what `previous` has compiled of the modules that did not change.
    pub fn reuse_modules(&mut self, previous: &Self) {
        self.functions = previous.functions.clone();
        if self.modules != previous.modules {
            return;
        }
        let is_unchanged = |path: &String| {
            let sources = self.library.get(path).zip(previous.library.get(path));
            sources.is_some_and(|(new, old)| (&new.path, &new.text) == (&old.path, &old.text))
        };
        for (index, path) in self.modules.iter().enumerate() {
            if is_unchanged(path) {
                self.module_caches[index] = previous.module_caches[index].clone();
            }
        }
        // The engine also holds the data files, and what the modules computed from them.
        if self.library.len() == previous.library.len() && self.library.keys().all(is_unchanged) {
            self.sandbox = previous.sandbox.clone();
        }
    }

    fn sandbox(&self) -> &sandbox::ScriptEngine {
        self.sandbox.get_or_init(|| {
            sandbox::ScriptEngine::new(&self.library, &self.modules, &self.module_caches)
        })
    }

    pub fn compile<'a>(&self, script: &'a Script) -> Result<&'a CompiledScript, EvalError> {
        let compile = || self.sandbox().compile(&script.text, &script.span).map(Box::new);
        script.compiled.get_or_init(compile).as_deref().map_err(Clone::clone)
    }

    pub fn eval(&self, script: &Script, scope: Scope) -> Result<Dynamic, EvalError> {
        let compiled = self.compile(script)?;
        let mut values = rhai::Scope::new();
        for (name, _) in &compiled.free_variables {
            values.push_dynamic(name.as_str(), scope(name)?);
        }
        let engine = &self.sandbox().engine;
        memory::start_budget();
        let mut result = engine.eval_ast_with_scope::<Dynamic>(&mut values, &compiled.ast);
        self.locate_prints(script);
        // The budget may have truncated a list in the last call.
        if result.is_ok() && memory::is_over_budget() {
            result = Err(EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into());
        }
        result.map(Dynamic::flatten).map_err(|error| self.convert_error(script, *error))
    }

    /// Runs an action and gives the writes that it staged.
    pub fn run_action(&self, script: &Script, scope: Scope) -> Result<Vec<StagedWrite>, EvalError> {
        self.eval_with_writes(script, scope).map(|(_, staged)| staged)
    }

    /// The script's value, and any writes that it staged.
    pub fn eval_with_writes(
        &self,
        script: &Script,
        scope: Scope,
    ) -> Result<(Dynamic, Vec<StagedWrite>), EvalError> {
        let (result, staged) = bindings::host::capture_writes(|| self.eval(script, scope));
        result.map(|value| (value, staged))
    }

    /// A condition must be exactly true or false.
    pub fn eval_condition(&self, script: &Script, scope: Scope) -> Result<bool, EvalError> {
        let value = self.eval(script, scope)?;
        value.as_bool().map_err(|_| {
            script.create_error(format!(
                "the condition returned {}; expected true or false",
                describe_type(&value)
            ))
        })
    }

    /// Returns `None` if `path` is no file of `rules/`.
    fn find_module_span(&self, path: &str, position: Position) -> Option<Span> {
        let module = self.library.get(path).filter(|_| !position.is_none())?;
        Some(get_span_at(&Span::whole_file(module), &module.text, position))
    }

    /// Converts `error` to a finding at the innermost known span, with the calls that led there.
    fn convert_error(&self, script: &Script, mut error: EvalAltResult) -> EvalError {
        let (mut span, mut calls) =
            (get_span_at(&script.span, &script.text, error.position()), Vec::new());
        loop {
            let (function, module);
            (function, module, error) = match error {
                EvalAltResult::ErrorInFunctionCall(function, module, inner, _) => {
                    (function, module, *inner)
                }
                EvalAltResult::ErrorInModule(module, inner, _) => (String::new(), module, *inner),
                _ => break,
            };
            // Rhai names closures with a `$`.
            if !function.is_empty() && !function.contains('$') {
                calls.push(format!("\nin `{function}`, called at {span}"));
            }
            match self.find_module_span(&module, error.position()) {
                Some(inner) => span = inner,
                None if module.is_empty()
                    && span.source.path == script.span.source.path
                    && !error.position().is_none() =>
                {
                    span = get_span_at(&script.span, &script.text, error.position());
                }
                None => {}
            }
        }
        if let EvalAltResult::ErrorRuntime(value, _) = &error
            && let Ok(Refusal { code, message, fix }) = rhai::serde::from_dynamic(value)
        {
            return Finding::new(&code, message, fix).into();
        }
        calls.dedup();
        let fix = hints::suggest_runtime_fix(&error).unwrap_or(DEFAULT_RULE_FIX);
        let mut message = sandbox::describe_error(error);
        message.extend(calls.into_iter().rev().take(MAX_SHOWN_CALLS));
        Box::new(span.create_finding(code::GATE_ERROR, message, fix))
    }
}

/// Rhai counts lines and characters from 1.
fn get_offset_at(text: &str, position: Position) -> Option<usize> {
    let start: usize = text.split_inclusive('\n').take(position.line()? - 1).map(str::len).sum();
    let column = position.position().unwrap_or(1) - 1;
    Some(text[start..].char_indices().nth(column).map_or(text.len(), |(index, _)| start + index))
}

fn get_span_at(span: &Span, text: &str, position: Position) -> Span {
    get_offset_at(text, position)
        .map_or_else(|| span.clone(), |offset| span.narrow_to_word(text, offset))
}

/// Names the type of `value` for a rule author.
pub(crate) fn describe_type(value: &Dynamic) -> &'static str {
    match value {
        _ if value.is_unit() => "nothing",
        _ if value.is_bool() => "true or false",
        _ if value.is_int() || value.is_float() => "a number",
        _ if value.is_string() || value.is_char() => "a string",
        _ if value.is_array() => "a list",
        _ if value.is_map() => "a map",
        _ if value.is::<bindings::text::Text>() => "a text",
        _ => "another kind of value",
    }
}

/// Returns the content of a string or a `Text`.
pub(crate) fn try_to_string(value: &Dynamic) -> Option<String> {
    match value.read_lock::<bindings::text::Text>() {
        Some(text) => text.as_str().ok().map(String::from),
        None => value.is_string().then(|| value.to_string()),
    }
}

pub(crate) fn from_data(data: impl serde::Serialize) -> Dynamic {
    rhai::serde::to_dynamic(data).unwrap_or_default()
}

/// A text becomes its string.
pub(crate) fn to_data(value: &Dynamic) -> Result<serde_json::Value, String> {
    use serde_json::Value;
    if let Some(string) = try_to_string(value) {
        Ok(Value::String(string))
    } else if let Ok(items) = value.as_array_ref() {
        items.iter().map(to_data).collect()
    } else if let Ok(map) = value.as_map_ref() {
        map.iter().map(|(key, value)| Ok((key.to_string(), to_data(value)?))).collect()
    } else {
        rhai::serde::from_dynamic(&value.flatten_clone())
            .map_err(|_| format!("{} is not data", describe_type(value)))
    }
}
