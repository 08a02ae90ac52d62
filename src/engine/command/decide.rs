//! Answering a decision, as a person or by the proxy policy.

use crate::derive::{
    Question, RETRY, Risk, SubjectContext, compute_card_id, format_start_command, get_question,
    list_exhausted_gates,
};
use crate::diagnostic::{Finding, code, suggest_name};
use crate::engine::{Done, ReadTransaction, Transaction};
use crate::rules::config::Proxy;
use crate::rules::{Choice, PhaseId, RuleSet, TaskId, Who};
use crate::transition::{AuthorizedTask, Change, ProjectIntent, Submission, TaskIntent, authorize};
use crate::vfs::to_nfc;
use crate::{Error, Result, transition};

/// A person's answer to a decision.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub option: String,
    pub note: Option<String>,
    /// The card that they read. The answer is refused if that card is no longer valid.
    pub card: Option<String>,
}

pub(crate) fn decide_task(transaction: &Transaction, name: &str, answer: &Answer) -> Result<Done> {
    let (context, phase) = transaction.load_task(name)?;
    let intent = TaskIntent::Decide { card: answer.card.as_deref() };
    let task = transaction.authorize_task(&context, phase, intent)?;
    transaction.commit_task(&task, &build_answer(&task, answer)?)
}

/// Answers each of `cards` on top of the answers before it, and commits them together.
pub(crate) fn decide_batch(
    transaction: &Transaction,
    only: &str,
    cards: &[String],
    answer: &Answer,
) -> Result<Vec<Done>> {
    let authorized = authorize(transaction, ProjectIntent::AnswerBatch)?;
    let (mut total, mut completed) = (Change::from_files(&authorized, []), Vec::new());
    for (name, card) in find_batch(transaction, only, cards, &answer.option)? {
        let current = transaction.with_view(total.preview(&transaction.deriver).view);
        let (context, phase) = current.load_task(&name)?;
        let task =
            current.authorize_task(&context, phase, TaskIntent::Decide { card: Some(&card) })?;
        let change = build_answer(&task, answer)?;
        completed
            .push(Done::new(&name, &change).with_state(&task, &change.preview(&current.deriver)));
        total.merge(change);
    }
    transaction.commit(only, &total).map(|_| completed)
}

fn build_answer<'t>(task: &AuthorizedTask<'t>, answer: &Answer) -> Result<Change<'t>> {
    let (context, phase, question) = (task.context, task.phase, require_question(task)?);
    let choice = find_option(&question, &to_nfc(&answer.option), || {
        format!("`{}` is not an option here", answer.option)
    })?;
    let note = answer.note.clone().filter(|note| !note.trim().is_empty());
    if question.needs_note_for(&choice) {
        super::require_reason(note.as_deref().unwrap_or(""), "--note")?;
    }
    match (task.state.phases[phase].is_exhausted, choice.id.as_str()) {
        (true, RETRY) => transition::retry_phase(task, note),
        (true, _) => {
            let codes: Vec<_> =
                list_exhausted_gates(context, phase).map(|gate| gate.code.clone()).collect();
            transition::waive_phase_gates(
                task,
                &codes,
                note.as_deref().unwrap_or("it was out of rounds"),
                Vec::new(),
            )
        }
        (false, _) => transition::complete(
            task,
            Submission { choice: Some(choice), note, ..Submission::default() },
        ),
    }
}

/// Returns the task of each of `cards`, with the card. Each must be selected, and offer `option`.
fn find_batch(
    transaction: &ReadTransaction,
    only: &str,
    cards: &[String],
    option: &str,
) -> Result<Vec<(String, String)>> {
    let state = transaction.get_state();
    let (selector, mut batch) = (state.parse_selector(&transaction.deriver, only)?, Vec::new());
    for cell in state.list_ready().filter(|&cell| state.is_selected(Some(&selector), cell)) {
        let context = transaction.deriver.create_context(&state.get_task(cell).subject);
        let card = compute_card_id(&context, cell.phase)?;
        if let Some(question) = get_question(&context, cell.phase, state.get_state(cell))?
            .filter(|_| cards.contains(&card))
        {
            let task = state.format_task(cell);
            find_option(&question, &to_nfc(option), || {
                format!("`{option}` is not an option of `{task}`")
            })?;
            batch.push((task, card));
        }
    }
    match cards.iter().find(|card| batch.iter().all(|(_, found)| found != *card)) {
        Some(card) => Err(Error::refused(
            code::CARD_VOID,
            format!("`{only}` has no card `{card}` now, so nothing was answered"),
            "read the present ones with `gatefold cards`",
        )),
        None => Ok(batch),
    }
}

/// Returns the `[[proxy]]` entry for the task, unless the phase is reserved for a person.
pub(crate) fn find_proxy<'c>(rules: &'c RuleSet, task: &TaskId) -> Option<&'c Proxy> {
    let names =
        [task.format(rules), rules.routes[task.subject.route].format_task_id("", task.phase)];
    let proxy = names
        .iter()
        .find_map(|name| rules.proxies.iter().find(|proxy| proxy.task.value == *name))?;
    let phase = task.get_phase(rules);
    (phase.who != Who::Person && phase.get_quorum().is_none()).then_some(proxy)
}

pub(super) fn decide_by_proxy(
    transaction: &Transaction,
    context: &SubjectContext,
    phase: PhaseId,
    proxy: &Proxy,
) -> Result<Done> {
    let task = transaction.authorize_task(context, phase, TaskIntent::DecideByProxy)?;
    let question = require_question(&task)?;
    let leave_to_person = |message: &str| {
        let fix = format!("a person runs `{}`", format_start_command(context, phase));
        Error::Refused(vec![Finding::new(code::PERSON_REQUIRED, message, fix).into_warning()])
    };
    if question.risk != Risk::Low {
        return Err(leave_to_person(
            "the proxy policy answers only low-risk decisions, and this is not one",
        ));
    }
    let option = proxy.select_option(&question.options).ok_or_else(|| {
        leave_to_person(
            "the proxy policy takes the recommended option, and there is not exactly one",
        )
    })?;
    let choice = find_option(&question, option, || {
        format!("the proxy policy's answer `{option}` is not an option")
    })?;
    let note = Some("by the proxy policy in gatefold.toml".into());
    let change = transition::complete(
        &task,
        Submission { choice: Some(choice), note, ..Submission::default() },
    )?;
    transaction.commit_task(&task, &change)
}

fn require_question(task: &AuthorizedTask) -> Result<Question> {
    let not_a_decision = || {
        Error::usage(
            format!("`{}` is not a decision", task.context.task_id(task.phase)),
            "see `gatefold cards`",
        )
    };
    get_question(task.context, task.phase, task.state.phases[task.phase])?
        .ok_or_else(not_a_decision)
}

fn find_option(
    question: &Question,
    id: &str,
    describe_error: impl FnOnce() -> String,
) -> Result<Choice> {
    let known = question.options.iter().map(|option| option.id.as_str());
    let option = question.options.iter().find(|option| option.id == id).cloned();
    option
        .ok_or_else(|| Error::refused(code::NOT_ALLOWED, describe_error(), suggest_name(id, known)))
}
