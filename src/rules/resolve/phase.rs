//! Resolving a route's phases and their gates.

use oxc_index::IndexVec;

use super::Resolver;
use super::gate::to_timeout;
use crate::ledger::Quorum;
use crate::rules::syntax::raw::{self, SpannedString};
use crate::rules::{ArtifactId, Choice, Decision, Evidence, Job, Phase, PhaseId, Spanned};

/// Whether `id` is valid in a task id, a file name and a command line.
pub(crate) fn is_id(id: &str) -> bool {
    id.starts_with(char::is_alphanumeric)
        && id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

impl Resolver<'_> {
    pub(crate) fn resolve_phases(
        &mut self,
        route: &raw::Route,
        artifacts: &[&str],
    ) -> IndexVec<PhaseId, Phase> {
        let ids: Vec<&str> = route.phase.iter().map(|phase| phase.id()).collect();
        let resolve = |(index, raw): (usize, &Spanned<raw::Phase>)| {
            match &raw.id {
                None => self.report(&raw.span, "the key `id` is missing", "add `id = …`"),
                Some(id) if !is_id(id) => {
                    self.report(
                        &id.span,
                        format!("`{}` cannot be an id", id.value),
                        "use letters, digits, `-`, `_` and `.`",
                    );
                }
                Some(id) if ids[..index].contains(&id.as_str()) => {
                    self.report(
                        &id.span,
                        format!("two phases have the id `{}`", id.value),
                        "rename one",
                    );
                }
                Some(_) => {}
            }
            self.resolve_phase(raw, index, &ids, artifacts, route.evidence)
        };
        route.phase.iter().enumerate().map(resolve).collect()
    }

    fn resolve_earlier_phases(
        &mut self,
        key: &str,
        names: &[SpannedString],
        index: usize,
        ids: &[&str],
    ) -> Vec<PhaseId> {
        let mut found = Vec::new();
        for name in names {
            match self.resolve_name::<PhaseId>("phase", name, ids) {
                Some(other) if other >= index => self.report(
                    &name.span,
                    format!("`{key}` points forward to `{}`, which can make a cycle", name.value),
                    "name an earlier phase, or reorder the phases",
                ),
                other => found.extend(other),
            }
        }
        found
    }

    fn resolve_other_phases(
        &mut self,
        names: &[SpannedString],
        index: usize,
        ids: &[&str],
    ) -> Vec<PhaseId> {
        for name in names.iter().filter(|name| name.value == ids[index]) {
            self.report(
                &name.span,
                "a phase cannot be independent of itself",
                "name another phase",
            );
        }
        self.resolve_names("phase", names, ids)
    }

    fn resolve_phase(
        &mut self,
        raw: &Spanned<raw::Phase>,
        index: usize,
        ids: &[&str],
        artifacts: &[&str],
        evidence: Evidence,
    ) -> Phase {
        let writes: Vec<ArtifactId> = self.resolve_names("artifact", &raw.writes, artifacts);
        let mut hidden: Vec<ArtifactId> = self.resolve_names("artifact", &raw.hidden, artifacts);
        let mut reads: Vec<ArtifactId> = self.resolve_names("artifact", &raw.reads, artifacts);
        reads.extend(hidden.iter().filter(|index| !reads.contains(index)).collect::<Vec<_>>());
        let mut context = self.resolve_names("artifact", &raw.context, artifacts);
        for index in self.resolve_names("artifact", &raw.hidden_context, artifacts) {
            // As with an overlay's `add_hidden`, what the worker is also given stays visible.
            if [&reads, &context].iter().all(|shown| !shown.contains(&index)) {
                hidden.push(index);
                context.push(index);
            }
        }
        context.retain(|index| !reads.contains(index));
        let updates = writes
            .iter()
            .copied()
            .filter(|index| reads.contains(index) || context.contains(index))
            .collect();
        reads.retain(|index| !writes.contains(index));
        context.retain(|index| !writes.contains(index));

        let job = self.resolve_job(raw, index, ids);
        let evidence = match (&raw.evidence, &job) {
            (Some(own), Job::Decision(_) | Job::Command { .. }) if own.value == Evidence::Files => {
                self.report(
                    &own.span,
                    "a decision or a command cannot have `evidence = \"files\"`",
                    "remove `evidence`",
                );
                Evidence::Receipt
            }
            (Some(own), _) => own.value,
            (None, Job::Work) => evidence,
            (None, _) => Evidence::Receipt,
        };
        if let (Some(reason), None) = (&raw.skip_reason, &raw.skip) {
            self.report(
                &reason.span,
                "`skip_reason` has no effect on a mandatory phase",
                "add `skip`",
            );
        }
        let reply = raw.reply.as_ref().and_then(|name| {
            let outputs: Vec<&str> = writes.iter().map(|&index| artifacts[index.index()]).collect();
            Some(writes[self.resolve_name::<usize>("output", name, &outputs)?])
        });
        for (key, names) in [("seal_except", &raw.seal_except), ("seal_against", &raw.seal_against)]
        {
            if let Some(name) = names.first().filter(|_| !raw.seal) {
                self.report(&name.span, format!("`{key}` needs a seal"), "add `seal = true`");
            }
        }
        let mut gates = Vec::from_iter(self.resolve_own_gate(raw, index, ids));
        for gate in &raw.gate {
            gates.extend(self.resolve_gate(gate, index, ids));
        }
        Phase {
            id: ids[index].into(),
            former_ids: self.resolve_former_ids(&raw.renamed_from, ids),
            span: raw.id.as_ref().map_or(&raw.span, |id| &id.span).clone(),
            title: raw.title.clone(),
            role: raw.role.clone(),
            after: match &raw.after {
                Some(names) => self.resolve_earlier_phases("after", names, index, ids),
                None => index.checked_sub(1).map(PhaseId::new).into_iter().collect(),
            },
            ancestors: Vec::new(),
            prompt: raw.prompt.as_ref().map(|text| self.resolve_template(text)),
            reads,
            context,
            hidden,
            follows: self.resolve_earlier_phases("follows", &raw.follows, index, ids),
            writes,
            updates,
            includes: self.resolve_includes(raw, &job, index, ids),
            includes_when: raw.includes_when.as_ref().map(|text| self.resolve_script(text)),
            included_outputs: Vec::new(),
            when: raw
                .group_when
                .iter()
                .chain(&raw.when)
                .map(|text| self.resolve_script(text))
                .collect(),
            skip: raw.skip.as_ref().map(|text| self.resolve_script(text)),
            skip_reason: raw.skip_reason.as_ref().map(|text| self.resolve_script(text)),
            independent_of: self.resolve_other_phases(&raw.independent_of, index, ids),
            allow_unknown_worker: raw.allow_unknown_worker,
            who: raw.who,
            tools: raw.tools.clone(),
            session: raw.session.as_ref().map(|text| self.resolve_template(text)),
            reply,
            in_place: raw.in_place,
            seal: raw.seal,
            seal_except: self.resolve_names("artifact", &raw.seal_except, artifacts),
            seal_against: self.resolve_names("artifact", &raw.seal_against, artifacts),
            reopen_on_amend: raw.reopen_on_amend,
            locked: raw.locked,
            evidence,
            job,
            gates,
        }
    }

    fn resolve_includes(
        &mut self,
        raw: &raw::Phase,
        job: &Job,
        index: usize,
        ids: &[&str],
    ) -> Vec<PhaseId> {
        let mut included = Vec::new();
        for name in &raw.includes {
            match self.resolve_name::<PhaseId>("phase", name, ids) {
                Some(_) if !matches!(job, Job::Work) || raw.in_place => {
                    self.report(&name.span, "only work in a workspace has `includes`", "remove it")
                }
                Some(other) if other <= index => self.report(
                    &name.span,
                    format!("`includes` points back to `{}`", name.value),
                    "name a later phase",
                ),
                other => included.extend(other),
            }
        }
        included
    }

    fn resolve_job(&mut self, raw: &Spanned<raw::Phase>, index: usize, ids: &[&str]) -> Job {
        let kinds = [
            raw.ask.is_some(),
            raw.run.is_some(),
            raw.command.is_some(),
            raw.command_from.is_some(),
        ];
        if kinds.into_iter().filter(|is_set| *is_set).count() > 1 {
            self.report(
                &raw.span,
                "a phase has at most one of `ask`, `run` and `command`",
                "split it into two phases",
            );
        }
        let has_options = !raw.options.is_empty() || raw.options_from.is_some();
        if raw.ask.is_some() != has_options {
            self.report(
                &raw.span,
                "a decision needs both `ask` and `options`",
                "add the one that is missing",
            );
        }

        let quorum = self.resolve_quorum(raw);
        if let Some(ask) = &raw.ask {
            if let Some(output) = raw.writes.first() {
                self.report(
                    &output.span,
                    "a decision writes no file",
                    "write it in an action that follows",
                );
            }
            let mut options: Vec<Choice> = Vec::new();
            for option in &raw.options {
                if options.iter().any(|earlier| earlier.id == option.id.value) {
                    self.report(
                        &option.id.span,
                        format!("two options have the id `{}`", option.id.value),
                        "rename one",
                    );
                }
                let back_to =
                    option.back_to.as_ref().and_then(|to| self.resolve_back_to(to, index, ids));
                options.push(Choice {
                    id: option.id.value.clone(),
                    label: option.label.clone(),
                    back_to,
                    recommended: option.recommended,
                    note: option.note,
                });
            }
            Job::Decision(Box::new(Decision {
                ask: self.resolve_template(ask),
                options,
                options_from: raw.options_from.as_ref().map(|text| self.resolve_script(text)),
                risk: raw.risk.as_ref().map(|text| {
                    if !text.contains('{') {
                        self.resolve_name::<usize>("risk", text, &["low", "medium", "high"]);
                    }
                    self.resolve_template(text)
                }),
                needs_note: raw.note,
                quorum,
            }))
        } else if let Some(script) = &raw.run {
            Job::Action(self.resolve_script(script).into())
        } else if let Some(argv) = self.resolve_argv(&raw.command, &raw.command_from) {
            Job::Command { argv, timeout: to_timeout(raw.timeout) }
        } else {
            Job::Work
        }
    }

    fn resolve_quorum(&mut self, raw: &raw::Phase) -> Option<Quorum> {
        let Some(names) = &raw.approvers else {
            let quorum = raw.quorum.as_ref()?;
            self.report(&quorum.span, "`quorum` needs `approvers`", "add `approvers = [NAMES]`");
            return None;
        };
        if raw.ask.is_none() {
            self.report(&names.span, "only a decision has `approvers`", "add `ask` and `options`");
        }
        let mut approvers: Vec<String> = Vec::new();
        for name in names.iter() {
            if name.trim().is_empty()
                || approvers.iter().any(|known| known.to_lowercase() == name.to_lowercase())
            {
                self.report(
                    &name.span,
                    format!("the approver `{}` is empty or listed twice", name.value),
                    "remove it",
                );
            }
            approvers.push(name.trim().into());
        }
        let count = raw.quorum.as_ref().map_or(1, |quorum| quorum.value);
        if !(1..=approvers.len()).contains(&count) {
            let message = format!(
                "`quorum` is {count}; expected 1 to the number of `approvers`, which is {}",
                approvers.len()
            );
            self.report(
                raw.quorum.as_ref().map_or(&names.span, |quorum| &quorum.span),
                message,
                "change `quorum`, or add approvers",
            );
        }
        Some(Quorum { count, approvers })
    }

    /// Another route's phase is checked once all routes are known.
    pub(super) fn resolve_back_to(
        &mut self,
        target: &SpannedString,
        index: usize,
        ids: &[&str],
    ) -> Option<String> {
        let known = target.contains('/')
            || !self
                .resolve_earlier_phases("back_to", std::slice::from_ref(target), index, ids)
                .is_empty();
        known.then(|| target.value.clone())
    }
}
