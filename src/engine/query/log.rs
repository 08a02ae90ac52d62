//! The ledgers as a history that people can read.

use schemars::JsonSchema;
use serde::Serialize;

use crate::derive::{Deriver, Subject, report_damage};
use crate::diagnostic::{Error, Finding, Result, code};
use crate::ledger::{Amendment, Event, EventBody, Via};
use crate::rules::{RuleSet, Selector};
use crate::state::report_empty_selection;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Log {
    /// Oldest first.
    pub events: Vec<LogEntry>,
    /// How many earlier events there are.
    pub left_out: usize,
    /// The ledgers that are damaged.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LogEntry {
    pub at: String,
    pub by: String,
    /// The task, or the subject.
    pub id: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// What was done, in words.
    pub summary: String,
    pub reason: Option<String>,
    /// Each file that it wrote, and what that replaced.
    pub writes: Vec<String>,
    pub hash: String,
    /// The event as the ledger holds it.
    pub event: serde_json::Value,
}

pub(crate) fn read_log(deriver: &Deriver, only: Option<&str>, limit: usize) -> Result<Log> {
    let selector = only.map(Selector::parse);
    let subjects = list_selected_subjects(deriver, selector.as_ref())?;
    let read_events = |subject: &Subject| {
        let context = deriver.create_context(subject);
        let ledger = context.ledger();
        let is_selected = |event: &&Event| {
            selector.as_ref().is_none_or(|selector| {
                let matches =
                    |phase: Option<_>| selector.matches(context.route, &subject.name, phase);
                event.list_phases().any(|id| matches(context.route.find_phase(id))) || matches(None)
            })
        };
        // A renamed subject's history is listed once, under its new name.
        let events = if subjects.len() == 1 { &ledger.events } else { ledger.get_owned_events() };
        (
            events.iter().filter(is_selected).cloned().collect::<Vec<_>>(),
            ledger.damage.as_ref().map(|damage| report_damage(&context, damage)),
        )
    };
    let (mut events, mut findings, mut omitted) = (Vec::<Event>::new(), Vec::new(), 0);
    // In batches, so that memory grows with `limit` and not with the project.
    for batch in subjects.chunks(limit.max(1024)) {
        for (subject_events, damage) in crate::parallel::map(batch, 64, read_events) {
            events.extend(subject_events);
            findings.extend(damage);
        }
        if subjects.len() > 1 {
            events.sort_by(|a, b| a.at.cmp(&b.at));
        }
        omitted += events.drain(..events.len().saturating_sub(limit)).count();
    }
    Ok(Log {
        events: crate::parallel::map(&events, 256, LogEntry::new),
        left_out: omitted,
        findings,
    })
}

/// Like [`list_recorded_subjects`], for a selector.
fn list_selected_subjects(deriver: &Deriver, selector: Option<&Selector>) -> Result<Vec<Subject>> {
    let Some(selector) = selector else { return list_recorded_subjects(deriver, None) };
    // One subject is found without listing the others.
    let exact = deriver
        .resolve_task(&selector.text)
        .map(|task| task.subject)
        .or_else(|_| deriver.rules.parse_subject(&selector.text));
    if let Some(subject) = exact.ok().filter(|subject| deriver.has_subject(subject)) {
        return Ok(vec![subject]);
    }
    let routes = || {
        deriver.rules.routes.iter_enumerated().filter(|(_, route)| selector.matches_route(route))
    };
    let mut subjects = list_recorded_subjects(deriver, None)?;
    subjects.retain(|subject| {
        selector.matches_any_phase(&deriver.rules.routes[subject.route], &subject.name)
    });
    let is_valid = !subjects.is_empty()
        || routes().any(|(route, rules)| {
            selector.is_route_only()
                || deriver
                    .list_subjects(route)
                    .names
                    .iter()
                    .any(|name| selector.matches_any_phase(rules, name))
        });
    if is_valid { Ok(subjects) } else { Err(report_empty_selection(deriver, selector)) }
}

/// Returns the subjects that may have a ledger, including missing ones: all, a route's, or one.
pub(crate) fn list_recorded_subjects(
    deriver: &Deriver,
    only: Option<&Subject>,
) -> Result<Vec<Subject>> {
    if let Some(subject) = only.filter(|only| !only.name.is_empty()) {
        parse_valid_subject(
            deriver.rules,
            &deriver.rules.routes[subject.route].format_subject_id(&subject.name),
        )?;
        if !deriver.view.exists(&deriver.create_context(subject).ledger_path()) {
            deriver.require_subject(subject)?;
        }
        return Ok(vec![subject.clone()]);
    }
    let mut subjects = Vec::new();
    for (route, rules) in deriver.rules.routes.iter_enumerated() {
        if only.is_none_or(|only| only.route == route) {
            let mut names = deriver.list_ledger_names(route, &*deriver.view).map_err(|error| {
                Error::refused(code::LEDGER_DAMAGED, error.to_string(), "make it readable")
            })?;
            names.sort_by(|a, b| crate::vfs::compare_naturally(a, b));
            names.extend(rules.variables.is_empty().then(String::new));
            subjects.extend(names.into_iter().map(|name| Subject { route, name }));
        }
    }
    Ok(subjects)
}

/// Parses a subject that need not exist. A name that no subject could have must not become a ledger path.
pub(crate) fn parse_valid_subject(rules: &RuleSet, name: &str) -> Result<Subject> {
    let subject = rules.parse_subject(name)?;
    match rules.routes[subject.route].parse_subject_name(&subject.name) {
        Some(_) => Ok(subject),
        None => Err(Error::usage(format!("`{name}` is not a subject"), "write `ROUTE/SUBJECT`")),
    }
}

impl LogEntry {
    pub(crate) fn new(event: &Event) -> Self {
        let write = |write: &crate::ledger::FileWrite| match (write.before, write.after) {
            (None, Some(after)) => format!("created {} ({})", write.path, after.to_short_hex()),
            (Some(before), Some(after)) => {
                format!(
                    "wrote {} ({}, replacing {})",
                    write.path,
                    after.to_short_hex(),
                    before.to_short_hex()
                )
            }
            (before, None) => format!(
                "removed {} ({})",
                write.path,
                before.map(|digest| digest.to_short_hex()).unwrap_or_default()
            ),
        };
        Self {
            at: event.at.clone(),
            by: event.by.clone(),
            id: [&event.subject, &event.phase]
                .into_iter()
                .filter(|part| !part.is_empty())
                .cloned()
                .collect::<Vec<_>>()
                .join("/"),
            kind: event.kind(),
            summary: summarize_event(&event.body),
            reason: event.reason().map(String::from),
            writes: event.writes().iter().map(write).collect(),
            hash: event.hash.to_string(),
            event: serde_json::json!(event),
        }
    }
}

fn summarize_event(body: &EventBody) -> String {
    match body {
        EventBody::Receipt(receipt) => {
            let done = match (&receipt.option, receipt.via) {
                (Some(option), _) => format!("chose `{option}`"),
                (None, Via::Adoption) => "adopted".into(),
                (None, Via::Engine) => "ran".into(),
                (None, _) => "completed".into(),
            };
            let failures = receipt.failed.iter().filter(|failure| failure.code != code::SENT_BACK);
            let failures = failures.map(|f| {
                format!(
                    "; `{}` rejected `{}`{}",
                    f.code,
                    f.task,
                    if f.exhausted { ", and is out of rounds" } else { "" }
                )
            });
            [done].into_iter().chain(failures).collect()
        }
        EventBody::Skip { .. } => "skipped".into(),
        EventBody::Reopen { .. } => "reopened".into(),
        EventBody::SendBack(send_back) => format!(
            "sent back by `{}`: {}",
            send_back.from,
            send_back.findings.first().map_or(&send_back.code, |finding| &finding.message)
        ),
        EventBody::Withdraw { from, .. } => format!("no longer sent back by `{from}`"),
        EventBody::Retry { .. } => "chose `retry`".into(),
        EventBody::Waive { code, .. } => format!("waived `{code}`"),
        EventBody::Accept { .. } => "adopted formal files".into(),
        EventBody::Plan { plan, .. } => {
            let settings =
                plan.settings.iter().map(|(key, value)| format!("; sets `{key}` to {value}"));
            let rounds = plan
                .rounds
                .iter()
                .map(|(phase, count)| format!("; gives `{phase}` {count} rounds"));
            let skips = plan.skip.keys().map(|phase| format!("; skips `{phase}`"));
            ["recorded a plan".into()]
                .into_iter()
                .chain(settings)
                .chain(rounds)
                .chain(skips)
                .collect()
        }
        EventBody::Check { commands, .. } => {
            let describe = |run: &crate::ledger::CommandRun| match run
                .findings
                .iter()
                .find(|finding| finding.is_error())
            {
                Some(error) => {
                    format!("{}: {}", run.code, error.message.lines().next().unwrap_or_default())
                }
                None => format!("{} passed", run.code),
            };
            format!("checked; {}", Vec::from_iter(commands.iter().map(describe)).join("; "))
        }
        EventBody::Refusal { findings } => format!(
            "refused: `{}`",
            Vec::from_iter(findings.iter().map(|finding| finding.code.as_str())).join("`, `")
        ),
        EventBody::Amend(Amendment { minor, edits, reopened, .. }) => {
            let paths = Vec::from_iter(edits.iter().map(|edit| &*edit.path)).join("`, `");
            let reopened = if reopened.is_empty() {
                String::new()
            } else {
                format!(", reopening `{}`", reopened.join("`, `"))
            };
            format!("amended `{paths}`{}{reopened}", if *minor { " as a minor edit" } else { "" })
        }
        EventBody::Seal { .. } => "sealed again".into(),
        EventBody::Rename { from, .. } => format!("renamed from `{from}`"),
        EventBody::Retire { to: Some(to), .. } => format!("renamed to `{to}`"),
        EventBody::Retire { .. } => "retired".into(),
        EventBody::Repair { reopened, .. } if reopened.is_empty() => "repaired".into(),
        EventBody::Repair { reopened, .. } => {
            format!("repaired, reopening `{}`", reopened.join("`, `"))
        }
    }
}
