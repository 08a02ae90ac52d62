//! `replace`: one word for another in all of a project's work, as a minor amendment.

use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Amended, Edits, build_amendment};
use crate::derive::{State, SubjectContext, is_untracked};
use crate::diagnostic::{Finding, code, format_command};
use crate::engine::{ReadTransaction, Transaction};
use crate::rules::{ArtifactId, PhaseId, Subject, TaskKind};
use crate::text::{self, data::Format};
use crate::transition::{Change, ProjectIntent, authorize, encode_like, list_open_inputs};
use crate::vfs::{Bytes, Digest, Overlay, ProjectPath};
use crate::{Error, Result};

/// How much of a line is shown on each side of an occurrence.
const CONTEXT_CHARS: usize = 30;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Replaced {
    pub occurrences: Vec<Occurrence>,
    /// The old word with `s` or `es` appended. These are not replaced.
    pub plurals: Vec<Occurrence>,
    /// How often the new word occurs already. Afterwards the two cannot be told apart.
    pub existing_count: usize,
    /// Covers the files that would change. `--confirm` takes it.
    pub id: String,
    /// `null` in a preview.
    pub amended: Option<Amended>,
    pub commands: Vec<String>,
    #[serde(skip)]
    files: BTreeMap<ProjectPath, Bytes>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Occurrence {
    pub path: String,
    pub line: usize,
    /// The text around it.
    pub excerpt: String,
}

impl Occurrence {
    fn new(path: &str, text: &str, line: usize, word: Range<usize>) -> Self {
        let count_bytes = |chars: &mut dyn Iterator<Item = char>| {
            chars.take_while(|&c| c != '\n').take(CONTEXT_CHARS).map(char::len_utf8).sum::<usize>()
        };
        let start = word.start - count_bytes(&mut text[..word.start].chars().rev());
        let end = word.end + count_bytes(&mut text[word.end..].chars());
        Self { path: path.into(), line, excerpt: text[start..end].trim().into() }
    }
}

/// Returns the regular English plurals of `word` in `text`, other than `new`.
fn find_plurals(path: &str, text: &str, word: &str, new: &str) -> Vec<Occurrence> {
    let suffixes = if word.ends_with(char::is_uppercase) { ["S", "s"] } else { ["s", "es"] };
    let mut plurals = Vec::new();
    for plural in suffixes.map(|suffix| [word, suffix].concat()).iter().filter(|form| *form != new)
    {
        plurals.extend(text::tokens::find_whole_words(text, plural).map(|start| {
            let line = text[..start].matches('\n').count() + 1;
            Occurrence::new(path, text, line, start..start + plural.len())
        }));
    }
    plurals
}

#[derive(Default)]
struct SourceText {
    text: String,
    /// Whether the old word is the name of the file's own subject.
    is_named: bool,
    quotations: Vec<Range<usize>>,
}

/// Returns where `text`, a data file, has the strings of `keys`.
fn find_quotations(path: &str, text: &str, keys: &[String]) -> Vec<Range<usize>> {
    let data =
        (!keys.is_empty()).then(|| text::data::parse(Format::from_path(path), text).ok()).flatten();
    let (mut pending, mut ranges) = (Vec::from_iter(&data), Vec::new());
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        for (key, value) in value.as_object().into_iter().flatten() {
            pending.push(value);
            let Some(quotation) = value.as_str().filter(|_| keys.contains(key)) else { continue };
            // The file may escape or wrap what lies between the words.
            let words =
                quotation.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            let pattern = Vec::from_iter([&*regex::escape(key)].into_iter().chain(words))
                .join(r"(?:\\n|[^\pL\pN])+");
            if let Ok(pattern) = regex::Regex::new(&pattern) {
                ranges.extend(pattern.find_iter(text).map(|found| found.range()));
            }
        }
    }
    ranges
}

/// Returns the artifacts of `phase` whose text no action would bring up to date.
fn list_authored_artifacts(
    context: &SubjectContext,
    phase: PhaseId,
    is_done: bool,
) -> Vec<ArtifactId> {
    let (rules, artifacts) = (&context.route.phases[phase], &context.route.artifacts);
    let is_history = list_open_inputs(context, phase).len() < rules.reads.len();
    let outputs = rules.writes.iter().filter(|&&output| {
        rules.kind() == TaskKind::Work || !is_done || is_history || artifacts[output].editable
    });
    let inputs = rules.reads.iter().filter(|&&input| {
        artifacts[input].writers.is_empty() && !artifacts[input].has_other_writers()
    });
    outputs
        .chain(inputs)
        .copied()
        .filter(|&artifact| !artifacts[artifact].formal && !is_untracked(context, artifact))
        .collect()
}

/// Whether the occurrence is a whole value in a data file.
fn is_whole_value(before: &str, after: &str) -> bool {
    let is_padding = |c| matches!(c, ' ' | '"' | '\'');
    before.trim_end_matches(is_padding).ends_with([':', '=', '-', '[', ','])
        && after.trim_start_matches(is_padding).chars().next().is_none_or(|c| ",]}\n".contains(c))
}

pub(crate) fn find_replacements(
    transaction: &ReadTransaction,
    old: &str,
    new: &str,
) -> Result<Replaced> {
    if old.trim().is_empty() || new.trim().is_empty() || old == new || new.contains('\n') {
        return Err(Error::usage(
            "OLD and NEW must be different words, each on one line",
            "for example: `gatefold replace Ann Beth`",
        ));
    }
    let (state, view) = (transaction.get_state(), &*transaction.deriver.view);
    // A name is in capitals where it is shouted.
    let capitals = [old, new].map(str::to_uppercase);
    let mut spellings = vec![(old, new)];
    if old.starts_with(char::is_uppercase) && capitals[0] != old && capitals[0] != capitals[1] {
        spellings.push((&capitals[0], &capitals[1]));
    }
    let (mut texts, mut names_subject) = (BTreeMap::<ProjectPath, SourceText>::new(), false);
    for (route, _) in
        transaction.rules().routes.iter_enumerated().filter(|(_, route)| !route.is_verbatim)
    {
        for row in 0..state.count_subjects(route) {
            let context = transaction
                .deriver
                .create_context(&Subject { route, name: state.get_name(route, row).into() });
            let is_named = context.variables.iter().any(|(_, value)| value == old);
            names_subject |= is_named;
            let subject_state = transaction.get_subject_state(&context);
            let phases = &subject_state.phases;
            for artifact in context.route.phases.indices().flat_map(|phase| {
                list_authored_artifacts(&context, phase, phases[phase].state == State::Done)
            }) {
                for member in context.get_files(artifact)?.list_existing() {
                    let text = member.content().and_then(|content| content.text()).filter(|text| {
                        text.contains(new) || spellings.iter().any(|(old, _)| text.contains(old))
                    });
                    let Some(text) = text else { continue };
                    let entry = texts.entry(member.path.clone()).or_insert_with(|| SourceText {
                        text: text.into(),
                        ..SourceText::default()
                    });
                    entry.is_named |= is_named;
                    entry.quotations.extend(find_quotations(
                        &member.path,
                        text,
                        &context.route.artifacts[artifact].quotation_keys,
                    ));
                }
            }
        }
    }
    let count_new = |source: &SourceText| text::tokens::find_whole_words(&source.text, new).count();
    // A full name and its short form stand for one thing.
    let are_related = new.contains(old) || old.contains(new);
    let existing_count = if are_related { 0 } else { texts.values().map(count_new).sum() };
    let (mut occurrences, mut plurals, mut files) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (path, SourceText { text, is_named, quotations }) in texts {
        plurals
            .extend(spellings.iter().flat_map(|(old, new)| find_plurals(&path, &text, old, new)));
        // A subject keeps its name, so the references to it must stay.
        let has_references =
            names_subject && !is_named && Format::from_path(&path) != Format::FrontMatter;
        let (mut result, mut copied, mut line) = (String::new(), 0, 1);
        let mut matches = Vec::from_iter(spellings.iter().flat_map(|&(old, new)| {
            text::tokens::find_whole_words(&text, old).map(move |start| (start, old, new))
        }));
        matches.sort_unstable();
        for (start, old, new) in matches {
            let (before, after) = (&text[..start], &text[start + old.len()..]);
            // Where NEW extends OLD, as a full name does, it may be there already.
            let is_current = new.match_indices(old).any(|(offset, _)| {
                before.ends_with(&new[..offset]) && text[start..].starts_with(&new[offset..])
            });
            let is_quoted = quotations.iter().any(|range| range.contains(&start));
            if start < copied
                || is_current
                || is_quoted
                || (has_references && is_whole_value(before, after))
            {
                continue;
            }
            line += text[copied..start].matches('\n').count();
            occurrences.push(Occurrence::new(&path, &text, line, start..start + old.len()));
            result.extend([&text[copied..start], new]);
            copied = start + old.len();
        }
        if copied > 0 {
            files.insert(path.clone(), encode_like(view, &path, &(result + &text[copied..])));
        }
    }
    let id = Digest::of_parts(files.iter().flat_map(|(path, bytes)| [path.as_bytes(), bytes]))
        .to_short_hex();
    let commands = Vec::from_iter(
        (!files.is_empty()).then(|| format_command(&["replace", old, new, "--confirm", &id])),
    );
    Ok(Replaced { occurrences, plurals, existing_count, id, amended: None, commands, files })
}

/// `id` is that of the preview which the person read.
pub(crate) fn replace_text(
    transaction: &Transaction,
    old: &str,
    new: &str,
    id: &str,
) -> Result<Replaced> {
    let authorized = authorize(transaction, ProjectIntent::Amend)?;
    let replaced = find_replacements(transaction, old, new)?;
    if replaced.id != id || replaced.files.is_empty() {
        let fix =
            format!("list the occurrences again with `{}`", format_command(&["replace", old, new]));
        return Err(Error::refused(
            code::REVISION_CONFLICT,
            format!("`{id}` does not stand for the present occurrences of `{old}`"),
            fix,
        ));
    }
    require_no_pending_edit(transaction)?;
    let sources = replaced.files.iter().map(|(path, bytes)| (path.clone(), Some(bytes.clone())));
    let edits = Edits {
        original: Overlay::new(transaction.deriver.view.clone()),
        sources: sources.clone().collect(),
        formal: Vec::new(),
    };
    let (amendment, amended) = build_amendment(transaction, &authorized, &edits, true)?;
    // Unfinished work has no receipt to amend.
    let mut change = Change::from_files(&authorized, sources);
    change.merge(amendment);
    transaction.commit("replace", &change)?;
    Ok(Replaced { amended: Some(amended), commands: Vec::new(), ..replaced })
}

/// It would be accepted as part of the replacement.
fn require_no_pending_edit(transaction: &Transaction) -> Result<()> {
    let state = transaction.get_state();
    let cells = state.list_cells().filter(|&cell| state.get_state(cell).has_notice).collect();
    let edits: Vec<Finding> = state
        .collect_problems(cells, None)
        .into_iter()
        .filter(|finding| finding.code == code::OUTPUT_CHANGED)
        .map(|finding| Finding { severity: crate::diagnostic::Severity::Error, ..finding })
        .collect();
    if edits.is_empty() { Ok(()) } else { Err(Error::Refused(edits)) }
}
