//! Proxy entries that could never answer anything.

use crate::diagnostic::{Finding, suggest_rename};
use crate::rules::config::Proxy;
use crate::rules::{Job, RuleSet, Who};

pub(crate) fn lint_proxies(rules: &RuleSet) -> Vec<Finding> {
    let is_known =
        rules.directory.is_own() && rules.routes.iter().all(|item| !item.phases.is_empty());
    rules.proxies.iter().filter(|_| is_known).filter_map(|item| check_proxy(rules, item)).collect()
}

fn check_proxy(rules: &RuleSet, proxy: &Proxy) -> Option<Finding> {
    let Proxy { task, option, .. } = proxy;
    let named = rules.routes.iter().find_map(|route| {
        let phase = &route.phases[route.find_phase(proxy.get_phase_id(&route.id)?)?];
        if let Job::Decision(decision) = &phase.job { Some((phase, decision)) } else { None }
    });
    let Some((phase, decision)) = named else {
        let decisions: Vec<String> = rules
            .routes
            .iter()
            .flat_map(|route| route.phases.iter().map(move |phase| (route, phase)))
            .filter(|(_, phase)| matches!(phase.job, Job::Decision(_)))
            .map(|(route, phase)| format!("{}/{}", route.id, phase.id))
            .collect();
        let fix = suggest_rename(task, decisions.iter().map(String::as_str));
        return Some(
            task.span.create_diagnostic(format!("there is no decision `{}`", task.value), fix),
        );
    };
    let ids = || decision.options.iter().map(|choice| choice.id.as_str());
    if decision.options_from.is_none() && proxy.select_option(&decision.options).is_none() {
        let message = format!("`{}` does not recommend exactly one option", phase.id);
        return Some(task.span.create_diagnostic(
            message,
            "give one option `recommended = true`, or name an `option` here",
        ));
    }
    if let Some(option) = option
        && decision.options_from.is_none()
        && ids().all(|id| id != option.value)
    {
        let message = format!("`{}` has no option `{}`", phase.id, option.value);
        return Some(option.span.create_diagnostic(message, suggest_rename(option, ids())));
    }
    let may_be_low =
        decision.risk.as_ref().is_some_and(|risk| risk.text == "low" || risk.text.contains('{'));
    (!may_be_low || phase.who == Who::Person).then(|| {
        let message = format!("a proxy never answers `{}`, which needs a person", phase.id);
        let fix = "remove the entry, or give the decision `risk = \"low\"` and no `who`";
        task.span.create_diagnostic(message, fix).into_warning()
    })
}
