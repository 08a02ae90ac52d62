//! The functions through which a script reads rule files and stages writes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use rhai::{Array, Dynamic, Engine, EvalAltResult};

use super::text::Text;
use crate::diagnostic::suggest_name;
use crate::script::rule_reads::record_read;
use crate::script::{RuleLibrary, describe_type, from_data, to_data, try_to_string};
use crate::text::data::{self, Format};
use crate::vfs::{compare_naturally, parent};

type HostResult<T> = Result<T, Box<EvalAltResult>>;

#[derive(Debug)]
pub struct StagedWrite {
    pub path: String,
    pub payload: Payload,
}

#[derive(Debug)]
pub enum Payload {
    Text(String),
    Bytes(Vec<u8>),
    /// Of the file at this path, which is not text.
    Copy(String),
    Removal,
}

thread_local! {
    /// `None` outside an action.
    static STAGED: RefCell<Option<Vec<StagedWrite>>> = const { RefCell::new(None) };
}

pub(crate) fn capture_writes<T>(action: impl FnOnce() -> T) -> (T, Vec<StagedWrite>) {
    STAGED.set(Some(Vec::new()));
    let result = action();
    (result, STAGED.take().unwrap_or_default())
}

fn stage_write(target: &Dynamic, content: Option<Dynamic>) -> HostResult<()> {
    let path = match target.read_lock::<Text>() {
        Some(text) => text.path().to_owned(),
        None => try_to_string(target)
            .ok_or("a glob or a list needs a path: `write(artifact, path, content)`")?,
    };
    let payload =
        content.map_or(Ok(Payload::Removal), |content| to_payload(&path, content.flatten()))?;
    STAGED.with_borrow_mut(|staged| {
        staged.as_mut().ok_or("only an action may write")?.push(StagedWrite { path, payload });
        Ok(())
    })
}

fn to_payload(path: &str, content: Dynamic) -> Result<Payload, String> {
    if content.is_blob() {
        return Ok(Payload::Bytes(content.into_blob()?));
    }
    if let Some(text) = try_to_string(&content) {
        return Ok(Payload::Text(text));
    }
    if let Some(file) = content.read_lock::<Text>() {
        return Ok(Payload::Copy(file.path().to_owned()));
    }
    let refusal = format!("cannot save {} as `{path}`", describe_type(&content));
    if !content.is_map() && !content.is_array() {
        return Err(refusal);
    }
    let text = data::serialize(Format::from_path(path), &to_data(&content)?);
    text.map(Payload::Text).map_err(|cause| format!("{refusal}: {cause}"))
}

pub(crate) fn register(engine: &mut Engine, library: &Arc<RuleLibrary>) {
    let mut module = rhai::Module::new();
    // Volatile, or the optimiser could run them while compiling.
    let function = |name| rhai::FuncRegistration::new(name).with_volatility(true);
    function("write").set_into_module(&mut module, |target: Dynamic, content: Dynamic| {
        stage_write(&target, Some(content))
    });
    function("write").set_into_module(&mut module, |_: Array, path: Dynamic, content: Dynamic| {
        stage_write(&path, Some(content))
    });
    function("remove").set_into_module(&mut module, |target: Dynamic| stage_write(&target, None));
    engine.register_global_module(module.into());

    let files = library.clone();
    let text_of = move |path: &str| -> HostResult<Arc<str>> {
        record_read(path);
        let known = || suggest_name(path, files.keys().map(String::as_str));
        let source = files
            .get(path)
            .ok_or_else(|| format!("there is no `{path}` in `rules/`; {}", known()))?;
        Ok(source.text.clone())
    };
    let read = text_of.clone();
    engine.register_fn("rule_text", move |path: &str| -> HostResult<String> {
        Ok(read(path)?.to_string())
    });

    let parsed: HashMap<String, OnceLock<Result<Dynamic, String>>> =
        library.keys().map(|path| (path.clone(), OnceLock::new())).collect();
    let data_of = Arc::new(move |path: &str, key: Option<&str>| -> HostResult<Dynamic> {
        let text = text_of(path)?;
        let parse = || {
            data::parse(Format::from_path(path), &text).map(from_data).map_err(|error| {
                format!("`rules/{path}` line {}: {}", error.line.unwrap_or(1), error.message)
            })
        };
        let whole = parsed[path].get_or_init(parse).as_ref().map_err(Clone::clone)?;
        let Some(key) = key else { return Ok(whole.clone()) };
        let part = whole.as_map_ref().ok().and_then(|map| map.get(key).cloned());
        Ok(part.ok_or_else(|| format!("`rules/{path}` has no key `{key}`"))?)
    });
    let read = data_of.clone();
    engine.register_fn("rule_data", move |path: &str| read(path, None));
    engine.register_fn("rule_data", move |path: &str, key: &str| data_of(path, Some(key)));

    let files = library.clone();
    engine.register_fn("rule_files", move |directory: &str| -> Array {
        record_read(&format!("{}/", directory.trim_end_matches('/')));
        let mut paths: Vec<_> =
            files.keys().filter(|path| parent(path) == directory.trim_end_matches('/')).collect();
        paths.sort_by(|a, b| compare_naturally(a, b));
        paths.into_iter().map(Into::into).collect()
    });
}
