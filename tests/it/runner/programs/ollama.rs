//! The built-in client against Ollama, with the small model in the directory that `GATEFOLD_MODEL` names.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use super::get_isolated_search_path;
use crate::runner::list_error_codes;
use crate::support::{TestProject, wait_until};

const ROUTE: &str = r#"
each = "in/{name}.md"

[artifacts]
text = { path = "in/{name}.md" }
mood = { path = "out/{name}.yaml", schema = "mood.json" }

[[phase]]
id = "judge"
prompt = "Give the mood of the text."
reads = ["text"]
writes = ["mood"]
"#;

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        // On this signal it also ends its runners.
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        )
        .unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
#[ignore = "needs Ollama and a model"]
fn a_real_model_returns_data_under_its_schema_and_nothing_that_was_cut_is_accepted() {
    let (home, address) =
        (TestProject::empty(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let create_command = |arguments: &[&str]| {
        let mut command = Command::new("ollama");
        command
            .args(arguments)
            .env_clear()
            .env("HOME", home.root())
            .env("PATH", get_isolated_search_path());
        command
            .env("OLLAMA_HOST", address.to_string())
            .env("OLLAMA_NO_CLOUD", "1")
            .env("OLLAMA_CONTEXT_LENGTH", "400");
        command.current_dir(home.root()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    };
    let _server = Server(create_command(&["serve"]).spawn().unwrap());
    wait_until(|| TcpStream::connect(address).is_ok());
    home.write("Modelfile", format!("FROM {}\n", std::env::var("GATEFOLD_MODEL").unwrap()));
    assert!(create_command(&["create", "small"]).status().unwrap().success());

    let project = TestProject::with_routes(&[("note", ROUTE)]);
    let schema = r#"{"type": "object", "required": ["mood"], "additionalProperties": false, "properties": {"mood": {"enum": ["glad", "sad"]}}}"#;
    project.write("gatefold/schemas/mood.json", schema);
    project
        .write("in/short.md", "What a fine day!\n")
        .write("in/brief.md", "Rain again.\n")
        .write("in/long.md", "Rain again. ".repeat(80));
    let set_agent = |max_tokens: u32| {
        let keys = format!(
            "base_url = 'http://{address}/v1'\nmodel = 'small'\nattempts = 1\nparameters = {{ temperature = 0, max_tokens = {max_tokens} }}"
        );
        project.write("gatefold.toml", format!("[agents.default]\n{keys}\n"));
    };
    set_agent(40);
    let report = project.run_ok("run note/short");
    assert!(["mood: glad\n", "mood: sad\n"].contains(&project.read("out/short.yaml").as_str()));
    assert!(report["usage"]["input_tokens"].as_u64() > Some(50));

    let report = project.run_json("run note/long", 1);
    assert!(report.to_string().contains("exceed its context of 400 tokens"), "{report:#}");
    set_agent(2);
    let report = project.run_json("run note/brief", 1);
    assert!(
        list_error_codes(&report) == ["AGENT_FAILED"] && report.to_string().contains("cut short"),
        "{report:#}"
    );
    assert!(!project.path("out/long.yaml").exists() && !project.path("out/brief.yaml").exists());
}
