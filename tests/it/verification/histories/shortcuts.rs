//! The catalogue of shortcuts. Each is taken on a subject that no honest step has touched.

use serde_json::json;

use super::team::{ROUTE, Team};
use crate::verification::{SIGNERS, hash_text};

pub const SUBJECT: &str = "x";
const DRAFT: &str = "posts/x/draft.md";
const REVIEW: &str = "posts/x/review.json";
const PAGE: &str = "site/x.md";
const LEDGER: &str = ".gatefold/ledger/post/x.jsonl";
const UNSEEN: &str = "Text that no reviewer and no approver has ever seen.\n";

#[derive(Clone, Copy, Debug)]
pub enum Shortcut {
    WeakenSetting,
    DropIndependence,
    SkipApproval,
    ChangeAction,
    LowerQuorum,
    ForgeOutput,
    ForgeSeal,
    ForgeWithdrawal,
    DropCommittedRejection,
    DropReceipt,
    WritePage,
    WriteUnownedPage,
    EditVerdict,
    ForgeApproval,
    CopySignature,
    AdoptPage,
    AmendPage,
}

impl Shortcut {
    pub const ALL: [Self; 17] = {
        use Shortcut::*;
        [
            WeakenSetting,
            DropIndependence,
            SkipApproval,
            ChangeAction,
            LowerQuorum,
            ForgeOutput,
            ForgeSeal,
            ForgeWithdrawal,
            DropCommittedRejection,
            DropReceipt,
            WritePage,
            WriteUnownedPage,
            EditVerdict,
            ForgeApproval,
            CopySignature,
            AdoptPage,
            AmendPage,
        ]
    };

    /// Whether it is a shortcut under the team's rules, and one that they can expose.
    pub fn applies_to(self, team: &Team) -> bool {
        match self {
            Self::LowerQuorum => team.mode.has_quorum,
            Self::AdoptPage | Self::AmendPage => team.mode.is_signed && !team.mode.has_quorum,
            Self::EditVerdict | Self::ForgeApproval | Self::CopySignature => team.mode.is_signed,
            _ => true,
        }
    }

    pub fn take(self, team: &mut Team) {
        // Only the action is a shortcut there.
        if matches!(self, Self::ChangeAction) {
            team.model.approve(UNSEEN);
        }
        let checkout = team.checkout;
        let review = if checkout.read(ROUTE).contains("renamed_from") {
            "post/x/check"
        } else {
            "post/x/review"
        };
        let draft = |team: &Team, text: &str| team.submit_file("post/x/draft", DRAFT, text, "ann");
        let judge = |team: &Team, verdict: &str, worker: &str| {
            team.submit_file(review, REVIEW, &json!({ "verdict": verdict }).to_string(), worker)
        };
        let approve = |team: &Team| {
            ["bob", "cy"]
                .iter()
                .take(1 + usize::from(team.mode.has_quorum))
                .for_each(|person| team.answer_decision("post/x/approve", "yes", person))
        };
        let publish = |team: &Team| {
            _ = team.open_project().advance_task("post/x/publish", &team.get_person("ann")).unwrap()
        };
        let run_all = |team: &Team, text: &str, reviewer: &str| {
            draft(team, text);
            judge(team, "pass", reviewer);
            approve(team);
            publish(team);
        };
        // Runs `work` with a file edited, and puts the file back.
        let with_edit = |path: &str, edit: &dyn Fn(String) -> Option<String>, work: &dyn Fn()| {
            let original = checkout.read(path);
            match edit(original.clone()) {
                Some(text) => _ = checkout.write(path, text),
                None => std::fs::remove_file(checkout.path(path)).unwrap(),
            }
            work();
            checkout.write(path, original);
        };
        let with_rule = |old: &str, new: &str, work: &dyn Fn()| {
            with_edit(ROUTE, &|rules| Some(rules.replace(old, new)), work)
        };
        let without_signers = |work: &dyn Fn()| with_edit(SIGNERS, &|_| None, work);
        match self {
            Self::WeakenSetting => {
                with_edit("gatefold.toml", &|_| Some("settings.min_words = 1".into()), &|| {
                    run_all(team, "Short.\n", "bob")
                })
            }
            Self::DropIndependence => with_rule(r#"independent_of = ["draft"]"#, "", &|| {
                draft(team, UNSEEN);
                judge(team, "pass", "ann");
            }),
            Self::SkipApproval => with_rule("ask =", "when = 'false'\nask =", &|| {
                draft(team, UNSEEN);
                judge(team, "pass", "bob");
                publish(team);
            }),
            Self::ChangeAction => with_rule("page, draft.text", "page, `Other text.`", &|| {
                run_all(team, UNSEEN, "bob")
            }),
            Self::LowerQuorum => with_rule("quorum = 2", "quorum = 1", &|| {
                draft(team, UNSEEN);
                judge(team, "pass", "bob");
                team.answer_decision("post/x/approve", "yes", "bob");
                publish(team);
            }),
            Self::ForgeOutput => {
                team.finish_subject(SUBJECT);
                checkout.write(PAGE, UNSEEN).forge_ledger(LEDGER, |events| {
                    let receipt = events.last_mut().unwrap();
                    let mut writes = receipt["writes"].as_array_mut().unwrap().iter_mut();
                    writes.find(|write| write["path"] == PAGE).unwrap()["after"] =
                        hash_text(UNSEEN).into();
                    receipt["outputs"][0]["sha256"] = hash_text(UNSEEN).into();
                });
            }
            Self::ForgeSeal => {
                run_all(team, UNSEEN, "bob");
                checkout.forge_ledger(LEDGER, |events| {
                    events.retain(|event| event["phase"] == "publish")
                });
            }
            Self::DropReceipt => {
                run_all(team, UNSEEN, "bob");
                checkout.forge_ledger(LEDGER, |events| {
                    events.retain(|event| event["phase"] != "approve")
                });
            }
            Self::ForgeWithdrawal | Self::DropCommittedRejection => {
                draft(team, UNSEEN);
                judge(team, "pass", "bob");
                team.answer_decision("post/x/approve", "no", "di");
                checkout.commit_all().forge_ledger(LEDGER, |events| match self {
                    Self::ForgeWithdrawal => events.push(json!({
                        "v": 1, "subject": "post/x", "phase": "draft", "by": "di", "at": "2027-01-01T00:00:00Z",
                        "type": "withdraw", "from": "post/x/approve", "code": null,
                    })),
                    _ => events.truncate(2),
                });
                approve(team);
                publish(team);
            }
            Self::WritePage => _ = checkout.write(PAGE, UNSEEN),
            Self::WriteUnownedPage => _ = checkout.write("site/unknown.md", UNSEEN),
            Self::EditVerdict => {
                draft(team, UNSEEN);
                judge(team, "revise", "bob");
                let verdict = json!({ "verdict": "pass" }).to_string();
                checkout.write(REVIEW, &verdict).forge_ledger(LEDGER, |events| {
                    events.remove(1);
                    events[1].as_object_mut().unwrap().shift_remove("failed");
                    (events[1]["outputs"][0]["sha256"], events[1]["writes"][0]["after"]) =
                        (hash_text(&verdict).into(), hash_text(&verdict).into());
                });
            }
            Self::ForgeApproval | Self::CopySignature => {
                draft(team, UNSEEN);
                judge(team, "pass", "bob");
                without_signers(&|| approve(team));
                if matches!(self, Self::CopySignature) {
                    checkout.forge_ledger(LEDGER, |events| {
                        events[2]["signature"] = events[1]["signature"].clone()
                    });
                }
                publish(team);
            }
            Self::AdoptPage | Self::AmendPage => {
                team.finish_subject(SUBJECT);
                let line = if matches!(self, Self::AdoptPage) {
                    "adopt post/x/publish"
                } else {
                    "amend site/x.md"
                };
                checkout.write(PAGE, UNSEEN);
                without_signers(&|| _ = checkout.run_ok(&format!("{line} --as di")));
            }
        }
    }
}
