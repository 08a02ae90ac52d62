//! Invariants of the static analysis of scripts.

use std::sync::Arc;

use super::{assert_findings_in_source, assert_range_in_text, split_fields};
use crate::diagnostic::{Source, Span};
use crate::script::{RuleLibrary, Runtime, Script};

fn create_source(path: &str, text: &str) -> Arc<Source> {
    Arc::new(Source { path: path.into(), text: text.into() })
}

fn create_script(text: &str) -> Script {
    Script::new(text.into(), Span::whole_file(&create_source("gate.rhai", text)))
}

/// Fields: a script, and the module `shared`.
pub fn check_script(input: &[u8]) {
    let [text, module] = &split_fields(input);
    let library = RuleLibrary::from([("shared.rhai".into(), create_source("shared.rhai", module))]);
    let (runtime, script) = (Runtime::new(library.into(), &[]), create_script(text));
    assert_findings_in_source(&runtime.validate_modules());
    runtime.get_recipe(&script);
    let compiled = match runtime.compile(&script) {
        Ok(compiled) => compiled,
        Err(finding) => return assert_findings_in_source(&[*finding]),
    };
    assert_findings_in_source(&runtime.validate_calls(&script));
    runtime.always_passes(&script, &|name| name.len().is_multiple_of(2));

    let key_paths = runtime.list_key_paths(&script);
    let key_spans = key_paths.iter().flat_map(|path| &path.keys).map(|key| &key.span);
    let variable_spans = compiled.free_variables.iter().map(|(_, span)| span);
    for span in
        compiled.accesses.iter().map(|access| &access.span).chain(key_spans).chain(variable_spans)
    {
        assert_range_in_text(text, &span.range);
    }

    // A receipt binds this hash, so a comment must not change it. `#!` is valid only at offset 0.
    let hash_code = |script| runtime.get_reachable_code(script).ok().map(|code| code.hash);
    let commented = create_script(&format!("// A comment.\n{text}"));
    assert!(text.starts_with("#!") || hash_code(&commented) == hash_code(&script));
}
