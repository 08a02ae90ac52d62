//! Compiles a proposal into a plan. An impossible request is refused; one that would omit a
//! required phase is dropped.

use serde_json::Value;

use super::graph::is_constant;
use super::{Plan, Proposal};
use crate::derive::{PLAN_LAYER, SubjectContext, eval_when, find_schema_violations, may_skip};
use crate::diagnostic::{Error, Finding, Result, code, format_command};
use crate::rules::{ArtifactId, Phase, PhaseId};
use crate::text::data::{self, Format};

struct PlanCompiler<'a> {
    context: &'a SubjectContext<'a>,
    proposal: Proposal<'a>,
    format: Format,
    findings: Vec<Finding>,
}

/// Returns the plan, and a warning for each part that was dropped.
pub(crate) fn compile_plan(
    context: &SubjectContext,
    proposal: Proposal,
) -> Result<(Plan, Vec<Finding>)> {
    let format =
        Some(Format::from_path(proposal.name)).filter(|format| *format != Format::FrontMatter);
    let mut compiler = PlanCompiler {
        context,
        proposal,
        format: format.unwrap_or(Format::Yaml),
        findings: Vec::new(),
    };
    let mut plan = compiler.parse()?;
    compiler.drop_disabling_settings(&mut plan)?;
    compiler.drop_forbidden_skips(&mut plan)?;
    compiler.check_settings(&plan)?;
    compiler.check_seals(&plan)?;
    compiler.check_steps(&plan)?;
    if compiler.findings.iter().any(Finding::is_error) {
        return Err(Error::Refused(compiler.findings));
    }
    Ok((plan, compiler.findings))
}

/// JSON Schema takes `2.0` for a whole number, and scripts do not.
fn convert_to_integer(value: &mut Value) {
    if let Some(number) = value.as_f64().filter(|number| value.is_f64() && number.fract() == 0.0) {
        *value = (number as i64).into();
    }
}

impl PlanCompiler<'_> {
    fn find_line(&self, pointer: &str) -> Option<usize> {
        data::find_pointer_line(self.format, self.proposal.text, pointer)
    }

    fn locate_finding(&self, pointer: &str, finding: Finding) -> Finding {
        finding.with_path(self.proposal.name).with_line(self.find_line(pointer))
    }

    fn refuse(&mut self, pointer: &str, message: String, fix: impl Into<String>) {
        self.findings
            .push(self.locate_finding(pointer, Finding::new(code::PLAN_INVALID, message, fix)));
    }

    fn report_amendment(&mut self, pointer: &str, message: String) {
        let finding = Finding::new(code::PLAN_AMENDED, message, "leave it out of the plan");
        self.findings.push(self.locate_finding(pointer, finding.into_warning()));
    }

    fn parse(&self) -> Result<Plan> {
        let Proposal { name, text } = self.proposal;
        let report_syntax = |cause: String, line| {
            let finding =
                Finding::new(code::PLAN_INVALID, format!("`{name}`: {cause}"), "fix its syntax");
            Error::Refused(vec![finding.with_path(name).with_line(line)])
        };
        let mut data = data::parse(self.format, text)
            .map_err(|item| report_syntax(item.message, item.line))?;
        let route = self.context.route;
        let found = find_schema_violations(route.get_plan_schema(), &data, name, &|pointer| {
            self.find_line(pointer)
        });
        if !found.is_empty() {
            let fix = format!(
                "see what a plan may contain with `{}`",
                format_command(&["plan", &self.context.id()])
            );
            let reworded =
                |found| Finding { code: code::PLAN_INVALID.into(), fix: fix.clone(), ..found };
            return Err(Error::Refused(found.into_iter().map(reworded).collect()));
        }
        for step in data.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten() {
            if step.is_string() {
                *step = vec![step.take()].into();
            }
        }
        for table in ["settings", "rounds"] {
            for (key, value) in
                data.get_mut(table).and_then(Value::as_object_mut).into_iter().flatten()
            {
                if table == "rounds" || route.defaults.get(key).is_some_and(Value::is_i64) {
                    convert_to_integer(value);
                }
            }
        }
        serde_json::from_value(data).map_err(|error| report_syntax(error.to_string(), None))
    }

    /// Drops the settings that would disable a phase, so that its gates do not see them either.
    fn drop_disabling_settings(&mut self, plan: &mut Plan) -> Result<()> {
        let (context, unplanned) = (self.context, self.context.resolve_layers(None)?);
        for (index, phase) in context.route.phases.iter_enumerated() {
            let planned = context.resolve_layers(Some(&plan.settings))?;
            // A condition that cannot be evaluated yet gets the same check when its phase is
            // reached.
            let holds = |settings| eval_when(context, index, Some(settings)).ok();
            if holds(&unplanned.values) != Some(true) || holds(&planned.values) != Some(false) {
                continue;
            }
            let runtime = &context.deriver.rules.runtime;
            let is_read = |key: &&String| {
                phase.when.iter().any(|item| runtime.may_read(item, "settings", key))
            };
            for key in plan.settings.keys().filter(is_read).cloned().collect::<Vec<_>>() {
                let value = plan.settings.shift_remove(&key).unwrap_or_default();
                let message =
                    format!("`{key} = {value}` would disable `{}`, so it is ignored", phase.id);
                self.report_amendment(&format!("/settings/{key}"), message);
            }
        }
        Ok(())
    }

    fn drop_forbidden_skips(&mut self, plan: &mut Plan) -> Result<()> {
        let context = self.context;
        for (index, phase) in context.route.phases.iter_enumerated() {
            if !plan.skip.contains_key(&phase.id) {
                continue;
            }
            let is_forbidden = is_constant(context, &phase.skip) && !may_skip(context, index)?;
            if is_forbidden || !context.route.plan_may_skip(phase) {
                plan.skip.remove(&phase.id);
                let message = format!("a plan may not skip `{}`, so it stays", phase.id);
                self.report_amendment(&format!("/skip/{}", phase.id), message);
            }
        }
        Ok(())
    }

    fn check_settings(&mut self, plan: &Plan) -> Result<()> {
        for setting in &self.context.resolve_layers(Some(&plan.settings))?.settings {
            let (key, value, layer) = (&setting.key, &setting.value, &setting.layer);
            if layer != PLAN_LAYER
                && plan.settings.get(key).is_some_and(|expected| expected != value)
            {
                let message =
                    format!("`{key}` is set to `{value}` by {layer}, which outranks a plan");
                self.refuse(&format!("/settings/{key}"), message, "leave it out of the plan");
            }
        }
        Ok(())
    }

    /// A plan may not change a setting that a sealed phase read.
    fn check_seals(&mut self, plan: &Plan) -> Result<()> {
        let (context, runtime) = (self.context, &self.context.deriver.rules.runtime);
        let planned = context.resolve_layers(Some(&plan.settings))?;
        for (current, proposed) in context.list_settings()?.iter().zip(&planned.settings) {
            let reads = |phase: &Phase| {
                let mut scripts =
                    phase.scripts().chain(phase.gates.iter().flat_map(|gate| gate.list_scripts()));
                scripts.any(|script| runtime.may_read(script, "settings", &current.key))
            };
            let mut phases = context.route.phases.iter_enumerated();
            if current.value != proposed.value
                && let Some((index, phase)) = phases.find(|(index, phase)| {
                    context.history().find_active_seal(*index).is_some() && reads(phase)
                })
            {
                let (key, value) = (&current.key, &current.value);
                let message = format!("`{}` was sealed with `{key} = {value}`", phase.id);
                let fix = format!(
                    "keep that value, or have a person run `{}`",
                    context.format_task_command("reopen", index)
                );
                self.refuse(&format!("/settings/{key}"), message, fix);
            }
        }
        Ok(())
    }

    fn check_steps(&mut self, plan: &Plan) -> Result<()> {
        let (context, route) = (self.context, self.context.route);
        let settings =
            [context.resolve_layers(Some(&plan.settings))?, context.resolve_layers(None)?];
        let mut named = Vec::new();
        for (position, step) in plan.steps.iter().enumerate() {
            let pointer = format!("/steps/{position}");
            let phases: Vec<PhaseId> = step.iter().filter_map(|id| route.find_phase(id)).collect();
            for &index in &phases {
                let (phase, id) = (&route.phases[index], &route.phases[index].id);
                if named.contains(&index) || plan.skip.contains_key(id) {
                    self.refuse(&pointer, format!("the plan names `{id}` twice"), "name it once");
                }
                named.push(index);
                let is_off =
                    |values| eval_when(context, index, Some(values)).is_ok_and(|holds| !holds);
                if is_constant(context, &phase.when)
                    && settings.iter().all(|item| is_off(&item.values))
                {
                    let conditions: Vec<_> =
                        phase.when.iter().map(|when| when.text.trim()).collect();
                    let fix =
                        format!("leave it out, or make this hold: `{}`", conditions.join(" && "));
                    self.refuse(
                        &pointer,
                        format!("`{id}` does not apply under these settings"),
                        fix,
                    );
                }
                let others = phases.iter().filter(|&&other| other != index);
                if let Some(other) = others
                    .map(|&item| &route.phases[item])
                    .find(|item| self.conflicts_with(phase, item))
                {
                    let message =
                        format!("`{id}` is not read-only, so it cannot run beside `{}`", other.id);
                    self.refuse(&pointer, message, "give it a step of its own");
                }
            }
        }
        if let Some((early, late)) = route.find_misordered_steps(&plan.steps) {
            let message = format!("`{early}` must follow `{late}`");
            self.refuse("/steps", message, format!("put `{late}` in an earlier step"));
        }
        Ok(())
    }

    /// Whether `phase` writes to the project, or to a file that `other` uses.
    fn conflicts_with(&self, phase: &Phase, other: &Phase) -> bool {
        let route = self.context.route;
        let is_shared = |&written: &ArtifactId| {
            other.artifacts().any(|used| route.may_share_files(written, used))
        };
        phase.in_place
            || phase.seal
            || route.writes_formal_file(phase)
            || phase.writes.iter().any(is_shared)
    }
}
