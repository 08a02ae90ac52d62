use insta::assert_snapshot;

use super::create_project_with_scenarios;
use crate::post::ROUTE;
use crate::support::list_codes;

const SCENARIO: &str = "[[scenario]]\nname = \"it ends\"\nplay = true\nnext = \"done\"";

#[test]
fn valid_rules_detect_every_mutation() {
    let answer = create_project_with_scenarios(SCENARIO).run_ok("test --mutate");
    let mutations = answer["mutations"].as_array().unwrap();
    assert!(mutations.iter().all(|mutation| mutation["noticed"] == true));
    let tried = mutations.chunk_by(|a, b| (&a["after"], &a["path"]) == (&b["after"], &b["path"]));
    let tried = tried.map(|same| {
        let changes: Vec<_> = same.iter().map(|item| item["change"].as_str().unwrap()).collect();
        format!("{} {}: {}\n", same[0]["after"], same[0]["artifact"], changes.join(" "))
    });
    assert_snapshot!(tried.collect::<String>(), @r#"
    "post/bees/draft" "brief": empty delete edit
    "post/bees/draft" "draft": empty delete
    "post/bees/review" "brief": empty delete edit
    "post/bees/review" "draft": empty delete edit
    "post/bees/review" "review": empty delete edit
    "post/bees/approve" "draft": empty delete edit
    "post/bees/approve" "review": empty delete edit
    "post/bees/publish" "page": empty delete edit
    "#);
}

#[test]
fn a_review_that_is_not_bound_to_the_draft_is_detected() {
    for inputs in ["reads = [\"brief\"]\ncontext = [\"draft\"]", "reads = [\"brief\"]"] {
        let project = create_project_with_scenarios(SCENARIO);
        project.replace(ROUTE, "reads = [\"brief\", \"draft\"]", inputs);
        project.replace(ROUTE, "back_to = \"draft\"\n", "");
        project.run_ok("test");
        let answer = project.run_json("test --mutate", 1);
        assert_eq!(list_codes(&answer), ["CHANGE_UNNOTICED"]);
        assert_eq!(
            answer["findings"][0]["message"],
            "nothing notices editing `posts/bees/draft.md` after `post/bees/review`"
        );
    }
}

#[test]
fn nothing_to_mutate_is_a_failure() {
    let project = create_project_with_scenarios(
        "sample = \"\"\n[[scenario]]\nname = \"empty\"\nnext = \"done\"",
    );
    assert_eq!(list_codes(&project.run_json("test --mutate", 1)), ["NO_TESTS"]);
}
