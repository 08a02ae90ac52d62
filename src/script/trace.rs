//! `print` and `debug`, with their lines, and the assertions of unit tests.

use std::any::TypeId;
use std::cell::RefCell;
use std::sync::Arc;

use rhai::{
    Dynamic, Engine, EvalAltResult, FuncRegistration, ImmutableString, NativeCallContext, Position,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Runtime, Script, get_span_at, to_data, try_to_string};

const MAX_LINES: usize = 1000;

/// What one call of `print` or `debug` showed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct PrintedLine {
    pub path: String,
    pub line: usize,
    pub text: String,
}

#[derive(Default)]
struct Capture {
    /// Of the running script: the module, if any, the position and the text.
    pending: Vec<(Option<String>, Position, String)>,
    lines: Vec<PrintedLine>,
}

thread_local! {
    /// Outside a capture, nothing is printed.
    static CAPTURE: RefCell<Option<Capture>> = const { RefCell::new(None) };
}

/// Runs `operation`, and returns what its scripts printed on this thread.
pub(crate) fn capture_prints<T>(operation: impl FnOnce() -> T) -> (T, Vec<PrintedLine>) {
    let enclosing = CAPTURE.replace(Some(Capture::default()));
    let result = operation();
    (result, CAPTURE.replace(enclosing).unwrap_or_default().lines)
}

/// A string has quotes only if `is_quoted`.
pub(crate) fn format_value(value: &Dynamic, is_quoted: bool) -> String {
    match try_to_string(value).filter(|_| !is_quoted) {
        Some(text) => text,
        None if value.is_unit() => "()".into(),
        None => to_data(value).map_or_else(|_| value.to_string(), |data| data.to_string()),
    }
}

fn record_print(context: &NativeCallContext, value: &Dynamic, is_quoted: bool) {
    CAPTURE.with_borrow_mut(|capture| {
        if let Some(capture) = capture
            .as_mut()
            .filter(|capture| capture.lines.len() + capture.pending.len() < MAX_LINES)
        {
            let module = context.call_source().map(String::from);
            capture.pending.push((module, context.call_position(), format_value(value, is_quoted)));
        }
    });
}

pub(super) fn register(engine: &mut Engine) {
    // Rhai's own `print` is given no position, so each of its overloads is replaced.
    let parameter_types = [
        TypeId::of::<Dynamic>(),
        TypeId::of::<ImmutableString>(),
        TypeId::of::<char>(),
        TypeId::of::<bool>(),
        TypeId::of::<()>(),
        TypeId::of::<rhai::FLOAT>(),
        TypeId::of::<rhai::Array>(),
        TypeId::of::<rhai::Map>(),
    ];
    let mut module = rhai::Module::new();
    for (name, is_quoted) in [("print", false), ("debug", true)] {
        let function = rhai::RhaiFunc::Pure {
            func: Arc::new(
                move |context: Option<NativeCallContext>, arguments: &mut [&mut Dynamic]| {
                    context.inspect(|context| record_print(context, arguments[0], is_quoted));
                    Ok("".into())
                },
            ),
            has_context: true,
            is_pure: true,
            const_compat: false,
            is_volatile: true,
        };
        for parameter_type in parameter_types {
            FuncRegistration::new(name).set_into_module_raw(
                &mut module,
                [parameter_type],
                function.clone(),
            );
        }
    }
    engine.register_global_module(module.into());
    type Assertion = Result<(), Box<EvalAltResult>>;
    engine.register_fn("assert", |holds: bool| -> Assertion {
        if holds { Ok(()) } else { Err("the assertion is false".into()) }
    });
    engine.register_fn("assert", |holds: bool, message: &str| -> Assertion {
        if holds { Ok(()) } else { Err(message.into()) }
    });
    engine.register_fn("assert_eq", |actual: Dynamic, expected: Dynamic| -> Assertion {
        if to_data(&actual)? == to_data(&expected)? {
            return Ok(());
        }
        Err(format!(
            "expected {}, got {}",
            format_value(&expected, true),
            format_value(&actual, true)
        )
        .into())
    });
}

impl Runtime {
    /// Gives each line that `script` has just printed its file and line number.
    pub(super) fn locate_prints(&self, script: &Script) {
        CAPTURE.with_borrow_mut(|capture| {
            let Some(Capture { pending, lines }) = capture else { return };
            lines.extend(pending.drain(..).map(|(module, position, text)| {
                let span = module.and_then(|module| self.find_module_span(&module, position));
                let span =
                    span.unwrap_or_else(|| get_span_at(&script.span, &script.text, position));
                PrintedLine { path: span.source.path.clone(), line: span.line(), text }
            }));
        });
    }
}
