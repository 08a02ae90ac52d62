//! Applies one overlay to one route.

use serde_json::Value;

use super::insert::Side;
use super::{AppliedOverlay, SettingChange, targets};
use crate::diagnostic::{Finding, Fix, suggest_rename};
use crate::rules::settings;
use crate::rules::syntax::raw::{self, SpannedString, Table};
use crate::script::RuleLibrary;

pub(super) struct OverlayApplier<'a> {
    pub route: &'a mut raw::Route,
    pub library: &'a RuleLibrary,
    pub diagnostics: &'a mut Vec<Finding>,
    pub applied: AppliedOverlay,
}

impl OverlayApplier<'_> {
    /// False if a group could not be read, so that the route is not known in full.
    pub(super) fn apply(&mut self, overlay: raw::Overlay) -> bool {
        let initial_lock_count = self.route.count_locks();
        let first_lock_index = self.route.list_locks().count();
        self.add_artifacts(overlay.artifacts);
        self.route.report.extend(overlay.report);
        self.change_settings(overlay.settings);
        self.declare_settings(overlay.new_settings);
        for (phase, codes) in self.resolve_phase_keys(overlay.remove_gate) {
            codes.iter().for_each(|code| self.replace_gate(phase, code, None));
        }
        for (phase, gates) in self.resolve_phase_keys(overlay.replace_gate) {
            gates.iter().for_each(|gate| self.replace_gate(phase, &gate.code, Some(gate)));
        }
        let mut readable = true;
        for (side, insertions) in
            [(Side::Before, overlay.insert_before), (Side::After, overlay.insert_after)]
        {
            for (anchor, entries) in insertions {
                readable &= self.insert_phases(side, &anchor, entries);
            }
        }
        let mut new_phases = targets::match_phases(self.route, targets::WILDCARD);
        new_phases.retain(|&phase| {
            self.applied.phases.iter().any(|id| id == self.route.phase[phase].id())
        });
        self.add_gates(&new_phases, &self.route.wildcard_gates.clone());
        for (key, gates) in overlay.add_gate {
            self.add_gates(&targets::match_phases(self.route, &key), &gates);
            if *key == *targets::WILDCARD {
                self.route.wildcard_gates.extend(gates);
            }
        }
        self.edit_worker_inputs(overlay.add_reads, |phase, names| phase.reads.extend(names));
        self.edit_worker_inputs(overlay.add_context, |phase, names| phase.context.extend(names));
        self.edit_worker_inputs(overlay.set_prompt, |phase, prompt| phase.prompt = Some(prompt));
        for (phase, names) in self.resolve_phase_keys(overlay.add_hidden) {
            // What the worker already gets is not taken away.
            let phase = &mut self.route.phase[phase].value;
            let shown = [&phase.reads, &phase.context, &phase.writes];
            let is_new = |name: &SpannedString| shown.iter().all(|names| !names.contains(name));
            phase.hidden.extend(names.into_iter().filter(is_new));
        }
        self.set_templates(overlay.set_template);
        self.route.added_locks.extend(overlay.locks);
        self.applied.lock_indexes = first_lock_index..self.route.list_locks().count();
        self.applied.adds_locks = self.route.count_locks() > initial_lock_count;
        readable
    }

    pub(super) fn report(&mut self, name: &SpannedString, message: String, fix: impl Into<Fix>) {
        self.diagnostics.push(name.span.create_diagnostic(message, fix));
    }

    pub(super) fn find_phase(&mut self, id: &SpannedString) -> Option<usize> {
        let ids = || self.route.phase.iter().map(|phase| phase.id());
        let index = targets::find_phase(self.route, id);
        if index.is_none() {
            let fix = suggest_rename(id, ids());
            self.report(id, format!("there is no phase `{}`", id.value), fix);
        }
        index
    }

    pub(super) fn find_artifact(&mut self, name: &SpannedString) -> Option<usize> {
        let index = self.route.artifacts.get_index_of(name);
        if index.is_none() {
            let fix = suggest_rename(name, self.route.artifacts.keys().map(|known| known.as_str()));
            self.report(name, format!("there is no artifact `{}`", name.value), fix);
        }
        index
    }

    pub(super) fn resolve_phase_keys<T>(&mut self, table: Table<T>) -> Vec<(usize, T)> {
        table.into_iter().filter_map(|(id, value)| Some((self.find_phase(&id)?, value))).collect()
    }

    /// Changes what the phases' workers are given.
    fn edit_worker_inputs<T>(&mut self, table: Table<T>, change: fn(&mut raw::Phase, T)) {
        for (id, value) in table {
            let Some(index) = self.find_phase(&id) else { continue };
            let phase = &mut self.route.phase[index];
            if phase.locked {
                let message = format!("`{}` is locked by {}", id.value, phase.span);
                let fix =
                    "leave its prompt and inputs; `[add_hidden]` gives a file to its gates alone";
                self.report(&id, message, fix);
            } else {
                change(&mut phase.value, value);
            }
        }
    }

    fn set_templates(&mut self, templates: Table<SpannedString>) {
        for (name, template) in templates {
            if let Some(index) = self.find_artifact(&name) {
                self.route.artifacts[index].template = Some(template);
            }
        }
    }

    fn add_artifacts(&mut self, artifacts: Table<raw::Artifact>) {
        for (name, artifact) in artifacts {
            if self.route.artifacts.contains_key(&name) {
                let message = format!("the route already has the artifact `{}`", name.value);
                self.report(
                    &name,
                    message,
                    "choose another name, or change its path under `[move_artifact]`",
                );
            } else {
                self.route.artifacts.insert(name, artifact);
            }
        }
    }

    fn change_settings(&mut self, changes: Table<Value>) {
        for (key, to) in changes {
            let declared = raw::to_values(&self.route.settings);
            match settings::validate_setting(&declared, &key, &to) {
                Some((message, fix)) if declared.contains_key(&key.value) => {
                    self.report(&key, message, fix)
                }
                Some((message, fix)) => {
                    self.report(&key, message, fix.with_suffix(" (`[new_settings]` declares one)"))
                }
                None => self.set_setting(key, to),
            }
        }
    }

    fn declare_settings(&mut self, declarations: Table<Value>) {
        for (key, value) in declarations {
            if self.route.settings.contains_key(&key) {
                let message = format!("the route already has the setting `{}`", key.value);
                self.report(&key, message, "change it under `[settings]`, or choose another name");
            } else {
                self.set_setting(key, value);
            }
        }
    }

    fn set_setting(&mut self, key: SpannedString, to: Value) {
        let from = self.route.settings.insert(key.clone(), to.clone());
        self.applied.settings.push(SettingChange { key, from, to });
    }

    fn add_gates(&mut self, phases: &[usize], gates: &[raw::Gate]) {
        for &phase in phases {
            for gate in gates {
                self.add_gate(phase, targets::bind_outputs(gate.clone(), self.route, phase));
            }
        }
    }

    fn add_gate(&mut self, phase: usize, gate: raw::Gate) {
        let phase = &mut self.route.phase[phase].value;
        if phase.gate.iter().all(|known| known.code != gate.code) {
            return phase.gate.push(gate);
        }
        let message = format!("`{}` already has the gate `{}`", phase.id(), gate.code.value);
        let fix = format!("choose another code, or use `[[replace_gate.{}]]`", phase.id());
        self.report(&gate.code, message, fix);
    }

    /// Returns the index of the phase's gate with `code`. If the change `is_weakening`, it must have no lock.
    pub(super) fn find_gate(
        &mut self,
        phase: usize,
        code: &SpannedString,
        is_weakening: bool,
    ) -> Option<usize> {
        let phase = &self.route.phase[phase].value;
        let mut gates = phase.gate.iter().filter(|gate| gate.code == *code);
        let locked = gates.find(|gate| is_weakening && (gate.locked || phase.locked));
        let (message, fix) = match (phase.gate.iter().position(|gate| gate.code == *code), locked) {
            (Some(index), None) => return Some(index),
            (_, Some(locked)) => (
                format!("the gate `{}` is locked by {}", code.value, locked.code.span),
                format!("leave it; `[[add_gate.{}]]` can add a stricter one", phase.id()).into(),
            ),
            (None, None) => (
                format!("`{}` has no gate `{}`", phase.id(), code.value),
                suggest_rename(code, phase.gate.iter().map(|gate| gate.code.as_str())),
            ),
        };
        self.report(code, message, fix);
        None
    }

    /// Replaces the gate with `code` by `replacement`, or removes it if that is `None`.
    fn replace_gate(
        &mut self,
        phase: usize,
        code: &SpannedString,
        replacement: Option<&raw::Gate>,
    ) {
        let Some(index) = self.find_gate(phase, code, true) else { return };
        let phase = &mut self.route.phase[phase].value;
        let removed = phase.gate.extract_if(.., |gate| gate.code == *code);
        self.applied.removed_checks.extend(removed.filter_map(|gate| gate.check.or(gate.script)));
        phase.gate.splice(index..index, replacement.cloned());
    }
}
