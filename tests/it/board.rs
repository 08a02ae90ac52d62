//! The board's server, over HTTP. `tests/browser` tests its page.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::post::{self, DRAFT, LEDGER, ROUTE, TEXT};
use crate::support::{TestProject, list_codes};

pub struct Board {
    process: Child,
    address: String,
    token: String,
}

impl Drop for Board {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Board {
    pub fn for_project(project: &TestProject) -> Self {
        Self::start(&mut project.create_command("board --json --as chief"))
    }

    fn start(command: &mut Command) -> Self {
        let (mut process, mut line) =
            (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let started: Value = serde_json::from_str(&line).unwrap();
        let parts: Vec<_> = started["url"].as_str().unwrap().split('/').collect();
        Self { process, address: parts[2].into(), token: parts[3].into() }
    }

    /// `head` is the request up to its last header. Returns the status and the whole response.
    fn send(&self, head: &str, body: &str) -> (u16, String) {
        let head = head.replace("TOKEN", &self.token).replace("SELF", &self.address);
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let rest = format!(
            "Content-Type: application/json\nContent-Length: {}\nConnection: close",
            body.len()
        );
        let request = format!("{head}\n{rest}\n\n").replace('\n', "\r\n") + body;
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    fn request_json(&self, request: &str, body: &str) -> Value {
        let (_, response) =
            self.send(&format!("{request} HTTP/1.1\nHost: SELF\nOrigin: http://SELF"), body);
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    pub fn get(&self, question: &str) -> Value {
        self.request_json(&format!("GET /TOKEN/api/{question}"), "")
    }

    /// An answer to the card that the board shows now.
    pub fn create_answer(&self, task: &str, option: &str) -> Value {
        let card = &self.get(&format!("task?task={task}"))["explanation"]["card"]["id"];
        json!({ "task": task, "card": card, "option": option })
    }

    pub fn decide(&self, answer: &Value) -> Value {
        self.request_json("POST /TOKEN/api/decide", &answer.to_string())
    }

    /// Returns the first subject's states, in the format of [`TestProject::get_states`].
    pub fn get_states(&self) -> String {
        let name = |letter: char| match letter.to_ascii_lowercase() {
            'k' => "skipped",
            letter => ["waiting", "ready", "stale", "blocked", "done"]
                .into_iter()
                .find(|name| name.starts_with(letter))
                .unwrap(),
        };
        let letters = &self.get("grid")["grid"]["routes"][0]["states"][0];
        letters.as_str().unwrap().chars().map(name).collect::<Vec<_>>().join(" ")
    }
}

#[test]
fn it_answers_only_its_own_host_origin_and_token() {
    let project = post::create_reviewed();
    let (board, ledger) = (Board::for_project(&project), project.read(LEDGER));
    assert!(board.address.starts_with("127.0.0.1:"));
    assert!(board.token.len() == 32 && board.token != Board::for_project(&project).token);
    let answer = board.create_answer("post/bees/approve", "yes").to_string();
    for (request, headers, status) in [
        ("GET /TOKEN/", "Host: SELF", 200),
        ("GET /TOKEN/main.js", "Host: localhost:8080", 200),
        ("GET /TOKEN", "Host: SELF", 307),
        ("GET /", "Host: SELF", 403),
        ("GET /api/grid", "Host: SELF", 403),
        ("GET /TOKEN0/api/grid", "Host: SELF", 403),
        ("GET /TOKEN/api/grid", "Host: other.test", 403),
        ("GET /TOKEN/api/grid", "Host: localhost.other.test:80", 403),
        ("GET /TOKEN/api/grid", "Accept: */*", 403),
        ("GET /TOKEN/api/grid", "Host: SELF\nOrigin: http://other.test", 403),
        ("GET /TOKEN/gatefold.toml", "Host: SELF", 404),
        ("GET /TOKEN/..%2Fmod.rs", "Host: SELF", 404),
        ("GET /TOKEN/api/decide", "Host: SELF", 405),
        ("POST /TOKEN/api/decide", "Host: SELF", 403),
        ("POST /TOKEN/api/decide", "Host: SELF\nOrigin: null", 403),
        ("POST /TOKEN/api/decide", "Host: SELF\nOrigin: http://127.0.0.1:1", 403),
        ("POST /wrong/api/decide", "Host: SELF\nOrigin: http://SELF", 403),
    ] {
        let body = if request.starts_with("POST") { answer.as_str() } else { "" };
        let (found, response) = board.send(&format!("{request} HTTP/1.1\n{headers}"), body);
        assert_eq!(found, status, "{request} {headers}");
        assert!(response.contains("content-security-policy: default-src 'none'"), "{response}");
    }
    assert_eq!(project.read(LEDGER), ledger);
}

#[test]
fn only_the_files_that_a_task_declares_are_served() {
    let (project, outside) = (post::create_reviewed(), TestProject::empty());
    project.write("private.md", "private").write("guides/a.md", "A guide.");
    outside.write("private.md", "private");
    #[cfg(unix)]
    std::os::unix::fs::symlink(outside.path("private.md"), project.path("guides/link.md")).unwrap();
    let board = Board::for_project(&project);
    let file = |path: &str| board.get(&format!("file?task=post/bees/draft&path={path}"));
    assert_eq!(
        (&file(DRAFT)["text"], &file("guides/a.md")["text"]),
        (&json!(TEXT), &json!("A guide."))
    );
    let absolute = outside.path("private.md").display().to_string();
    for path in
        ["private.md", "guides/../private.md", "guides/link.md", &absolute, LEDGER, post::REVIEW]
    {
        assert_eq!(list_codes(&file(path)), ["BAD_USAGE"], "{path}");
    }
}

#[test]
fn an_answer_counts_once_and_only_for_the_card_that_was_read() {
    let project = post::create_reviewed();
    let board = Board::for_project(&project);
    let read = board.create_answer("post/bees/approve", "yes");
    project.write(DRAFT, TEXT.repeat(2)).complete_review("bees", "pass");
    assert_eq!(list_codes(&board.decide(&read)), ["CARD_VOID"]);
    let read = board.create_answer("post/bees/approve", "yes");
    assert_eq!(board.decide(&read)["state"], "done");
    assert_eq!(list_codes(&board.decide(&read)), ["TASK_NOT_LEGAL"]);
    assert_eq!(board.get_states(), project.get_states("post/bees"));
    assert_eq!(project.run_ok("log post/bees/approve")["events"][0]["by"], "chief");
}

#[test]
fn a_diff_that_is_cut_says_so() {
    let project = post::create_reviewed();
    project
        .write(DRAFT, TEXT.repeat(500))
        .complete_review("bees", "pass")
        .run_ok("decide post/bees/approve yes");
    project.write(DRAFT, TEXT.to_uppercase().repeat(500)).complete_review("bees", "pass");
    let task = Board::for_project(&project).get("task?task=post/bees/approve");
    assert_eq!(task["explanation"]["card"]["proposal"][0]["cut"], false);
    assert_eq!(task["proposal"][0]["changes"].as_array().unwrap().last().unwrap()[0], "p.notice");
}

#[test]
fn a_dry_run_or_an_agents_board_takes_no_answer() {
    let project = post::create_reviewed();
    for (board, code) in [
        (Board::start(&mut project.create_command("board --json --set min_words=1")), "BAD_USAGE"),
        (
            Board::start(project.create_command("board --json").env("GATEFOLD_TASK", "x")),
            "PERSON_REQUIRED",
        ),
    ] {
        assert_eq!(board.get("grid")["person"], Value::Null);
        assert_eq!(
            list_codes(&board.decide(&board.create_answer("post/bees/approve", "yes"))),
            [code]
        );
    }
}

#[test]
fn the_grid_is_sent_again_only_when_it_changes_and_survives_invalid_rules() {
    let project = post::create_exhausted();
    project.replace(ROUTE, "seal =", "sael =");
    let board = Board::for_project(&project);
    assert_eq!(list_codes(&board.get("grid")), ["RULES_INVALID"]);
    project.replace(ROUTE, "sael =", "seal =");
    let first = board.get("grid");
    assert_eq!(first["grid"]["routes"][0]["states"], json!(["dRww"]));
    let again = format!("grid?version={}", first["version"].as_str().unwrap());
    assert_eq!(board.get(&again), Value::Null);
    project.write("gatefold.toml", "settings.min_words = 50");
    assert_eq!(board.get(&again)["grid"]["routes"][0]["states"], json!(["swww"]));
}

#[test]
fn problems_put_what_is_blocked_first_and_count_the_rest() {
    let project = post::create_reviewed();
    project
        .write(DRAFT, "Buzz.")
        .write("posts/moths/brief.md", "")
        .write("posts/wasps/brief.md", "");
    let board = Board::for_project(&project);
    let problems =
        |limit: usize| json!({ "findings": board.get(&format!("problems?limit={limit}")) });
    assert_eq!(list_codes(&problems(9)), ["ARTIFACT_EMPTY", "ARTIFACT_EMPTY", "TOO_SHORT"]);
    assert_eq!(problems(1)["findings"][1]["message"], "and 1 more subjects have findings");
}

#[test]
fn tasks_that_wait_for_each_other_are_a_problem() {
    let route = |reads: &str, writes: &str| {
        let artifacts = "[artifacts]\na = { path = 'a.md' }\nb = { path = 'b.md' }";
        format!("{artifacts}\n[[phase]]\nid = 'go'\nreads = ['{reads}']\nwrites = ['{writes}']")
    };
    let project = TestProject::with_routes(&[("one", &route("a", "b")), ("two", &route("b", "a"))]);
    assert_eq!(Board::for_project(&project).get("problems?limit=9")[0]["code"], "WAIT_CYCLE");
}

#[test]
fn a_taken_port_or_a_directory_that_is_no_project_is_named() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let run = post::create_fresh().run(&format!("board --port {port}"));
    assert!(run.status == 2 && run.stderr.contains(&format!("listen on `127.0.0.1:{port}`")));
    assert_eq!(list_codes(&TestProject::empty().run_json("board", 2)), ["BAD_USAGE"]);
}
