//! Every script and template of a route, with the names that it may use.

use crate::rules::model::{LayerSource, Phase, Route, Subjects};
use crate::rules::{ArtifactId, CommandRule};
use crate::script::{Script, Template, Type};

#[derive(Clone, Copy)]
pub enum Rule<'a> {
    Script(&'a Script),
    Template(&'a Template),
}

impl Route {
    /// Calls `visit` with each rule and its scope.
    pub(crate) fn visit_rules<'a>(&'a self, visit: &mut impl FnMut(Rule<'a>, &[&'a str])) {
        let mut visit_script = |script, more: &[&'a str]| {
            visit(Rule::Script(script), &self.build_scope(self.artifacts.indices(), more));
        };
        self.depends_on.iter().for_each(|script| visit_script(script, &[]));
        for report in &self.reports {
            visit_script(&report.run, &["conflicts", "history", "children", "personal_tasks"]);
        }
        for artifact in &self.artifacts {
            let scripts = artifact.when.iter().chain(&artifact.list);
            scripts.for_each(|script| visit_script(script, &["conflicts"]));
        }
        for layer in &self.layers {
            if let LayerSource::Script(script) = &layer.source {
                visit_script(script, &[]);
            }
        }
        for projection in &self.projections {
            visit_script(&projection.run, &["conflicts", "history"]);
        }
        if let Subjects::Listed(script) = &self.subjects {
            visit(Rule::Script(script), &self.build_listing_scope());
        }
        for script in self.planning.budget.iter().chain(&self.planning.cost) {
            visit(Rule::Script(script), &self.build_scope(std::iter::empty(), &["tasks"]));
        }
        if let Some(name) = self.start.as_ref().and_then(|start| start.name.as_ref()) {
            visit(Rule::Template(name), &["name", "date", "time"]);
        }
        let variables =
            Vec::from_iter(self.variables.iter().map(String::as_str).chain(["subject"]));
        for template in self.artifacts.iter().flat_map(|artifact| &artifact.template) {
            visit(Rule::Template(template), &variables);
        }
        self.phases.iter().for_each(|phase| self.visit_phase_rules(phase, visit));
    }

    fn visit_phase_rules<'a>(
        &'a self,
        phase: &'a Phase,
        visit: &mut impl FnMut(Rule<'a>, &[&'a str]),
    ) {
        let scope = self.build_scope(phase.artifacts(), &["conflicts"]);
        phase.scripts().for_each(|script| visit(Rule::Script(script), &scope));
        for template in phase.session.iter().chain(phase.job.templates()) {
            visit(Rule::Template(template), &scope);
        }
        if let Some(prompt) = &phase.prompt {
            let shown = phase.artifacts().filter(|index| !phase.hidden.contains(index));
            visit(Rule::Template(prompt), &self.build_scope(shown, &["conflicts"]));
        }
        for gate in &phase.gates {
            let mut scope = self.build_gate_scope(phase, "before");
            if let Some(CommandRule { argv, .. }) = gate.get_command() {
                scope.push("result");
                let command_scope = self.build_gate_scope(phase, "report_path");
                let words = argv.get_templates().iter().map(Rule::Template);
                words
                    .chain(argv.get_script().map(Rule::Script))
                    .for_each(|rule| visit(rule, &command_scope));
            }
            visit(Rule::Script(&gate.check), &scope);
            for template in gate.message.iter().chain(&gate.fix) {
                visit(Rule::Template(template), &scope);
            }
        }
    }

    pub(crate) fn build_scope<'a>(
        &'a self,
        artifacts: impl Iterator<Item = ArtifactId>,
        more: &[&'a str],
    ) -> Vec<&'a str> {
        let artifacts = artifacts.map(|index| self.artifacts[index].name.as_str());
        let variables = self.variables.iter().map(String::as_str);
        let always = ["settings", "subject", "previous", "phases", "listing"];
        artifacts.chain(variables).chain(always).chain(more.iter().copied()).collect()
    }

    /// A gate also sees the changes of its own phase.
    pub(super) fn build_gate_scope<'a>(
        &'a self,
        phase: &Phase,
        extra_name: &'a str,
    ) -> Vec<&'a str> {
        let changes =
            self.find_phase(&phase.id).into_iter().flat_map(|id| self.list_change_sets(id));
        self.build_scope(phase.artifacts().chain(changes), &["conflicts", extra_name])
    }

    /// `subjects` sees nothing that depends on the variables which it gives.
    fn build_listing_scope(&self) -> Vec<&str> {
        let inherited = self.get_inherited_variables();
        let is_own =
            |name: &&str| self.variables[inherited.len()..].iter().any(|known| known == name);
        let general = self.artifacts.iter().filter(|artifact| {
            let mut part_variables = artifact.part.iter().flat_map(|part| part.list_variables());
            !artifact.refers_to_previous
                && artifact.changes.is_none()
                && !artifact.pattern().variables().iter().any(is_own)
                && !(self.parent.is_some() && part_variables.any(|name| is_own(&name)))
        });
        let names = general.map(|artifact| &artifact.name).chain(inherited).map(String::as_str);
        names.chain(["settings"]).collect()
    }

    /// Returns the type of `name` in the scope of a script.
    pub(crate) fn get_variable_type(&self, name: &str) -> Type {
        match self.find_artifact(name) {
            Some(index) if self.artifacts[index].is_collection => Type::list_of(Type::Text),
            Some(_) => Type::Text,
            None if name == "subject" || self.variables.iter().any(|known| known == name) => {
                Type::String
            }
            None => Type::Unknown,
        }
    }
}
