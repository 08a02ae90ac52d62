//! Decision cards: what a person needs to see in order to answer.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::derive::{
    Member, PhaseState, Risk, SubjectContext, compute_card_id, find_binding, get_question,
};
use crate::diagnostic::{Finding, NextAction, format_command};
use crate::engine::ReadTransaction;
use crate::rules::{Choice, PhaseId, TaskKind};
use crate::state::Cell;
use crate::vfs::{Bytes, Digest};
use crate::{Result, text};

const MAX_PROPOSALS: usize = 20;
const MAX_TEXT_CHARS: usize = 20_000;
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Card {
    /// The same until the content changes or the card is answered.
    pub id: String,
    pub task: String,
    pub question: String,
    pub risk: Risk,
    pub needs_note: bool,
    pub options: Vec<CardOption>,
    pub proposal: Vec<Proposal>,
    /// How many more files the decision covers.
    pub files_left_out: usize,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CardOption {
    pub id: String,
    pub label: Option<String>,
    pub recommended: bool,
    /// This answer needs a note, even if the others do not.
    #[serde(default)]
    pub needs_note: bool,
    pub effect: String,
    pub command: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Proposal {
    pub path: String,
    pub sha256: String,
    pub words: usize,
    /// Its start, if `cut`.
    pub text: String,
    pub cut: bool,
    /// A unified diff from what was last approved, if this machine has that text; in a change set, from before the change. Empty: unchanged.
    pub diff: Option<String>,
    #[serde(skip)]
    is_hidden: bool,
}

impl Card {
    /// Removes every file that some phase hides, so that any agent may see the rest.
    pub fn without_hidden(mut self) -> Self {
        self.proposal.retain(|proposal| !proposal.is_hidden);
        self
    }
}

/// For each phase with several cards, returns the command that gives them all its first option.
pub(crate) fn list_batch_commands(cards: &[Card]) -> Vec<String> {
    let mut groups = IndexMap::<String, Vec<&Card>>::new();
    for card in cards.iter().filter(|card| !card.needs_note) {
        if let Some(((route, _), (_, phase))) =
            card.task.split_once('/').zip(card.task.rsplit_once('/'))
        {
            groups.entry(format!("{route}/*/{phase}")).or_default().push(card);
        }
    }
    let format_group = |(selector, cards): (&String, &Vec<&Card>)| {
        let option = &cards[0].options.first()?.id;
        let ids = Vec::from_iter(
            cards
                .iter()
                .filter(|card| card.options.iter().any(|other| other.id == *option))
                .map(|card| card.id.as_str()),
        );
        (ids.len() > 1)
            .then(|| format_command(&["decide", selector, option, "--card", &ids.join(",")]))
    };
    groups.iter().filter_map(format_group).collect()
}

impl Proposal {
    /// Ends a diff that is too long to give whole.
    pub const DIFF_CUT: &str = "\n\\ The rest of the changes are left out\n";
}

pub(crate) fn list_cards(
    transaction: &ReadTransaction,
    offset: usize,
    limit: usize,
) -> Result<Vec<Card>> {
    let state = transaction.get_state();
    let decisions = state.list_ready().filter(|&cell| state.get_kind(cell) == TaskKind::Decision);
    let build = |cell: Cell| {
        build_card(
            transaction,
            &transaction.deriver.create_context(&state.get_task(cell).subject),
            cell.phase,
            state.get_state(cell),
        )
    };
    decisions.skip(offset).take(limit).filter_map(|cell| build(cell).transpose()).collect()
}

/// Returns `None` if the phase asks nothing.
pub(super) fn build_card(
    transaction: &ReadTransaction,
    context: &SubjectContext,
    phase: PhaseId,
    state: PhaseState,
) -> Result<Option<Card>> {
    let Some(question) = get_question(context, phase, state)? else { return Ok(None) };
    let (rules, task, id) =
        (&context.route.phases[phase], context.task_id(phase), compute_card_id(context, phase)?);
    let approval =
        context.history().list_receipts(phase).find(|entry| entry.receipt.failed.is_empty());
    let mut members = Vec::new();
    for &artifact in rules.reads.iter().chain(&rules.writes) {
        let (binding, files) = (
            approval.and_then(|entry| find_binding(context, &entry.receipt.reads, artifact)),
            context.get_files(artifact)?,
        );
        let get_approved_hash = |member: &Member| {
            if files.is_collection {
                binding?.files.get(&member.path).copied()
            } else {
                binding?.sha256
            }
        };
        members.extend(files.list_existing().map(|member| (member, get_approved_hash(member))));
    }
    // Several artifacts may be parts of one file.
    let mut paths = std::collections::HashSet::new();
    members.retain(|(member, _)| member.before.is_some() || paths.insert(&member.path));
    let store = transaction.store.as_ref().filter(|_| approval.is_some());
    let versions = store.map_or(Ok(Vec::new()), |store| store.snapshots().list_versions(0))?;
    let read_version =
        |hash: Digest| match store.zip(versions.iter().rfind(|version| version.sha256 == hash)) {
            Some((store, version)) => store.snapshots().read_blob(version.blob),
            None => Ok(None),
        };
    let proposals = members
        .iter()
        .take(MAX_PROPOSALS)
        .map(|(member, approved)| build_proposal(context, member, *approved, read_version));
    let to_option = |choice: Choice| CardOption {
        effect: describe_effect(context, phase, &choice),
        command: NextAction::Decide {
            task: &task,
            option: &choice.id,
            card: &id,
            needs_note: false,
        }
        .to_string(),
        id: choice.id,
        label: choice.label,
        recommended: choice.recommended,
        needs_note: choice.note,
    };
    Ok(Some(Card {
        options: question.options.into_iter().map(to_option).collect(),
        id,
        task,
        question: question.text,
        risk: question.risk,
        needs_note: question.needs_note,
        proposal: proposals.collect::<Result<_>>()?,
        files_left_out: members.len().saturating_sub(MAX_PROPOSALS),
        findings: context.derived().findings[phase].clone(),
    }))
}

fn build_proposal(
    context: &SubjectContext,
    member: &Member,
    approved: Option<Digest>,
    read_version: impl Fn(Digest) -> Result<Option<Bytes>>,
) -> Result<Proposal> {
    let full_text = member.content().and_then(|content| content.text()).unwrap_or("");
    let diff = match approved {
        Some(hash) if Some(hash) == member.hash => Some(String::new()),
        Some(hash) => read_version(hash)?
            .and_then(|bytes| text::decode(&bytes))
            .map(|old| format_diff(&old, full_text)),
        None => None,
    };
    let get_text = |before: &Member| {
        before.content().and_then(|content| content.text()).unwrap_or_default().to_owned()
    };
    let diff =
        member.before.as_deref().map(|before| format_diff(&get_text(before), full_text)).or(diff);
    let text = truncate_text(full_text);
    Ok(Proposal {
        path: member.path.to_string(),
        sha256: member.content().map_or(String::new(), |content| content.digest.to_string()),
        words: text::count_words(full_text),
        is_hidden: context.deriver.rules.is_hidden(&member.path),
        cut: text.len() < full_text.len(),
        text,
        diff,
    })
}

fn format_diff(old: &str, new: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    let diff = diff.unified_diff().header("approved", "proposed").to_string();
    let truncated = truncate_text(&diff);
    if truncated.len() < diff.len() { truncated + Proposal::DIFF_CUT } else { diff }
}

fn truncate_text(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}

fn describe_effect(context: &SubjectContext, phase: PhaseId, choice: &Choice) -> String {
    if let Some(target) = &choice.back_to {
        return format!("sends `{target}` back");
    }
    let following = || context.route.phases.iter().filter(|later| later.after.contains(&phase));
    let ids: Vec<_> = following().map(|later| later.id.as_str()).collect();
    let formal = following()
        .flat_map(|later| &later.writes)
        .filter(|&&index| context.route.artifacts[index].formal);
    let paths: Vec<_> =
        formal.filter_map(|&index| Some(context.bind_globs(index)?.pattern.to_string())).collect();
    match (ids.join("`, `"), paths.join("`, `")) {
        (ids, _) if ids.is_empty() => format!("finishes `{}`", context.route.phases[phase].id),
        (ids, paths) if paths.is_empty() => format!("goes on to `{ids}`"),
        (ids, paths) => format!("goes on to `{ids}`, which writes `{paths}`"),
    }
}
