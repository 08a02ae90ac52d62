//! Hashes everything that a script reads, so that an action's receipt or a waiver is bound to it.

use super::layers::ResolvedSettings;
use super::{SubjectContext, bind_artifact, bind_outputs, compute_recipe, get_action_settings};
use crate::ledger::{Receipt, ScriptBinding};
use crate::rules::{Gate, Job, PhaseId};
use crate::script::{Access, EvalError, RuleReads, Script};
use crate::vfs::Digest;

/// Binds an action's code and its inputs other than artifacts, which the receipt binds one by one.
pub(crate) fn bind_action(
    context: &SubjectContext,
    phase: PhaseId,
    script: &Script,
    rule_files: RuleReads,
) -> Result<ScriptBinding, EvalError> {
    let settings = get_action_settings(context, script)?;
    let mut parts = collect_script_inputs(context, phase, script, &settings, &rule_files)?;
    parts.extend(format_answers(context, &context.route.phases[phase].follows));
    Ok(ScriptBinding { sha256: Digest::of_parts(parts), rule_files })
}

/// Returns whether the script, command or question still is what `receipt` was made with.
pub(crate) fn is_recipe_unchanged(
    context: &SubjectContext,
    phase: PhaseId,
    receipt: &Receipt,
) -> Result<bool, EvalError> {
    let is_equal = match (&context.route.phases[phase].job, &receipt.script) {
        (Job::Action(script), Some(recorded)) => {
            bind_action(context, phase, script, recorded.rule_files.clone())? == *recorded
        }
        _ => compute_recipe(context, phase)? == receipt.recipe,
    };
    let lock = &context.deriver.rules.recipe_lock;
    Ok(is_equal
        || (!lock.is_empty()
            && hash_recipes(context, phase, receipt)?
                .is_some_and(|[current, recorded]| lock.accepts(current, recorded))))
}

/// Returns the hash of the phase's recipe and that of the one in `receipt`, as `recipes.lock` pairs them.
pub(crate) fn hash_recipes(
    context: &SubjectContext,
    phase: PhaseId,
    receipt: &Receipt,
) -> Result<Option<[Digest; 2]>, EvalError> {
    let binding = receipt.script.as_ref();
    let current = match &context.route.phases[phase].job {
        Job::Action(script) => {
            let rule_files = binding.map(|binding| binding.rule_files.clone()).unwrap_or_default();
            Some(bind_action(context, phase, script, rule_files)?.sha256)
        }
        _ => compute_recipe(context, phase)?,
    };
    Ok(current.zip(binding.map(|binding| binding.sha256).or(receipt.recipe)).map(Into::into))
}

/// Hashes a gate's code and every value that it read. `before` is the subject before the task.
pub(crate) fn hash_gate_inputs(
    context: &SubjectContext,
    phase: PhaseId,
    gate: &Gate,
    rule_files: &RuleReads,
    before: Option<&SubjectContext>,
) -> Result<Digest, EvalError> {
    let mut parts =
        collect_script_inputs(context, phase, &gate.check, context.get_settings()?, rule_files)?;
    let mut bindings = Vec::new();
    for artifact in context.list_used_artifacts(&gate.check) {
        bindings.push(bind_artifact(context, artifact)?);
    }
    if gate.get_command().is_some() {
        parts.extend([
            gate.format_rule(),
            super::changes::hash_own_changes(context, phase).to_string(),
        ]);
    }
    if let Some(before) = before.filter(|_| context.uses_name(&gate.check, "before")) {
        bindings.extend(bind_outputs(before, &context.route.phases[phase].writes)?);
    }
    for binding in bindings {
        parts.push(binding.get_bound_hash().map_or("absent".into(), |hash| hash.to_string()));
    }
    Ok(Digest::of_parts(parts))
}

pub(super) fn collect_script_inputs(
    context: &SubjectContext,
    phase: PhaseId,
    script: &Script,
    settings: &ResolvedSettings,
    rule_files: &RuleReads,
) -> Result<Vec<String>, EvalError> {
    let runtime = &context.deriver.rules.runtime;
    let (compiled, code) = (runtime.compile(script)?, runtime.get_reachable_code(script)?);
    let hashes = [
        code.hash,
        runtime.hash_rule_reads(rule_files),
        runtime.hash_rule_reads(&code.module_reads),
    ];
    let mut parts = Vec::from(hashes.map(|hash| hash.to_string()));
    parts.extend(format_settings(settings, &compiled.accesses));
    for name in ["conflicts", "previous"].into_iter().filter(|name| compiled.uses(name)) {
        let value = crate::script::to_data(&context.resolve_name(name)?)
            .map_err(|cause| script.create_error(cause))?;
        parts.push(value.to_string());
    }
    if compiled.uses("phases") {
        // Binding this phase's own answer, or a later one, would invalidate the result as work goes on.
        let phases = &context.route.phases;
        let is_input = |&other: &PhaseId| {
            let is_parallel = other != phase && !phases[other].ancestors.contains(&phase);
            phases[phase].ancestors.contains(&other)
                || (is_parallel && code.keys.contains(&phases[other].id))
        };
        parts.extend(format_answers(context, &Vec::from_iter(phases.indices().filter(is_input))));
    }
    Ok(parts)
}

/// Returns `key=value`, sorted, for each setting in `accesses`; for all if the map is used whole.
pub(super) fn format_settings(settings: &ResolvedSettings, accesses: &[Access]) -> Vec<String> {
    let is_read = |key: &String| {
        let mut accesses = accesses.iter().filter(|access| access.name == "settings");
        accesses.any(|access| access.keys.first().is_none_or(|first| first == key))
    };
    let read = settings.settings.iter().filter(|setting| is_read(&setting.key));
    let mut values: Vec<_> =
        read.map(|setting| format!("{}={}", setting.key, setting.value)).collect();
    values.sort();
    values
}

/// Returns the id, option, note and skip reason of each of `phases` that has an answer.
pub(super) fn format_answers(context: &SubjectContext, phases: &[PhaseId]) -> Vec<String> {
    let mut parts = Vec::new();
    for &phase in phases {
        let answer = context.get_answer(phase);
        if answer.iter().any(Option::is_some) {
            parts.push(context.route.phases[phase].get_original_id().into());
            parts.extend(answer.map(|text| text.unwrap_or_default().to_owned()));
        }
    }
    parts
}
