//! Running an action's script for the files that it would write.

use super::FileChange;
use super::change::encode_like;
use crate::derive::{SubjectContext, get_action_settings};
use crate::diagnostic::Result;
use crate::script::{Payload, RuleReads, Script, record_rule_reads};
use crate::vfs::{Entry, ProjectPath, View};

/// Also returns the files of `rules/` that the script read, whether or not it succeeded.
pub(crate) fn run_action(
    context: &SubjectContext,
    script: &Script,
) -> (Result<Vec<FileChange>>, RuleReads) {
    record_rule_reads(|| collect_writes(context, script))
}

fn collect_writes(context: &SubjectContext, script: &Script) -> Result<Vec<FileChange>> {
    let mut files = std::collections::BTreeMap::new();
    let scope = |name: &str| match name {
        "settings" => Ok(get_action_settings(context, script)?.values.clone()),
        _ => context.resolve_name(name),
    };
    for staged in context.deriver.rules.runtime.run_action(script, &scope)? {
        let path = ProjectPath::new(&staged.path).map_err(|cause| script.create_error(cause))?;
        let bytes = match staged.payload {
            Payload::Text(text) => Some(encode_like(&context.view, &path, &text)),
            Payload::Bytes(bytes) => Some(bytes.into()),
            Payload::Copy(from) => {
                let from = ProjectPath::new(&from).map_err(|cause| script.create_error(cause))?;
                let Entry::File(bytes) = context.view.read(&from).0 else {
                    return Err(script.create_error(format!("`{from}` cannot be read")).into());
                };
                Some(bytes)
            }
            Payload::Removal => None,
        };
        files.insert(path, bytes);
    }
    Ok(files.into_iter().collect())
}
