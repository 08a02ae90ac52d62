//! A subject's history: JSON Lines, each chained to the one before by its hash.

mod causality;
mod event;
mod manifest;
mod renames;
mod repair;

use std::sync::Arc;

pub(crate) use causality::{are_concurrent, list_ancestors};
pub(crate) use event::{
    Amendment, Binding, CommandRun, Event, EventBody, FORMAT_VERSION, FileWrite, GateFailure,
    Receipt, ScriptBinding, SendBack, Via,
};
pub use event::{Plan, Quorum};
pub(crate) use repair::LedgerRepair;

use crate::diagnostic::IoContext;
use crate::vfs::{Digest, Entry, ProjectPath, View};

pub(crate) const DIRECTORY: &str = ".gatefold/ledger";
pub(crate) const EXTENSION: &str = ".jsonl";
/// The file name for a route that runs once.
pub(crate) const SINGLETON_FILE_STEM: &str = "_";
/// Holds replaced content that a receipt binds, so that `verify --base` can replay that receipt.
pub(crate) const VERSIONS_DIRECTORY: &str = ".gatefold/versions";
const HASH_KEY: &[u8] = b",\"hash\":\"";
/// The key, 64 hex digits, and the closing quote and brace.
const HASH_FIELD_BYTES: usize = HASH_KEY.len() + 64 + 2;

/// Returns the path of a subject's ledger. `subject` is empty for a route that runs once.
pub(crate) fn get_path(route: &str, subject: &str) -> ProjectPath {
    let name = if subject.is_empty() { SINGLETON_FILE_STEM } else { subject };
    ProjectPath::new_unchecked(format!("{DIRECTORY}/{route}/{name}{EXTENSION}"))
}

pub(crate) fn get_version_path(hash: Digest) -> ProjectPath {
    ProjectPath::new_unchecked(format!("{VERSIONS_DIRECTORY}/{hash}"))
}

/// Returns the signature of a message, in base64.
pub(crate) type Signer = Arc<dyn Fn(&Event) -> crate::Result<String> + Send + Sync>;

/// The author and the time of an event.
#[derive(Clone, Default)]
pub(crate) struct Attribution {
    pub by: String,
    pub at: String,
    /// Signs the events that only a person may cause. `None` if the project has no signers.
    pub signer: Option<Signer>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Damage {
    pub line: usize,
    pub reason: String,
    /// A later release wrote it, so this one must not repair it.
    pub is_newer_format: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Ledger {
    /// Every valid event, with renames applied to its paths.
    pub events: Vec<Event>,
    pub damage: Option<Damage>,
    /// Every line except a partially written last one.
    text: Vec<u8>,
    /// One for each event.
    locations: Vec<Location>,
}

#[derive(Clone, Debug)]
struct Location {
    /// In the file, from 1.
    line: usize,
    /// In [`Ledger::text`].
    offset: usize,
}

impl Ledger {
    pub(crate) fn read(view: &dyn View, path: &str) -> Self {
        match view.read(path).0 {
            Entry::Missing => Self::default(),
            Entry::File(bytes) => Self::parse(&bytes),
            Entry::Unreadable(cause) => {
                let damage =
                    Damage { line: 1, reason: format!("it {cause}"), is_newer_format: false };
                Self { damage: Some(damage), ..Self::default() }
            }
        }
    }

    pub(crate) fn parse(bytes: &[u8]) -> Self {
        let mut ledger = Self { text: Vec::with_capacity(bytes.len()), ..Self::default() };

        for (number, line) in split_lines(bytes) {
            let problem = match decode_event(line) {
                Ok(event) => ledger.push_event(event, number).err().map(|reason| (reason, false)),
                Err(DecodeError::NewerFormat(version)) => {
                    Some((format!("it has format version {version}"), true))
                }
                Err(DecodeError::Edited) => Some(("this event was edited".into(), false)),
                Err(DecodeError::NotAnEvent) if line.starts_with(b"<<<<<<<") => {
                    Some(("two branches both worked on this subject".into(), false))
                }
                Err(DecodeError::NotAnEvent) => Some(("this line is not an event".into(), false)),
            };
            if let Some((reason, is_newer_format)) = problem {
                ledger
                    .damage
                    .get_or_insert(Damage { line: number, reason, is_newer_format })
                    .is_newer_format |= is_newer_format;
            }
            ledger.push_line(line);
        }
        ledger
    }

    /// Marks the ledger as damaged at the event at `index`, unless it already is.
    pub(crate) fn report_damage(&mut self, index: usize, reason: String) {
        let line = self.locations.get(index).map_or(1, |location| location.line);
        self.damage.get_or_insert(Damage { line, reason, is_newer_format: false });
    }

    pub(crate) fn get_line_number(&self, index: usize) -> usize {
        self.locations[index].line
    }

    fn get_line(&self, index: usize) -> &[u8] {
        let rest = &self.text[self.locations[index].offset..];
        &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())]
    }

    /// Returns the lines above the event at `index`.
    pub(crate) fn get_text_before(&self, index: usize) -> &[u8] {
        &self.text[..self.locations[index].offset]
    }

    /// Returns the event at `index` as it is stored, with no rename applied.
    pub(crate) fn get_stored_event(&self, index: usize) -> Event {
        decode_event(self.get_line(index)).unwrap_or_else(|_| self.events[index].clone())
    }

    /// Returns the file of a valid ledger of `subject` that has only the events at `indexes`.
    pub(crate) fn select_events(&self, indexes: &[usize], subject: &str) -> crate::Result<Vec<u8>> {
        let mut selected = Self::default();
        indexes.iter().for_each(|&index| selected.push_line(self.get_line(index)));
        let body = EventBody::Repair {
            covers: Digest::of(&selected.text),
            reopened: Vec::new(),
            parents: Vec::new(),
        };
        selected.append(subject, "", &Attribution::default(), body, false)
    }

    fn push_event(&mut self, event: Event, line: usize) -> Result<(), String> {
        let mut chained = event.prev == self.events.last().map(|last| last.hash);
        match &event.body {
            _ if self.is_covered_by(&event) => {
                (self.damage, chained) = (None, true);
            }
            EventBody::Rename { from, paths } => self
                .events
                .iter_mut()
                .for_each(|old| old.rename_subject(from, &event.subject, paths)),
            _ => {}
        }
        self.events.push(event);
        self.locations.push(Location { line, offset: self.text.len() });
        if chained {
            Ok(())
        } else {
            Err("the event before this one was removed, or is from another branch".into())
        }
    }

    fn is_covered_by(&self, event: &Event) -> bool {
        matches!(event.body, EventBody::Repair { covers, .. } if covers == Digest::of(&self.text))
    }

    fn push_line(&mut self, line: &[u8]) {
        self.text.extend_from_slice(line);
        self.text.push(b'\n');
    }

    /// Returns the file's bytes with one event appended. See [`Event::is_personal`] for `is_phase_personal`.
    pub(crate) fn append(
        mut self,
        subject: &str,
        phase: &str,
        attribution: &Attribution,
        body: EventBody,
        is_phase_personal: bool,
    ) -> crate::Result<Vec<u8>> {
        let mut event = Event {
            v: FORMAT_VERSION,
            subject: subject.into(),
            phase: phase.into(),
            by: attribution.by.clone(),
            at: attribution.at.clone(),
            body,
            prev: self.events.last().map(|last| last.hash),
            signature: None,
            hash: Digest::of(""),
        };
        event.v = event.get_required_version();
        if let Some(sign) =
            attribution.signer.as_ref().filter(|_| event.is_personal(is_phase_personal))
        {
            event.signature = Some(sign(&event)?);
        }
        let mut line = serde_json::to_vec(&event).with_io_context("encode an event of", subject)?;
        line.pop();
        let hash = Digest::of(&line);
        line.extend_from_slice(HASH_KEY);
        line.extend_from_slice(format!("{hash}\"}}").as_bytes());
        self.push_line(&line);
        Ok(self.text)
    }

    /// Returns the events since the subject was last retired. A new subject with the same name has
    /// no history.
    pub(crate) fn get_current_events(&self) -> &[Event] {
        let retired = self.events.iter().rposition(Event::retires_subject);
        &self.events[retired.map_or(0, |index| index + 1)..]
    }

    /// The events whose formal writes count here. Those of a renamed subject count under its new name.
    pub(crate) fn get_owned_events(&self) -> &[Event] {
        let moved = |event: &Event| matches!(event.body, EventBody::Retire { to: Some(_), .. });
        &self.events[self.events.iter().rposition(moved).map_or(0, |index| index + 1)..]
    }
}

/// Returns the non-empty lines with their 1-based numbers, except a partially written last one.
fn split_lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    let mut start = 0;
    (1..).zip(ends).filter_map(move |(number, end)| {
        let line = bytes[std::mem::replace(&mut start, end + 1)..end].trim_ascii();
        let is_partial =
            end == bytes.len() && matches!(decode_event(line), Err(DecodeError::NotAnEvent));
        (!line.is_empty() && !is_partial).then_some((number, line))
    })
}

enum DecodeError {
    NotAnEvent,
    Edited,
    NewerFormat(u64),
}

fn decode_event(line: &[u8]) -> Result<Event, DecodeError> {
    let hashed_bytes = memchr::memmem::rfind(line, HASH_KEY).map(|end| &line[..end]);
    // The hash would not cover a field after it.
    let ends_with_hash = hashed_bytes
        .is_some_and(|hashed_bytes| line.len() == hashed_bytes.len() + HASH_FIELD_BYTES);
    match serde_json::from_slice::<Event>(line) {
        Ok(event)
            if (1..=FORMAT_VERSION).contains(&event.v)
                && ends_with_hash
                && hashed_bytes.map(Digest::of) == Some(event.hash) =>
        {
            Ok(event)
        }
        _ => {
            let value: serde_json::Value =
                serde_json::from_slice(line).map_err(|_| DecodeError::NotAnEvent)?;
            let intact = hashed_bytes
                .is_some_and(|hashed_bytes| value["hash"] == Digest::of(hashed_bytes).to_string());
            match value["v"].as_u64() {
                Some(version) if intact && version > FORMAT_VERSION.into() => {
                    Err(DecodeError::NewerFormat(version))
                }
                _ => Err(DecodeError::Edited),
            }
        }
    }
}

/// Returns the current UTC time in whole seconds, as stored records hold it.
pub(crate) fn format_current_time() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::{Attribution, EventBody, Ledger};

    #[test]
    fn a_field_after_the_hash_is_an_edit() {
        let body = EventBody::Retry { note: None };
        let bytes = Ledger::default().append("note/a", "", &Attribution::default(), body, false);
        let text = String::from_utf8(bytes.unwrap())
            .unwrap()
            .replace("\"}\n", "\",\"phase\":\"draft\"}\n");
        assert_eq!(Ledger::parse(text.as_bytes()).damage.unwrap().reason, "this event was edited");
    }
}
