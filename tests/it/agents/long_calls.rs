//! MCP calls that run a command: progress, cancellation, and the end of the server.
#![cfg(target_os = "linux")]

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use super::client::Client;
use crate::support::{TestProject, wait_until};

/// Returns once `advance` has started a command that has a child, whose id is in the file `pid`.
fn start_long_call() -> (TestProject, Client) {
    let route = "[[phase]]\nid = 'test'\ncommand = ['sh', '-c', 'sleep 120 & echo $! > pid.new; mv pid.new pid; wait']";
    let project = TestProject::with_routes(&[("job", route)]);
    let mut client = Client::connect_directly(&project, "bot");
    let params = json!({ "name": "advance", "arguments": {}, "_meta": { "progressToken": "t" } });
    client
        .send(json!({ "jsonrpc": "2.0", "id": "long", "method": "tools/call", "params": params }));
    wait_until(|| project.path("pid").exists());
    (project, client)
}

#[test]
fn a_long_call_reports_progress_blocks_no_other_and_can_be_cancelled() {
    let (project, mut client) = start_long_call();
    let progress = client.receive();
    assert_eq!(
        [&progress["method"], &progress["params"]["progressToken"]],
        ["notifications/progress", "t"]
    );
    assert_eq!(client.call_ok("next", json!({}))["state"], "waiting");
    client.send(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": "long" } }));
    wait_until(|| project.has_process_ended("pid") && project.get_next() == "job/test");
}

#[test]
fn no_command_outlives_the_server() {
    for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
        let (project, mut client) = start_long_call();
        match signal {
            Some(signal) => kill_process(Pid::from_child(&client.child), signal).unwrap(),
            None => drop(client.child.stdin.take()),
        }
        client.child.wait().unwrap();
        wait_until(|| project.has_process_ended("pid"));
    }
}
