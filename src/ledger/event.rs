//! What a ledger line holds. These types are the stored format: see `docs/ledger.md`.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Finding, IoContext};
use crate::vfs::{Digest, ProjectPath};

/// The latest format. An event carries the earliest one that gives it the right meaning.
pub(crate) const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub v: u32,
    /// `route/subject`, so that a ledger copied to another subject is rejected.
    pub subject: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub phase: String,
    pub by: String,
    /// Informational: no state depends on it.
    pub at: String,
    #[serde(flatten)]
    pub body: EventBody,
    pub prev: Option<Digest>,
    /// The SSH signature of [`Self::to_signed_bytes`] by the principal `by`, in base64.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Covers the line up to this field, which is added to the text last.
    #[serde(skip_serializing)]
    pub hash: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "most events are receipts")]
pub(crate) enum EventBody {
    Receipt(Receipt),
    Skip {
        reason: String,
    },
    Reopen {
        reason: String,
    },
    SendBack(SendBack),
    /// Ends the send-backs that the task `from` made to this phase: under one gate, or all.
    Withdraw {
        from: String,
        code: Option<String>,
    },
    /// Starts a fresh count of rounds.
    Retry {
        note: Option<String>,
    },
    Waive {
        code: String,
        reason: String,
        /// The hash of the phase's bound inputs and outputs.
        content: Digest,
        /// The hash of everything that the gate read. Release 0.1.0 wrote none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reads: Option<Digest>,
    },
    /// A person accepted the current content of formal files.
    Accept {
        writes: Vec<FileWrite>,
    },
    /// `complete` refused work whose files would otherwise count as done.
    Refusal {
        findings: Vec<Finding>,
    },
    /// Commands ran on the phase's content, and gave no receipt.
    Check {
        commands: Vec<CommandRun>,
        /// The inputs, where no receipt has them.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reads: Vec<Binding>,
    },
    Amend(Amendment),
    /// A lifted seal holds again, with no new receipt needed.
    Seal {
        skipped: Vec<String>,
    },
    /// This ledger continues that of the subject `from`, whose files moved.
    Rename {
        from: String,
        paths: BTreeMap<ProjectPath, ProjectPath>,
    },
    /// The subject was removed permanently, or was renamed to `to`. With a phase, only that phase was
    /// removed from the rules.
    Retire {
        reason: String,
        to: Option<String>,
    },
    /// The subject's execution plan. It replaces any earlier plan.
    Plan {
        plan: Plan,
        /// The phases that the plan omits but the rules require, each with its gates' codes.
        injected: BTreeMap<String, Vec<String>>,
    },
    /// Marks the preceding lines as valid, although they need not form one chain.
    Repair {
        covers: Digest,
        reopened: Vec<String>,
        /// The last event of each history that it joins. Release 0.1.0 wrote none.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        parents: Vec<Digest>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub via: Via,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<Binding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<FileWrite>,
    /// The script, command or question, with the settings and answers that it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recipe: Option<Digest>,
    /// For an action. Where present, it is checked instead of `recipe`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub script: Option<ScriptBinding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The gates that rejected earlier work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<GateFailure>,
    /// On a seal: the phases before it that were skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
    /// The later phases whose outputs it wrote, and whose receipt it therefore is too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub included: Vec<String>,
    /// Where the agent run that produced it is recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The work was done in a worktree, so its author could not write the project.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub worktree: bool,
    /// On an answer to a decision with `approvers`. It counts once enough of them gave the same one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandRun>,
}

/// What a gate's command found in one content.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CommandRun {
    pub code: String,
    /// Covers the argv, the gate's script and the content.
    pub key: Digest,
    /// With no error among them, it passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quorum {
    pub count: usize,
    pub approvers: Vec<String>,
}

/// What a person's edit of finished work does to one subject.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Amendment {
    /// The person declared that the meaning is unchanged.
    pub minor: bool,
    /// The files that changed, other than by this subject's actions.
    pub edits: Vec<FileWrite>,
    /// The changes to this subject's outputs, each with its phase.
    pub writes: Vec<FileWrite>,
    /// By phase: what replaces its latest receipt, bound to the new content.
    pub receipts: BTreeMap<String, Receipt>,
    pub reopened: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Via {
    #[default]
    Worker,
    Engine,
    Adoption,
    Proxy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScriptBinding {
    /// Covers the reachable code, and the rule files, settings and answers that it read.
    pub sha256: Digest,
    /// Paths within `rules/`. A trailing `/` marks a directory listing.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub rule_files: BTreeSet<String>,
}

/// An artifact's content at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Binding {
    pub artifact: String,
    pub path: String,
    /// Of the file, or of a glob's or list's members together. `None`: absent.
    pub sha256: Option<Digest>,
    /// Of the section, key or item that it is narrowed to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Digest>,
    /// The members, so that a finding can name the changed one. Omitted for large sets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<ProjectPath, Digest>,
    /// For a large set: the hashes of the manifest chunks that list its members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifest: Vec<Digest>,
}

impl Binding {
    /// Returns the hash of the bound part, or of the whole content if no part is bound.
    pub(crate) fn get_bound_hash(&self) -> Option<Digest> {
        self.part.or(self.sha256)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FileWrite {
    pub path: ProjectPath,
    pub before: Option<Digest>,
    pub after: Option<Digest>,
    /// Present on a formal file: the events that wrote it last, in any ledger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<Vec<Digest>>,
    /// The phase whose output it is, if that is not the event's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GateFailure {
    pub code: String,
    /// The task that must be done again.
    pub task: String,
    pub findings: Vec<Finding>,
    /// The last round: nothing goes back until a person decides.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exhausted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SendBack {
    pub from: String,
    pub code: String,
    pub rejected: Vec<Binding>,
    pub findings: Vec<Finding>,
    /// The sender's outputs, which the next worker gets to read.
    pub evidence: Vec<ProjectPath>,
}

/// An execution plan. Phases are named by id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Plan {
    pub reason: String,
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// In order. The phases of one step may run side by side.
    pub steps: Vec<Vec<String>>,
    /// The optional phases to skip, each with its reason.
    pub skip: BTreeMap<String, String>,
    /// How many times in a row each phase may reject work before a person decides.
    pub rounds: BTreeMap<String, u32>,
}

impl Receipt {
    /// Returns whether both are the same result for the same inputs, whoever made them.
    pub(crate) fn has_same_result(&self, other: &Self) -> bool {
        fn list_hashes(receipt: &Receipt) -> impl Iterator<Item = Option<Digest>> {
            receipt.reads.iter().chain(&receipt.outputs).map(Binding::get_bound_hash)
        }
        (&self.option, self.recipe) == (&other.option, other.recipe)
            && self.failed.is_empty()
            && other.failed.is_empty()
            && list_hashes(self).eq(list_hashes(other))
    }
}

impl FileWrite {
    pub(crate) fn new(path: ProjectPath, before: Option<Digest>, after: Option<Digest>) -> Self {
        Self { path, before, after, follows: None, phase: None }
    }
}

impl Event {
    pub(crate) fn receipt(&self) -> Option<&Receipt> {
        match &self.body {
            EventBody::Receipt(receipt) => Some(receipt),
            _ => None,
        }
    }

    pub(crate) fn writes(&self) -> &[FileWrite] {
        match &self.body {
            EventBody::Receipt(Receipt { writes, .. })
            | EventBody::Accept { writes }
            | EventBody::Amend(Amendment { writes, .. }) => writes,
            _ => &[],
        }
    }

    /// Returns the phases that must be done again after this event, besides its own.
    pub(crate) fn list_reopened(&self) -> &[String] {
        match &self.body {
            EventBody::Repair { reopened, .. } | EventBody::Amend(Amendment { reopened, .. }) => {
                reopened
            }
            _ => &[],
        }
    }

    /// Returns the ids of the phases whose state it changes.
    pub(crate) fn list_phases(&self) -> impl Iterator<Item = &str> {
        let amended = match &self.body {
            EventBody::Amend(amendment) => Some(amendment.receipts.keys()),
            _ => None,
        };
        let phases = [&self.phase]
            .into_iter()
            .chain(self.list_reopened())
            .chain(amended.into_iter().flatten());
        phases.map(String::as_str).filter(|phase| !phase.is_empty())
    }

    /// Whether it is about `phase`: its own, or one that its receipt includes.
    pub(crate) fn concerns(&self, phase: &str) -> bool {
        self.phase == phase
            || self.receipt().is_some_and(|receipt| receipt.included.iter().any(|id| id == phase))
    }

    pub(crate) fn reopens(&self, phase: &str) -> bool {
        (matches!(self.body, EventBody::Reopen { .. }) && self.phase == phase)
            || self.list_reopened().iter().any(|id| id == phase)
    }

    pub(crate) fn list_command_runs(&self) -> impl Iterator<Item = &CommandRun> {
        let (own, amended) = match &self.body {
            EventBody::Receipt(Receipt { commands, .. }) | EventBody::Check { commands, .. } => {
                (commands.as_slice(), None)
            }
            EventBody::Amend(amendment) => (&[][..], Some(amendment.receipts.values())),
            _ => (&[][..], None),
        };
        own.iter().chain(amended.into_iter().flatten().flat_map(|receipt| &receipt.commands))
    }

    pub(crate) fn is_adoption(&self) -> bool {
        matches!(
            self.body,
            EventBody::Accept { .. } | EventBody::Receipt(Receipt { via: Via::Adoption, .. })
        )
    }

    /// Returns whether it ends the history of the whole subject.
    pub(crate) fn retires_subject(&self) -> bool {
        matches!(self.body, EventBody::Retire { .. }) && self.phase.is_empty()
    }

    /// Returns whether only a person may cause it. `is_phase_personal` says so of the phase's work.
    pub(crate) fn is_personal(&self, is_phase_personal: bool) -> bool {
        match &self.body {
            EventBody::Receipt(Receipt { via: Via::Proxy, .. }) => false,
            EventBody::Receipt(Receipt { via: Via::Adoption, .. }) => true,
            EventBody::Receipt(_) | EventBody::Skip { .. } => is_phase_personal,
            EventBody::SendBack(_)
            | EventBody::Refusal { .. }
            | EventBody::Check { .. }
            | EventBody::Seal { .. }
            | EventBody::Plan { .. } => false,
            EventBody::Reopen { .. }
            | EventBody::Withdraw { .. }
            | EventBody::Retry { .. }
            | EventBody::Waive { .. }
            | EventBody::Accept { .. }
            | EventBody::Amend(_)
            | EventBody::Rename { .. }
            | EventBody::Retire { .. }
            | EventBody::Repair { .. } => true,
        }
    }

    pub(super) fn get_required_version(&self) -> u32 {
        match &self.body {
            EventBody::Amend(_)
            | EventBody::Refusal { .. }
            | EventBody::Check { .. }
            | EventBody::Receipt(Receipt { quorum: Some(_), .. }) => 2,
            EventBody::Receipt(receipt)
                if !receipt.commands.is_empty() || !receipt.included.is_empty() =>
            {
                2
            }
            EventBody::Retire { .. } if !self.phase.is_empty() => 2,
            _ => 1,
        }
    }

    /// Returns the event as compact JSON, with `prev` and without `signature` and `hash`.
    pub(crate) fn to_signed_bytes(&self) -> crate::Result<Vec<u8>> {
        serde_json::to_vec(&Self { signature: None, ..self.clone() })
            .with_io_context("encode an event of", &self.subject)
    }

    /// The `type` that the line carries.
    pub(crate) fn kind(&self) -> &'static str {
        match self.body {
            EventBody::Receipt(_) => "receipt",
            EventBody::Skip { .. } => "skip",
            EventBody::Reopen { .. } => "reopen",
            EventBody::SendBack(_) => "send-back",
            EventBody::Withdraw { .. } => "withdraw",
            EventBody::Retry { .. } => "retry",
            EventBody::Waive { .. } => "waive",
            EventBody::Accept { .. } => "accept",
            EventBody::Refusal { .. } => "refusal",
            EventBody::Check { .. } => "check",
            EventBody::Amend(_) => "amend",
            EventBody::Seal { .. } => "seal",
            EventBody::Rename { .. } => "rename",
            EventBody::Retire { .. } => "retire",
            EventBody::Plan { .. } => "plan",
            EventBody::Repair { .. } => "repair",
        }
    }

    /// The reason or note that the event's author gave.
    pub(crate) fn reason(&self) -> Option<&str> {
        let reason = match &self.body {
            EventBody::Receipt(Receipt { note, .. }) | EventBody::Retry { note } => {
                note.as_ref()?
            }
            EventBody::Skip { reason } | EventBody::Reopen { reason } => reason,
            EventBody::Waive { reason, .. } | EventBody::Retire { reason, .. } => reason,
            EventBody::Plan { plan, .. } => &plan.reason,
            _ => return None,
        };
        (!reason.is_empty()).then_some(reason)
    }

    pub(crate) fn code(&self) -> Option<&str> {
        match &self.body {
            EventBody::SendBack(SendBack { code, .. }) | EventBody::Waive { code, .. } => {
                Some(code)
            }
            _ => None,
        }
    }
}
