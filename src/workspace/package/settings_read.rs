//! Which settings concern a task's worker.

use crate::Result;
use crate::derive::SubjectContext;
use crate::rules::PhaseId;
use crate::script::Template;

/// Returns the keys that the phase's prompt or gates read. A prompt also reads a key that it names in
/// backquotes, and every key if it refers to "the settings".
pub(super) fn list_read_settings(context: &SubjectContext, phase: PhaseId) -> Result<Vec<String>> {
    let (rules, runtime) = (&context.route.phases[phase], &context.deriver.rules.runtime);
    let gates = || super::list_task_gates(context, phase);
    let is_read_by = |template: &Template, key: &str| {
        let accesses = runtime.get_accesses(template).unwrap_or_default();
        accesses.iter().any(|access| {
            access.name == "settings" && access.keys.first().is_none_or(|first| first == key)
        })
    };
    let names_all =
        rules.prompt.iter().any(|prompt| prompt.text.to_lowercase().contains("the settings"));
    let is_read = |key: &&String| {
        let mut command_words = gates()
            .filter_map(|gate| gate.get_command())
            .flat_map(|rule| rule.argv.get_templates());
        names_all
            || rules
                .prompt
                .iter()
                .any(|prompt| is_read_by(prompt, key) || prompt.text.contains(&format!("`{key}`")))
            || gates()
                .flat_map(|gate| gate.list_scripts())
                .any(|script| runtime.may_read(script, "settings", key))
            || command_words.any(|word| is_read_by(word, key))
    };
    Ok(context
        .list_settings()?
        .iter()
        .map(|setting| &setting.key)
        .filter(is_read)
        .cloned()
        .collect())
}
