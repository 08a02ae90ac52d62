//! `graph` draws routes as Mermaid.

use insta::assert_snapshot;

use super::create_edited_post;
use crate::support::TestProject;

#[test]
fn a_subject_is_drawn_with_its_states_and_send_backs() {
    let project = TestProject::from_sample("post");
    project.complete_task(
        "post/bees/draft",
        "ann",
        &[("posts/bees/draft.md", "Bees dance to share news.")],
    );
    project.write("posts/wasps/brief.md", "Wasps.");
    assert_snapshot!(project.capture_output("graph post/bees"), @r#"
    flowchart TD
      subgraph r0 ["Blog post#58; bees"]
        r0p0["draft<br>done"]
        r0p1["review<br>ready"]
        r0p2{{"approve<br>waiting"}}
        r0p3[["publish<br>waiting"]]
      end
      r0p0 --> r0p1
      r0p1 -.->|"REJECTED"| r0p0
      r0p1 --> r0p2
      r0p2 -.->|"not-yet"| r0p0
      r0p2 --> r0p3
      classDef ready fill:#d4e8ff,stroke:#0b5cc2,stroke-width:3px,color:#1f2328
      class r0p1 ready
      classDef waiting fill:#ffffff,stroke:#818b98,color:#1f2328
      class r0p2,r0p3 waiting
      classDef done fill:#d3f3dc,stroke:#1a7f37,color:#1f2328
      class r0p0 done
    [exit 0]
    "#);
    assert!(project.capture_output("graph post").contains("r0p0[\"draft<br>1 ready, 1 done\"]"));
}

#[test]
fn routes_are_joined_by_what_they_need_and_send_back() {
    let audit = "needs = ['draft']\n[[phase]]\nid = 'end'\ncommand = ['true']\n\
                 [[phase.gate]]\ncode = 'BAD'\ncheck = 'false'\nback_to = 'draft/write'";
    let project =
        TestProject::with_routes(&[("draft", "[[phase]]\nid = 'write'"), ("audit", audit)]);
    let drawn = project.capture_output("graph");
    assert!(drawn.contains("  r1 ==> r0\n  r0p0 -.->|\"BAD\"| r1p0\n"), "{drawn}");
    assert!(!project.capture_output("graph audit").contains("r1"));
}

#[test]
fn what_people_wrote_stays_text() {
    let title = r#"title = "\"] --> x\nclick x <b>*a*</b> `b` $$c$$ %%{init}%% #35; fa:fa-user direction LR 库存""#;
    let project = create_edited_post(&[("title = \"Blog post\"", title), ("not-yet", "a|b")]);
    let drawn = project.capture_output("graph");
    assert_snapshot!(drawn.lines().nth(1).unwrap(), @r##"  subgraph r0 ["#34;#93; #45;#45;#62; x click x #60;b#62;#42;a#42;#60;#47;b#62; #96;b#96; #8288;#36;#8288;#8288;#36;#8288;c#8288;#36;#8288;#8288;#36;#8288; #37;#37;#123;init#125;#37;#37; #35;35#59; fa#58;#8288;fa-user direction#32;LR 库存#58; bees"]"##);
    assert!(drawn.contains("-.->|\"a#124;b\"|"));
}
