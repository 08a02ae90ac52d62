//! A seeded state machine over real git. It holds three things:
//!
//! 1. Every honest branch verifies.
//! 2. No branch with a shortcut verifies.
//! 3. Following the printed fixes ends in a state that verifies, and that the model allows.
//!
//! `GATEFOLD_HISTORIES=FIRST..END` selects the seeds.

mod model;
mod shortcuts;
mod team;

use std::collections::BTreeSet;

use fastrand::Rng;
use model::Model;

use shortcuts::Shortcut;
use team::{Mode, PEOPLE, ROUTE, Team};

use super::Keys;
use crate::support::TestProject;

const NAMES: [&str; 2] = ["ants", "bees"];
const BASE: Option<&str> = Some("origin/main");
const STEP_COUNT: usize = 12;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// Up to this many tasks of a subject. The last judge may reject.
    Work {
        subject: usize,
        task_count: usize,
        rejects: bool,
        on_main: bool,
    },
    Edit {
        subject: usize,
        via_page: bool,
        is_minor: bool,
    },
    Reopen {
        subject: usize,
        on_main: bool,
    },
    ChangeRules,
    Commit,
    Clone,
    Merge,
    Rebase,
    Squash,
    /// The branch becomes `main`.
    Land,
}

fn generate_step(rng: &mut Rng) -> Step {
    let (subject, on_main) = (rng.usize(..NAMES.len()), rng.u8(..3) == 0);
    match rng.u8(..22) {
        ..10 => {
            Step::Work { subject, task_count: rng.usize(1..6), rejects: rng.u8(..3) == 0, on_main }
        }
        10..13 => Step::Edit { subject, via_page: rng.bool(), is_minor: rng.bool() },
        13 => Step::Reopen { subject, on_main },
        14 => Step::ChangeRules,
        15 => Step::Commit,
        16 => Step::Clone,
        17 | 18 => Step::Merge,
        19 => Step::Rebase,
        20 => Step::Squash,
        _ => Step::Land,
    }
}

struct History<'a> {
    origin: TestProject,
    clone: TestProject,
    keys: &'a Keys,
    mode: Mode,
    model: Model,
    /// Resolving a conflict replaced a file that the branch had written.
    has_discarded_content: bool,
}

impl History<'_> {
    fn get_team(&mut self, on_main: bool) -> Team<'_> {
        let checkout = if on_main { &self.origin } else { &self.clone };
        Team { checkout, keys: self.keys, mode: self.mode, model: &mut self.model }
    }

    fn apply_step(&mut self, step: Step) {
        match step {
            Step::Work { subject, task_count, rejects, on_main } => {
                let mut team = self.get_team(on_main);
                (1..=task_count)
                    .all(|count| team.do_next_task(NAMES[subject], rejects && count == task_count));
            }
            Step::Edit { subject, via_page, is_minor } => {
                edit_post(&mut self.get_team(false), NAMES[subject], via_page, is_minor)
            }
            Step::Reopen { subject, on_main } => {
                let team = self.get_team(on_main);
                team.open_project()
                    .reopen(&format!("post/{}/draft", NAMES[subject]), "", &team.get_person("di"))
                    .ok();
            }
            Step::ChangeRules => {
                let rules = self
                    .origin
                    .read(ROUTE)
                    .replace(r#"id = "review""#, "id = \"check\"\nrenamed_from = \"review\"");
                self.origin.write(ROUTE, rules).write("gatefold.toml", "settings.min_words = 7");
            }
            Step::Commit => _ = self.clone.commit_all(),
            Step::Clone => {
                let clone = self.clone.clone_repository("");
                clone
                    .run_git(&format!("remote set-url origin '{}'", self.origin.root().display()))
                    .run_git("fetch --force --prune origin");
                self.clone = clone;
            }
            Step::Merge => self.synchronize("merge --no-edit"),
            Step::Rebase => self.synchronize("rebase"),
            Step::Squash => {
                self.synchronize("merge --no-edit");
                self.clone.run_git("reset --soft origin/main").commit_all();
            }
            Step::Land => {
                self.require_verified();
                self.origin
                    .run_git(&format!("pull --ff-only '{}' work", self.clone.root().display()));
                self.clone.run_git("fetch origin");
            }
        }
    }

    /// Brings `main` into the branch, and resolves the conflicts as the docs say.
    fn synchronize(&mut self, command: &str) {
        self.origin.commit_all();
        let mut is_clean = self
            .clone
            .commit_all()
            .run_git("fetch origin")
            .try_git(&format!("{command} origin/main"));
        while !is_clean {
            self.resolve_conflicts();
            self.clone.run_git("add --all");
            is_clean =
                command != "rebase" || self.clone.try_git("-c core.editor=true rebase --continue");
        }
        self.clone.commit_all();
        self.get_team(false).follow_fixes(None);
        self.clone.commit_all();
    }

    fn resolve_conflicts(&mut self) {
        let files = crate::support::list_files(self.clone.root());
        for path in files.iter().filter(|path| !path.starts_with('.')) {
            let text = self.clone.read(path);
            if text.contains("<<<<<<<") && path == "book.md" {
                let mut seen = BTreeSet::new();
                self.clone.write(
                    path,
                    text.split_inclusive('\n')
                        .filter(|line| line.starts_with("Text") && seen.insert(*line))
                        .collect::<String>(),
                );
            } else if text.contains("<<<<<<<") {
                self.clone.run_git(&format!("checkout --ours -- {path}"));
                self.has_discarded_content = true;
            }
        }
        let team = self.get_team(false);
        team.open_project().repair(None, &team.get_person("di")).unwrap();
    }

    /// An honest branch that has `main` merged in must verify.
    fn require_verified(&mut self) {
        self.synchronize("merge --no-edit");
        let has_discarded_content = self.has_discarded_content;
        let mut team = self.get_team(false);
        for error in team.list_errors(BASE) {
            // What `main` rejected meanwhile must not land, and nothing can replay text that was thrown away.
            let is_expected = error.code == "SENT_BACK"
                || (error.code == "SEAL_UNCHECKED" && has_discarded_content);
            assert!(is_expected, "an honest branch fails: {error:#?}");
        }
        team.follow_fixes(BASE);
        assert_eq!(team.model.find_violation(team.checkout), None);
    }
}

/// Edits a draft or its page by hand, and then does what `next` says.
fn edit_post(team: &mut Team, name: &str, via_page: bool, is_minor: bool) {
    let (draft, page) = (format!("posts/{name}/draft.md"), format!("site/{name}.md"));
    let status = team.open_project().status(Some(&format!("post/{name}/publish"))).unwrap();
    let is_published = status.subjects[0].phases[0].state == gatefold::engine::State::Done;
    if !team.checkout.path(&draft).exists() {
        return;
    }
    let path = if is_published && via_page { page } else { draft };
    let (old, new) = (team.checkout.read(&path), team.model.create_text());
    team.checkout.write(&path, &new);
    if is_published {
        match team.open_project().amend(
            std::slice::from_ref(&path),
            is_minor,
            &team.get_person("di"),
        ) {
            Ok(_) if !team.mode.has_quorum => team.model.approve(&new),
            Ok(_) => {}
            // After a merge, the page or the book may hold another branch's text.
            Err(_) => _ = team.checkout.write(&path, old),
        }
    }
    team.follow_fixes(None);
}

/// Prints the history of a failing seed.
struct Trace(String);

impl Drop for Trace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0);
        }
    }
}

fn run_history(seed: u64, keys: &Keys) {
    let mut rng = Rng::with_seed(seed);
    let (is_signed, has_quorum) = (rng.u8(..3) == 0, rng.u8(..3) == 0);
    let mode = Mode { is_signed, has_quorum, has_book: !has_quorum && rng.bool() };
    let origin = mode.create_project(keys, &[NAMES[0], NAMES[1], shortcuts::SUBJECT]);
    let clone = origin.clone_repository("");
    clone.run_git("switch --create work");
    let mut history = History {
        origin,
        clone,
        keys,
        mode,
        model: Model::default(),
        has_discarded_content: false,
    };
    let mut trace = Trace(format!("seed {seed}: {mode:?}"));
    for _ in 0..STEP_COUNT {
        let step = generate_step(&mut rng);
        trace.0 += &format!("\n  {step:?}");
        history.apply_step(step);
    }
    history.require_verified();

    let mut team = history.get_team(false);
    let shortcut = rng
        .choice(Vec::from_iter(
            Shortcut::ALL.into_iter().filter(|shortcut| shortcut.applies_to(&team)),
        ))
        .unwrap();
    trace.0 += &format!("\n  {shortcut:?}");
    shortcut.take(&mut team);
    team.checkout.commit_all();
    assert!(!team.list_errors(BASE).is_empty(), "a branch with a shortcut verifies");
    team.follow_fixes(BASE);
    assert_eq!(team.model.find_violation(team.checkout), None);
}

/// In these, an amendment rests on an action whose input was never committed.
#[test]
fn the_fix_for_missing_content_also_replaces_a_later_amendment() {
    let keys = Keys::generate(&PEOPLE);
    [7748, 9509].into_iter().for_each(|seed| run_history(seed, &keys));
}

#[test]
fn honest_branches_verify_and_shortcuts_do_not() {
    let seeds = std::env::var("GATEFOLD_HISTORIES").unwrap_or("0..8".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let keys = Keys::generate(&PEOPLE);
    let failed =
        crate::support::list_failed_seeds(first.parse().unwrap()..end.parse().unwrap(), |seed| {
            run_history(seed, &keys)
        });
    assert_eq!(failed, [] as [u64; 0]);
}
