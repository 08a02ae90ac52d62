//! History that belongs to a route or a phase that the rules no longer have.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Deriver, FileSet, SharedFileSet, SubjectContext};
use crate::diagnostic::{Finding, code, format_command};
use crate::ledger::{self, Event, EventBody, Ledger};
use crate::rules::RuleSet;
use crate::vfs::{GlobSet, Kind, ListError, ProjectPath, Recorder, Tree, View, join};

/// Returns the ledger directories that belong to no route.
pub(crate) fn list_orphaned_routes(rules: &RuleSet, view: &dyn View) -> Vec<String> {
    // Each route reports a ledger directory that cannot be listed.
    let children = view.list(ledger::DIRECTORY).0.into_iter().flatten();
    let orphaned = children.filter(|child| {
        child.kind == Kind::Directory && rules.find_recorded_route(&child.name).is_none()
    });
    Vec::from_iter(orphaned.map(|child| child.name).collect::<BTreeSet<_>>())
}

/// Returns the ledgers of the removed route `route` that are not retired, each with its subject's name.
pub(crate) fn list_unretired_ledgers(
    view: &dyn View,
    route: &str,
) -> Result<Vec<(String, ProjectPath, Ledger)>, ListError> {
    let root = join(ledger::DIRECTORY, route);
    let mut files = Tree::list(view, &root, |_, _| false).into_paths()?;
    files.sort();
    let read_ledger = |file: &String| {
        let path = ProjectPath::new_unchecked(join(&root, file));
        let (name, ledger) = (file.strip_suffix(ledger::EXTENSION)?, Ledger::read(view, &path));
        (!ledger.get_current_events().is_empty()).then(|| (name.to_owned(), path, ledger))
    };
    Ok(files.iter().filter_map(read_ledger).collect())
}

pub(crate) fn report_orphaned_route(route: &str, path: &str) -> Finding {
    let fix = format!(
        "if the route was renamed, give it `renamed_from = \"{route}\"`; if it is gone for good, a person runs `{}`",
        format_command(&["retire", route])
    );
    let message = format!("the route `{route}` has a history, but the rules no longer have it");
    Finding::new(code::LEDGER_ORPHANED, message, fix).with_path(path)
}

impl Deriver<'_> {
    fn get_orphaned_routes(&self) -> &(Vec<String>, Arc<SharedFileSet>) {
        self.orphaned_routes.get_or_init(|| {
            let view = Recorder::new(&*self.view);
            let routes = list_orphaned_routes(self.rules, &view);
            let files =
                FileSet::new(GlobSet::from_directory(ledger::DIRECTORY), true, Vec::new()).into();
            (routes, Arc::new(SharedFileSet { files, observations: view.take_observations() }))
        })
    }
}

/// Returns a finding if a subject with no history may be one that a removed route already worked on.
pub(super) fn check_orphaned_routes(context: &SubjectContext) -> Option<Finding> {
    context.ledger().events.is_empty().then_some(())?;
    let (routes, reads) = context.deriver.get_orphaned_routes();
    context.record_shared(reads);
    let covers_subject = |event: &Event| {
        let is_output = |path: &str| {
            let outputs = context.route.phases.iter().flat_map(|phase| &phase.writes);
            outputs
                .filter_map(|&output| context.bind_globs(output))
                .any(|globs| globs.is_match(path))
        };
        context.route.find_recorded_phase(&event.phase).is_some()
            || event.writes().iter().any(|write| is_output(&write.path))
    };
    routes.iter().find_map(|route| {
        let path = ledger::get_path(route, &context.subject.name);
        Ledger::read(&context.view, &path)
            .get_current_events()
            .iter()
            .any(covers_subject)
            .then(|| report_orphaned_route(route, &path))
    })
}

/// Returns the removed phases that have a receipt, and were not retired since.
pub(crate) fn list_orphaned_phases<'c>(context: &'c SubjectContext) -> BTreeSet<&'c str> {
    let mut orphaned = BTreeSet::new();
    for event in context.history().events {
        match event.body {
            EventBody::Receipt(_) if context.route.find_phase(&event.phase).is_none() => {
                _ = orphaned.insert(event.phase.as_str())
            }
            EventBody::Retire { .. } => _ = orphaned.remove(event.phase.as_str()),
            _ => {}
        }
    }
    orphaned
}

pub(super) fn report_orphaned_phase(context: &SubjectContext, phase: &str) -> Finding {
    let subjects =
        context.route.format_subject_id(if context.subject.name.is_empty() { "" } else { "*" });
    let fix = format!(
        "if the phase was renamed, give it `renamed_from = \"{phase}\"`; if it is gone for good, a person runs `{}`",
        format_command(&["retire", &format!("{subjects}/{phase}")])
    );
    let message = format!(
        "`{}` has a receipt for the phase `{phase}`, which the rules no longer have",
        context.id()
    );
    Finding::new(code::LEDGER_ORPHANED, message, fix).with_path(&*context.ledger_path())
}
