//! Each gate's result on the sample project.

use serde_json::json;

use super::{CHECK, Client, GROUP, MODULE, ROUTE, start_client};
use crate::support::{TestProject, list_files};

fn format_hints(client: &mut Client, path: &str) -> String {
    let hints = loop {
        // A file that was written just before the server read it is read again.
        match client.call("textDocument/inlayHint", client.create_file_parameters(path)) {
            Ok(hints) => break hints,
            Err(error) => assert_eq!(error.code, -32801),
        }
    };
    let format_hint = |hint: &serde_json::Value| {
        let line = client
            .format_range(path, &json!({ "start": hint["position"], "end": hint["position"] }));
        let [label, tooltip] = ["label", "tooltip"].map(|key| hint[key].as_str().unwrap());
        format!("{}\n  {tooltip}\n", line.replace("«»", &format!(" «{label}»")))
    };
    hints.as_array().unwrap().iter().map(format_hint).collect()
}

#[test]
fn hints_follow_the_unsaved_rules() {
    let (mut client, mut output) = (start_client(), String::new());
    client.edit_file(GROUP, "", "");
    for check in [
        CHECK,
        "check = 'draft.words > 9'",
        "check = 'draft.words > 9'\nseverity = 'warning'",
        "check = 'draft.data.score > 9'",
        "check = 'draft.wrods > 9'",
    ] {
        client.edit_file(ROUTE, CHECK, check);
        let hints = [ROUTE, GROUP].map(|path| format_hints(&mut client, path));
        output += &format!("# {}\n{}\n", check.replace('\n', ", "), hints.concat());
    }
    insta::assert_snapshot!(output);
}

#[test]
fn an_edit_of_another_file_refreshes_the_hints() {
    let mut client = start_client();
    client.edit_file(ROUTE, "", "");
    client.edit_file(MODULE, "> limit", "> 5");
    while client.refresh_count == 0 {
        client.receive_message();
    }
    assert!(
        format_hints(&mut client, ROUTE).contains("\"LONG_LINE\" «sample: fails 1/1: too long»")
    );
}

#[test]
fn no_command_is_started_and_no_file_is_written() {
    let mut client = start_client();
    let list_sorted =
        |client: &Client| std::collections::BTreeSet::from_iter(list_files(client.project.root()));
    let expected = list_sorted(&client);
    client.edit_file(
        ROUTE,
        CHECK,
        &format!("command = ['touch', '{}']", client.project.path("started").display()),
    );
    assert!(format_hints(&mut client, ROUTE).contains("«sample: passes 1/1 (command not run)»"));
    assert_eq!(list_sorted(&client), expected);
}

#[test]
fn a_simulation_does_not_hold_up_diagnostics() {
    let mut client = start_client();
    client.edit_file(ROUTE, CHECK, "check = 'loop { draft.words; }'");
    let hint_id =
        client.send_request("textDocument/inlayHint", client.create_file_parameters(ROUTE));
    client.edit_file(ROUTE, CHECK, "check = 'draft.wrods > 9'");
    let mut hint_response = None;
    while hint_response.is_none() || client.diagnostics.get(ROUTE).is_none_or(Vec::is_empty) {
        hint_response = hint_response.or(client.receive_message());
    }
    // The edit was handled while the request was open.
    let response = hint_response.unwrap();
    assert_eq!((response.id, response.response_result.unwrap_err().code), (hint_id.into(), -32801));
}

#[test]
fn every_sample_is_simulated() {
    let project = TestProject::empty();
    project.run_ok("init");
    project.write("gatefold/tests/variants/draft.md", "No sample.");
    project.write("gatefold/tests/sample/notes/a/brief.md", "Bees.");
    project.write("gatefold/tests/sample/simulation/outputs/notes/a/draft.md", "Short.");
    let (mut client, route) = (Client::start(project), "gatefold/routes/note.toml");
    client.edit_file(route, "", "");
    insta::assert_snapshot!(format_hints(&mut client, route));
}

#[test]
fn a_rule_set_with_no_sample_has_no_hints() {
    let mut client = start_client();
    std::fs::remove_dir_all(client.project.path("gatefold/tests")).unwrap();
    client.edit_file(ROUTE, "", "");
    assert_eq!(format_hints(&mut client, ROUTE), "");
}
