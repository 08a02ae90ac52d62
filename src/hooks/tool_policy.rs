//! What an agent may do with its own editor and shell, checked before the tool runs.
//!
//! An edit is checked by its path and the rules, with no subject derived.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::derive::{TaskId, requires_person};
use crate::diagnostic::{Error, Finding, code, format_command};
use crate::engine::{Options, Project, ReadTransaction};
use crate::ledger::{self, Event};
use crate::rules::{
    Config, DIRECTORY, Phase, RuleDirectory, RuleSet, Selector, TaskKind, Who, config,
};
use crate::vfs::{Disk, GlobSet, View, to_nfc};

/// How a person supervises an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Supervision {
    /// The agent's program can put a question to the person.
    CanAsk,
    /// A person started it, and cannot be asked.
    CannotAsk,
    /// The engine started it for one task.
    Unattended,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PolicyDecision {
    /// It may proceed if the person agrees.
    Ask(String),
    Deny(Finding),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ToolPolicy {
    pub supervision: Supervision,
    /// The person has agreed beforehand to every edit of the rules.
    pub may_edit_rules: bool,
}

/// Returns the projects that contain `path`, nearest first.
pub(crate) fn list_enclosing_projects(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().filter(|directory| directory.join(config::FILE).is_file())
}

fn deny(code: &str, message: String, fix: impl Into<String>) -> Option<PolicyDecision> {
    Some(PolicyDecision::Deny(Finding::new(code, message, fix)))
}

impl PolicyDecision {
    /// A denial, or else the first question.
    pub(crate) fn choose_strictest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().min_by_key(|decision| matches!(decision, Self::Ask(_)))
    }
}

impl ToolPolicy {
    /// Checks writing or removing the file at the absolute `path`, in every project that contains
    /// it.
    pub(crate) fn check_edit(&self, path: &Path) -> Option<PolicyDecision> {
        let mut variants = vec![normalize_path(path), resolve_symlinks(path)];
        variants.dedup();
        PolicyDecision::choose_strictest(variants.iter().flat_map(|path| {
            list_enclosing_projects(path).filter_map(move |root| {
                let names = path.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy());
                self.check_edit_in(root, &to_nfc(&names.collect::<Vec<_>>().join("/")))
            })
        }))
    }

    fn check_edit_in(&self, root: &Path, path: &str) -> Option<PolicyDecision> {
        // Many file systems take any letter case for these names.
        let lower = path.to_ascii_lowercase();
        match lower.split('/').collect::<Vec<_>>()[..] {
            [".gatefold", "local", "work", _, _, ..] | [".gatefold", "local", "cache", ..] => None,
            [".gatefold", ..] => deny(
                code::NOT_ALLOWED,
                format!("`{path}` is the engine's own record, and only the engine changes it"),
                "record work with `gatefold complete TASK`, or give it up with `gatefold cancel TASK`; \
                 if a ledger is damaged, a person runs `gatefold repair`",
            ),
            [DIRECTORY, ..] | [config::FILE] => self.check_rule_edit(root, path),
            // Removing a whole project, such as a trial copy, leaves no false record behind.
            [""] => None,
            _ => check_formal_edit(root, path),
        }
    }

    fn check_rule_edit(&self, root: &Path, path: &str) -> Option<PolicyDecision> {
        let broken = || matches!(Project::open(&Options::at(root)), Err(Error::Invalid(_)));
        match self.supervision {
            Supervision::CanAsk | Supervision::CannotAsk if self.may_edit_rules => None,
            // With broken rules nothing can move, and a denial would leave no way to fix them.
            Supervision::CannotAsk if broken() => None,
            _ => self.require_consent(
                format!("`{path}` is part of the rules that work is checked against"),
                "show the person the change, and let them make it; if a gate fails, fix the work",
            ),
        }
    }

    /// Asks the person if that is possible, and otherwise denies.
    pub(crate) fn require_consent(&self, reason: String, fix: &str) -> Option<PolicyDecision> {
        match self.supervision {
            Supervision::CanAsk => Some(PolicyDecision::Ask(reason)),
            _ => deny(code::PERSON_REQUIRED, reason, fix),
        }
    }

    /// Denies the command `name`, which only a person may run.
    pub(crate) fn check_privileged_command(&self, name: &str) -> Option<PolicyDecision> {
        deny(
            code::PERSON_REQUIRED,
            format!("only a person may run `gatefold {name}`"),
            "tell the person what is needed, and give them the command for their own terminal; \
             `gatefold cards` shows the decisions, and `gatefold next --all` other work",
        )
    }

    /// Checks claiming or completing `task`.
    pub(crate) fn check_work(&self, root: &Path, task: &str) -> Option<PolicyDecision> {
        deny_person_task(root, |transaction| {
            let task = transaction.deriver.rules.parse_task(task).ok()?;
            (task.get_phase(transaction.deriver.rules).who == Who::Person).then_some(task)
        })
    }

    pub(crate) fn check_skip(&self, root: &Path, task: &str) -> Option<PolicyDecision> {
        deny_person_task(root, |transaction| {
            let task = transaction.deriver.resolve_task(task).ok()?;
            let state = transaction.deriver.create_context(&task.subject).state(task.phase);
            requires_person(task.get_phase(transaction.deriver.rules), state).then_some(task)
        })
    }

    /// Checks running the legal actions and commands of the selector `only`, or all.
    pub(crate) fn check_advance(&self, root: &Path, only: Option<&str>) -> Option<PolicyDecision> {
        let reserved = |phase: &Phase| {
            phase.who == Who::Person && matches!(phase.kind(), TaskKind::Action | TaskKind::Command)
        };
        if let Some(denial) = only.and_then(|task| self.check_work(root, task)) {
            return Some(denial);
        }
        let selector = only.map(Selector::parse);
        deny_person_task(root, |transaction| {
            let rules = transaction.deriver.rules;
            rules.routes.iter().flat_map(|route| &route.phases).find(|phase| reserved(phase))?;
            let state = transaction.get_state();
            state
                .list_ready()
                .find(|&cell| {
                    reserved(state.get_phase(cell)) && state.is_selected(selector.as_ref(), cell)
                })
                .map(|cell| state.get_task(cell))
        })
    }
}

/// Where the rules do not load, the command will fail by itself.
fn deny_person_task(
    root: &Path,
    find: impl Fn(&ReadTransaction) -> Option<TaskId>,
) -> Option<PolicyDecision> {
    let project = Project::open(&Options::at(root)).ok()?;
    let task = project.read(|transaction| Ok(find(transaction))).ok()??;
    deny(
        code::PERSON_REQUIRED,
        format!("`{}` is a person's task", task.format(&project.rules())),
        "tell the person that it waits for them, and name another task from `gatefold next --all`",
    )
}

fn check_formal_edit(root: &Path, path: &str) -> Option<PolicyDecision> {
    let disk = Arc::new(Disk::open(root).ok()?);
    // Settings cannot make a file formal, so a broken `gatefold.toml` is no obstacle here.
    let rules = RuleSet::load(RuleDirectory::from_project(disk.clone()), &Config::default(), &[]);
    let (path, fix) = match rules {
        Ok(rules) => {
            let path = find_formal_file(&rules, &*disk, path)?;
            let command = find_writer(&rules, &path)
                .map_or(format_command(&["next"]), |task| format_command(&["explain", &task]));
            (path, format!("change its inputs through their tasks; `{command}` shows how"))
        }
        Err(_) if may_be_formal(&*disk, path) => (
            path.into(),
            "fix the rules first, as `gatefold check` says; then run `gatefold next`".into(),
        ),
        Err(_) => return None,
    };
    deny(code::NOT_ALLOWED, format!("`{path}` is a formal file, which only an action writes"), fix)
}

/// `path` if it is formal; or, if it is a directory, a formal file in it.
fn find_formal_file(rules: &RuleSet, view: &dyn View, path: &str) -> Option<String> {
    if rules.is_formal(path) {
        return Some(path.into());
    }
    let below = GlobSet::from_directory(path);
    let mut artifacts = rules.routes.iter().flat_map(|route| &route.artifacts);
    artifacts.find(|artifact| artifact.formal && artifact.pattern().overlaps(&below.pattern))?;
    below.list_paths(view).ok()?.iter().find(|file| rules.is_formal(file)).map(ToString::to_string)
}

/// The task that writes a formal file, where its path tells the subject.
fn find_writer(rules: &RuleSet, path: &str) -> Option<String> {
    rules.routes.iter().find_map(|route| {
        let mut formal =
            route.artifacts.iter().filter(|item| item.formal && item.globs.is_match(path));
        formal.find_map(|artifact| {
            let name = route.format_subject_name(
                &artifact.pattern().capture(path, artifact.globs.respects_gitignore)?,
            )?;
            Some(route.format_task_id(&name, *artifact.writers.first()?))
        })
    })
}

/// While the rules cannot be read, the ledgers still know which files are formal. If they cannot be
/// listed either, any file may be.
fn may_be_formal(view: &dyn View, path: &str) -> bool {
    let Ok(ledgers) = GlobSet::from_directory(ledger::DIRECTORY).list_paths(view) else {
        return true;
    };
    let quoted = serde_json::Value::from(path).to_string();
    ledgers.iter().filter_map(|ledger| view.read_bytes(ledger)).any(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| line.contains(&quoted));
        lines.filter_map(|line| serde_json::from_str::<Event>(line).ok()).any(|event| {
            event.writes().iter().any(|write| *write.path == *path && write.follows.is_some())
        })
    })
}

fn normalize_path(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            name => plain.push(name),
        }
    }
    plain
}

/// Returns the path that a write to `path` would change. The file need not exist.
pub(crate) fn resolve_symlinks(path: &Path) -> PathBuf {
    let resolve = |known: &Path| {
        Some(normalize_path(&known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?)))
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| normalize_path(path))
}
