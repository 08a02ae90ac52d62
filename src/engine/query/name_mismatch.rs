//! Files that the rules would read if only they were spelled as the rules spell them.

use std::cmp::Reverse;

use unicode_normalization::UnicodeNormalization;

use crate::derive::Deriver;
use crate::diagnostic::{self, Finding, code};
use crate::rules::Subjects;
use crate::state::ProjectState;
use crate::vfs::{Glob, GlobSet, Kind, ProjectPath, View, join, parent};

const MAX_SMALL_PROJECT_SUBJECTS: usize = 100;

/// Normalizes letter case, width and separators.
fn normalize_name(name: &str) -> String {
    let plain = |c| if matches!(c, ' ' | '_' | '‐'..='—') { '-' } else { c };
    name.nfkc().flat_map(char::to_lowercase).map(plain).collect()
}

fn report_mismatch(path: &str, suggestion: &str) -> Finding {
    let message = format!("`{path}` is not read, because the rules spell it `{suggestion}`");
    Finding::new(code::NAME_MISMATCH, message, "rename it").with_path(path).into_warning()
}

/// For each missing file, the one beside it that has nearly its name.
pub(super) fn find_similar_files(view: &dyn View, findings: &[Finding]) -> Vec<Finding> {
    // Notepad adds `.txt` to a name, and Windows hides it.
    let bare = |path: &str| normalize_name(path).trim_end_matches(".txt").replace('-', "");
    let near = |missing: &str| {
        let directory = parent(missing);
        let children = view.list(directory).0.ok()?;
        let mut paths = children.iter().map(|child| join(directory, &child.name));
        let found = paths.find(|path| path != missing && bare(path) == bare(missing))?;
        Some(report_mismatch(&found, missing))
    };
    let missing = findings.iter().filter(|finding| finding.code == code::ARTIFACT_MISSING);
    missing.filter_map(|finding| near(finding.path.as_deref()?)).collect()
}

/// As [`find_mismatches`], in a project so small that listing its files costs nothing.
pub(super) fn find_mismatches_in_small_project(
    deriver: &Deriver,
    state: &ProjectState,
) -> Vec<Finding> {
    if state.count_all_subjects() <= MAX_SMALL_PROJECT_SUBJECTS {
        find_mismatches(deriver)
    } else {
        Vec::new()
    }
}

/// Every file that only its spelling keeps from being an artifact or a subject.
pub(super) fn find_mismatches(deriver: &Deriver) -> Vec<Finding> {
    let mut output_globs: Vec<&GlobSet> = Vec::new();
    for route in &deriver.rules.routes {
        if let Subjects::Each { globs, .. } = &route.subjects {
            output_globs.push(globs);
        }
        output_globs.extend(route.artifacts.iter().map(|artifact| &artifact.globs));
    }
    output_globs.retain(|globs| !globs.respects_gitignore && !globs.pattern.matches_directories);
    // A file that is named like one artifact is misnamed even if a wider pattern takes it.
    output_globs.sort_by_cached_key(|globs| Reverse(measure_literal_length(&globs.pattern)));
    let weakened: Vec<Glob> =
        output_globs.iter().map(|globs| globs.pattern.map_literals(normalize_name)).collect();
    let check = |path: &str| {
        let input = normalize_name(path);
        let names = [input.as_str(), input.trim_end_matches(".txt")];
        let fits =
            |weakened: &Glob| names.iter().any(|name| weakened.capture(name, false).is_some());
        let closest = output_globs[weakened.iter().position(fits)?];
        let is_read = |globs: &&GlobSet| {
            globs.is_match(path)
                && (closest.pattern.is_glob()
                    || measure_literal_length(&globs.pattern)
                        >= measure_literal_length(&closest.pattern))
        };
        let is_fine = closest.is_excluded(path) || output_globs.iter().any(is_read);
        (!is_fine).then(|| report_mismatch(path, &closest.pattern.to_string()))
    };
    let mut found = list_nearby_files(&*deriver.view, &weakened)
        .iter()
        .filter_map(|path| check(path))
        .collect();
    diagnostic::truncate_findings(&mut found);
    found
}

/// Lists the files in the top-level directories that these globs can match, which avoids walking a
/// source tree.
fn list_nearby_files(view: &dyn View, weakened: &[Glob]) -> Vec<ProjectPath> {
    // These findings are only hints, and a directory that the rules read has its own finding.
    let is_entered =
        |name: &str| weakened.iter().any(|pattern| pattern.starts_with(&normalize_name(name)));
    let children = view.list("").0.unwrap_or_default();
    let spared =
        children.iter().filter(|child| child.kind == Kind::Directory && !is_entered(&child.name));
    let exclude = spared.map(|child| Glob::from_literal_path(&child.name)).collect();
    GlobSet { respects_gitignore: true, exclude, ..GlobSet::from_directory("") }
        .list_paths(view)
        .unwrap_or_default()
}

/// Returns the length of a glob's literal text. A longer one is more specific.
fn measure_literal_length(pattern: &Glob) -> usize {
    let blank = pattern.map_literals(|_| String::new());
    pattern.to_string().len() - blank.to_string().len()
}
