//! One answer from each interface that keeps running: the library, MCP and the board.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::time::Instant;

use gatefold::Project;
use gatefold::engine::{NextQuery, Options};
use serde_json::{Value, json};

use crate::scratch_project::{GATEFOLD, ScratchProject};
use crate::timing::{Measurement, compute_median, print_comparison};

type Interface = (&'static str, fn(&ScratchProject) -> Measurement);

pub fn measure_servers(large: &ScratchProject, small: &ScratchProject, adjacent: &str) {
    let interfaces: [Interface; 4] = [
        ("Library: `Project::next`", measure_library),
        ("MCP: `next`", |directory| measure_mcp(directory, "next")),
        ("MCP: `status`", |directory| measure_mcp(directory, "status")),
        ("Board: the grid", measure_board),
    ];
    for (work, measure) in interfaces {
        print_comparison(
            work,
            &measure(large),
            &Measurement { name: adjacent.into(), ..measure(small) },
        );
    }
}

fn measure_call(mut call: impl FnMut()) -> Measurement {
    let time = |_| {
        let started = Instant::now();
        call();
        started.elapsed()
    };
    Measurement {
        name: String::new(),
        median: compute_median((0..31).map(time).collect()),
        peak_bytes: None,
    }
}

fn measure_library(directory: &ScratchProject) -> Measurement {
    let options = Options { project: Some(directory.path("")), ..Options::default() };
    let project = Project::open(&options).unwrap();
    measure_call(|| assert_eq!(project.next(&NextQuery::default()).unwrap().legal, 1))
}

struct Server(Child);

impl Server {
    fn start(directory: &ScratchProject, verb: &str) -> Self {
        let mut command = directory.create_command(&[GATEFOLD.as_str(), verb, "--json"]);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn send(&mut self, message: Value) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// It writes one line for each request, so nothing is left in the buffer.
    fn receive(&mut self) -> Value {
        let line = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        serde_json::from_str(&line.unwrap().unwrap()).unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn measure_mcp(directory: &ScratchProject, tool: &str) -> Measurement {
    let mut server = Server::start(directory, "mcp");
    let request =
        |method, params| json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let client = json!({ "name": "bench", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    server.send(request("initialize", hello));
    server.receive();
    server.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    measure_call(|| {
        server.send(request("tools/call", json!({ "name": tool, "arguments": {} })));
        assert!(server.receive()["result"]["structuredContent"].to_string().contains("final"));
    })
}

fn measure_board(directory: &ScratchProject) -> Measurement {
    let mut server = Server::start(directory, "board");
    let url = server.receive()["url"].as_str().unwrap().replace("http://", "");
    let (host, path) = url.split_once('/').unwrap();
    measure_call(|| {
        let (mut stream, mut answer) = (TcpStream::connect(host).unwrap(), String::new());
        let request = format!("GET /{path}api/grid HTTP/1.0\r\nHost: {host}\r\n\r\n");
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains("\"d10\""), "{answer}");
    })
}
