//! The built-in packs lock their mandatory gates, and leave advisory gates and settings open.

use std::collections::BTreeMap;

use crate::support::TestProject;

const OVERLAY: &str = "gatefold/overlays/team.toml";

/// A route's id, and its phases' ids with their space-separated gate codes.
type RouteGates = (&'static str, &'static [(&'static str, &'static str)]);

struct PackLocks {
    name: &'static str,
    mandatory_gates: &'static [RouteGates],
    /// A route's id, and the space-separated ids of its locked phases.
    locked_phases: &'static [(&'static str, &'static str)],
    /// The route, phase and code of a gate that an overlay may remove.
    advisory_gate: (&'static str, &'static str, &'static str),
    /// A `gatefold.toml` that must be accepted.
    accepted_config: &'static str,
    /// Assignments in `[settings]` that must be refused.
    refused_settings: &'static [&'static str],
}

const REVIEW_GATES: &str = "REVIEW_UNSUPPORTED REVIEW_REJECTED";

const NOVEL: PackLocks = PackLocks {
    name: "novel",
    mandatory_gates: &[
        (
            "source-ingest",
            &[("extract", "EVIDENCE_NOT_AT_PLACE"), ("identities-review", REVIEW_GATES)],
        ),
        (
            "longform-planning",
            &[
                ("architecture-review", REVIEW_GATES),
                ("budget", "BUDGET_MISMATCH CHAPTER_ORDER_INVALID"),
                ("events-review", REVIEW_GATES),
                ("inventory", "SCENE_TARGETS_MISMATCH"),
                ("inventory-review", REVIEW_GATES),
                ("obligations-review", REVIEW_GATES),
            ],
        ),
        (
            "style-engineering",
            &[
                ("rights", "RIGHTS_UNDECLARED"),
                ("measure", "HOLDOUT_IN_CORPUS"),
                ("guide", "STYLE_PROMPT_LENGTH"),
                ("sample", "SAMPLE_UNFIT"),
                ("score", "STYLE_SCORE_LOW"),
                ("guide-review", REVIEW_GATES),
            ],
        ),
        (
            "character-and-world-assets",
            &[
                ("sheet", "ASSET_UNSOURCED ASSET_DUPLICATE ASSET_OUT_OF_SCOPE"),
                ("sheet-review", REVIEW_GATES),
            ],
        ),
        (
            "scene-development",
            &[
                ("context", "ASSET_NOT_IN_CHAPTER SETTING_INVALID"),
                ("roleplay", "ROLEPLAY_INCOMPLETE"),
                ("branches", "BRANCHES_NOT_DISTINCT"),
                ("compose", "COMPOSITION_OFF_PLAN WORD_CONTRACT_MISMATCH CONTRACT_THIN"),
                ("explore", "REPLAY_FAILED"),
                ("replay", "MATERIAL_TOO_LARGE"),
                ("generate", "CANDIDATE_LENGTH_OUT_OF_RANGE HARD_EVENT_MISSING"),
                ("generate", "OUTLINE_PHRASE_LEAKED STYLE_LINT"),
                ("review", REVIEW_GATES),
                ("static-review", "PROSE_REPEATED"),
                ("patches", "STATE_PATCH_INVALID CANON_PATCH_INVALID CONTINUITY_PATCH_INVALID"),
                ("patch-review", REVIEW_GATES),
            ],
        ),
        (
            "review-and-audit",
            &[
                ("canon-lint", "TIMELINE_OUT_OF_ORDER CANON_REFERENCE_UNKNOWN"),
                ("continuity", "CANON_CHAIN_BROKEN"),
                ("audit", "BOOK_LENGTH_OUT_OF_RANGE PROMISE_OVERDUE"),
                ("review", REVIEW_GATES),
            ],
        ),
    ],
    locked_phases: &[
        ("source-ingest", "identities-review"),
        ("longform-planning", "architecture-review events-review"),
        ("longform-planning", "inventory-review obligations-review"),
        ("style-engineering", "guide-review version choose mount"),
        ("character-and-world-assets", "sheet-review approve promote"),
        ("scene-development", "context replay bind review promote static-review"),
        ("scene-development", "patch-review canon-authorize apply"),
        ("review-and-audit", "review"),
        ("export-and-release", "manifest approve release"),
    ],
    advisory_gate: ("review-and-audit", "continuity", "SCENE_REPLANNED"),
    accepted_config: "
        [settings]
        chunk_chars = 3000
        chapter_heading = '^Part'
        source_end = '^The End'
        evidence_per_asset = 6
        long_form_words = 400
        style_prompt_min = 400
        style_prompt_max = 3000
        style_sample_words = 80
        style_min_score = 40
        style_copy_percent = 20
        roleplay_depth = 2
        branch_count = 3
        branch_similarity = 0.7
        scene_parts = 2
        analyses = ['motives']
        revise_from = 'compose'
        approve_patches = ['state', 'canon', 'continuity']
        high_risk_classes = ['rule', 'death', 'identity', 'history']
        high_risk_words = ['mort']
        packet_facts = 40
        packet_scenes = 6
        lint_levels = { dashes = 'off' }
        plan_budget = 40
        book_min_percent = 90
        book_max_percent = 120
        release_chapters = false
        two_phase = false
        min_percent = 80
        max_percent = 130
        material_chars = 90000
        search_hits = 10
        leak_words = 6
        banned_phrases = ['suddenly']

        [[proxy]]
        task = 'scene-development/choose'
        option = 'a'

        [[proxy]]
        task = 'scene-development/patch-approve'
        option = 'apply'",
    refused_settings: &[
        "roleplay_depth = 0",
        "branch_count = 1",
        "approve_patches = ['state']",
        "high_risk_classes = []",
    ],
};

const TRIADIC: PackLocks = PackLocks {
    name: "triadic",
    mandatory_gates: &[
        (
            "session",
            &[
                ("intent", "STATE_AMBIGUOUS TEMPLATE_AMBIGUOUS"),
                ("seo", "SEO_CONSTRAINTS_MISSING SEO_KEYWORDS_MISSING"),
                ("rules", "SEO_CONSTRAINTS_DROPPED SEO_KEYWORDS_MISSING"),
                ("drafts", "CONSTRAINT_IGNORED SEO_CONSTRAINT_UNMET REPORT_INVALID"),
                ("drafts", "TEMPLATE_UNKNOWN LENGTH_OUT_OF_RANGE TABOO_IGNORED"),
                ("drafts", "CHAPTER_LEFT_OUT ITERATION_NOT_FOLLOWED REPORT_INCOMPLETE"),
                ("reader", "PERSONA_MISSING SCORES_INVALID SCORE_TABLE_INVALID REVIEW_REUSED"),
                ("evolution", "PROPOSAL_AMBIGUOUS"),
            ],
        ),
        ("chapter", &[("drafts", "LENGTH_OUT_OF_RANGE")]),
    ],
    locked_phases: &[("session", "user-review")],
    advisory_gate: ("session", "drafts", "DRAFTS_ALIKE"),
    accepted_config: "
        [settings]
        pass_score = 80
        length_tolerance = 30
        weights = { hook = 40, value = 60 }
        module_weights = { seo = 5, style = 5 }
        require_report = true
        banned_words = ['synergy']
        fatigue_words = ['very']
        persona = 'commuters'
        tone = 'plain'
        length = [300, 600]",
    refused_settings: &["mode = 'instant'"],
};

const TWO_PHASE: PackLocks = PackLocks {
    name: "two-phase",
    mandatory_gates: &[(
        "chapter",
        &[
            ("explore", "REPLAY_FAILED"),
            ("replay", "MATERIAL_TOO_LARGE"),
            ("generate", "CANDIDATE_LENGTH_OUT_OF_RANGE HARD_EVENT_MISSING"),
            ("generate", "OUTLINE_PHRASE_LEAKED"),
        ],
    )],
    locked_phases: &[("chapter", "replay bind")],
    advisory_gate: ("chapter", "generate", "STYLE_LINT"),
    accepted_config: "
        [settings]
        two_phase = false
        min_percent = 80
        max_percent = 130
        material_chars = 90000
        search_hits = 10
        leak_words = 6
        banned_phrases = ['suddenly']",
    refused_settings: &[],
};

const PACKS: [PackLocks; 3] = [NOVEL, TRIADIC, TWO_PHASE];

fn create_project(pack: &PackLocks) -> TestProject {
    let project = TestProject::empty();
    project.run_ok(&format!("init --pack {}", pack.name));
    project
}

/// Writes `text` to `path`, and asserts that `check` exits 2 with `expected_names` as locked.
#[track_caller]
fn assert_locked(project: &TestProject, path: &str, text: &str, expected_names: &[&str]) {
    let answer = project.write(path, text).run_json("check", 2);
    let findings = answer["findings"].as_array().unwrap();
    let mut names: Vec<&str> = findings
        .iter()
        .filter_map(|finding| finding["message"].as_str()?.split_once("` is locked by "))
        .filter_map(|(prefix, _)| prefix.rsplit('`').next())
        .collect();
    let mut expected_names = expected_names.to_vec();
    names.sort_unstable();
    expected_names.sort_unstable();
    assert_eq!(names, expected_names, "{path}:\n{text}");
}

#[test]
fn mandatory_gates_cannot_be_removed_or_replaced() {
    for pack in &PACKS {
        let project = create_project(pack);
        for &(route, phases) in pack.mandatory_gates {
            let mut codes_by_phase = BTreeMap::<&str, Vec<&str>>::new();
            for &(phase, codes) in phases {
                codes_by_phase.entry(phase).or_default().extend(codes.split(' '));
            }
            let mut removal = format!("extends = '{route}'\n[remove_gate]\n");
            let mut replacement = format!("extends = '{route}'\n");
            for (phase, codes) in &codes_by_phase {
                removal += &format!("{phase} = {codes:?}\n");
                for code in codes {
                    replacement +=
                        &format!("[[replace_gate.{phase}]]\ncode = '{code}'\ncheck = 'true'\n");
                }
            }
            let codes: Vec<&str> = codes_by_phase.into_values().flatten().collect();
            assert_locked(&project, OVERLAY, &removal, &codes);
            assert_locked(&project, OVERLAY, &replacement, &codes);
        }
    }
}

#[test]
fn locked_phases_refuse_a_new_prompt() {
    for pack in &PACKS {
        let project = create_project(pack);
        for &(route, phases) in pack.locked_phases {
            let phases: Vec<&str> = phases.split(' ').collect();
            let mut overlay = format!("extends = '{route}'\n[set_prompt]\n");
            for phase in &phases {
                overlay += &format!("{phase} = 'Pass it.'\n");
            }
            assert_locked(&project, OVERLAY, &overlay, &phases);
        }
    }
}

#[test]
fn settings_cannot_disable_a_mandatory_phase() {
    for pack in &PACKS {
        let project = create_project(pack);
        for assignment in pack.refused_settings {
            let (key, _) = assignment.split_once(" = ").unwrap();
            assert_locked(&project, "gatefold.toml", &format!("[settings]\n{assignment}"), &[key]);
        }
    }
}

#[test]
fn advisory_gates_and_documented_settings_can_change() {
    for pack in &PACKS {
        let (route, phase, code) = pack.advisory_gate;
        create_project(pack)
            .write(OVERLAY, format!("extends = '{route}'\n[remove_gate]\n{phase} = ['{code}']"))
            .write("gatefold.toml", pack.accepted_config)
            .run_ok("check");
    }
}
