//! An MCP client: JSON-RPC straight to the server, or by way of the official SDK.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use crate::support::{TestProject, get_repository_root, list_codes};

/// No answer may be larger, as JSON.
const MAX_ANSWER_BYTES: usize = 21_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Handshake {
    Initialize,
    Discover,
}

impl Handshake {
    pub const ALL_HANDSHAKES: [Self; 2] = [Self::Initialize, Self::Discover];

    fn version(self) -> &'static str {
        match self {
            Self::Initialize => "2025-11-25",
            Self::Discover => "2026-07-28",
        }
    }
}

pub struct Client {
    pub child: Child,
    output: BufReader<ChildStdout>,
    /// What each request carries, where there is no session.
    meta: Option<Value>,
    request_count: u64,
}

impl Client {
    fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self {
            output: BufReader::new(child.stdout.take().unwrap()),
            child,
            meta: None,
            request_count: 0,
        }
    }

    pub fn start(command: Command, handshake: Handshake) -> Self {
        let (mut client, version) = (Self::spawn(command), handshake.version());
        let info = json!({ "name": "test", "version": "1" });
        if handshake == Handshake::Initialize {
            let hello =
                json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": info });
            assert_eq!(
                client.send_request("initialize", hello)["result"]["protocolVersion"],
                version
            );
            client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        } else {
            client.meta = Some(json!({
                "io.modelcontextprotocol/protocolVersion": version,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": {},
            }));
            let found = client.send_request("server/discover", json!({}));
            assert!(
                found["result"]["supportedVersions"].as_array().unwrap().contains(&json!(version))
            );
        }
        client
    }

    pub fn connect_directly(project: &TestProject, worker: &str) -> Self {
        Self::start(project.create_command(&format!("mcp --as {worker}")), Handshake::Initialize)
    }

    pub fn connect_through_sdk(project: &TestProject, worker: &str, handshake: Handshake) -> Self {
        let mut command = Command::new(std::env::var_os("GATEFOLD_MCP_PYTHON").unwrap());
        command.arg(get_repository_root().join("tests/sdk/relay.py")).current_dir(project.root());
        command.arg(if handshake == Handshake::Initialize { "legacy" } else { "auto" });
        command.args([env!("CARGO_BIN_EXE_gatefold"), "mcp", "--as", worker]);
        let mut client = Self::spawn(command);
        assert_eq!(
            client.receive(),
            json!({ "version": handshake.version(), "server": "gatefold" })
        );
        client
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn send_request(&mut self, method: &str, mut params: Value) -> Value {
        self.meta.iter().for_each(|meta| params["_meta"] = meta.clone());
        self.request_count += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.request_count, "method": method, "params": params }));
        std::iter::repeat_with(|| self.receive())
            .find(|message| message["method"] != "notifications/progress")
            .unwrap()
    }

    /// Sends every call before it reads an answer.
    pub fn call_pipelined(&mut self, calls: Vec<(&str, Value)>) -> Vec<Value> {
        for (id, (name, arguments)) in (100..).zip(&calls) {
            let params = json!({ "name": name, "arguments": arguments });
            self.send(
                json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params }),
            );
        }
        let mut answers: Vec<_> = calls.iter().map(|_| self.receive()).collect();
        answers.sort_by_key(|answer| answer["id"].as_u64());
        answers
    }

    #[track_caller]
    fn call(&mut self, name: &str, arguments: Value, is_error: bool) -> Value {
        let response =
            self.send_request("tools/call", json!({ "name": name, "arguments": arguments }));
        let result = &response["result"];
        assert_eq!(result["isError"], is_error, "{name}: {response}");
        let text = result["content"][0]["text"].as_str().unwrap();
        assert!(text.len() <= MAX_ANSWER_BYTES, "{name}: {} bytes", text.len());
        assert_eq!(serde_json::from_str::<Value>(text).unwrap(), result["structuredContent"]);
        result["structuredContent"].clone()
    }

    #[track_caller]
    pub fn call_ok(&mut self, name: &str, arguments: Value) -> Value {
        self.call(name, arguments, false)
    }

    #[track_caller]
    pub fn call_refused(&mut self, name: &str, arguments: Value, code: &str) {
        let answer = self.call(name, arguments, true);
        assert!(list_codes(&answer).contains(&code), "{name}: no {code} in {answer}");
    }

    /// The field `key` of every page.
    #[track_caller]
    pub fn collect_pages(&mut self, name: &str, mut arguments: Value, key: &str) -> Vec<Value> {
        let mut pages = Vec::new();
        loop {
            let writer = self.call_ok(name, arguments.clone());
            pages.push(writer[key].clone());
            let Some(offset) = writer.get("next_offset") else { return pages };
            arguments["offset"] = offset.clone();
        }
    }
}

impl Drop for Client {
    /// The server ends by itself when its input does.
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let status = self.child.wait().unwrap();
        // A test may have killed it.
        assert!(status.code().is_none_or(|code| code == 0) || std::thread::panicking(), "{status}");
    }
}
