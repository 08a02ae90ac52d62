//! A scripted model on 127.0.0.1, which streams in the protocol that each request's path selects.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

/// What each answer reports. The input includes 20 cached tokens, and the output 2 of reasoning.
pub const INPUT_TOKENS: u64 = 123;
pub const OUTPUT_TOKENS: u64 = 7;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub authorization: String,
    pub body: Value,
}

pub enum ModelReply {
    Say(String),
    /// Runs out of tokens after this text.
    Truncated(String),
    /// Some text, then a tool with its arguments.
    Call(String, &'static str, Value),
    /// A status, with a message and a `retry-after` in seconds.
    Error(u16, &'static str, Option<u32>),
    /// A whole HTTP response.
    Raw(String),
}

pub struct ModelServer {
    /// With no path.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    fn get_messages(&self) -> &[Value] {
        ["messages", "input", "contents"].iter().find_map(|key| self.body[key].as_array()).unwrap()
    }

    pub fn list_roles(&self) -> Vec<&str> {
        self.get_messages().iter().filter_map(|message| message["role"].as_str()).collect()
    }

    pub fn list_tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        let tools = tools.flat_map(|tool| {
            tool["functionDeclarations"].as_array().map_or(vec![tool], |list| list.iter().collect())
        });
        tools
            .filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str()))
            .collect()
    }

    /// Returns the conversation, as JSON, from the heading of the last task on.
    pub fn get_current_turn(&self) -> String {
        let text = Value::from(self.get_messages()).to_string();
        let heading = regex::regex!(r##"# [\w-]+/[^/ "\\]+/[\w-]+\\n"##).find_iter(&text).last();
        text[heading.map_or(text.len(), |heading| heading.start())..].into()
    }

    pub fn get_task(&self) -> String {
        self.get_current_turn().trim_start_matches("# ").split('\\').next().unwrap().into()
    }

    pub fn follows_a_tool(&self) -> bool {
        regex::regex!(r#""(tool_result|tool_call_id|functionResponse|\w+_call_output)""#)
            .is_match(&self.get_current_turn())
    }

    /// The text of the last message, in chat completions.
    pub fn get_prompt(&self) -> &str {
        self.get_messages().last().unwrap()["content"].as_str().unwrap()
    }

    pub fn contains_text(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }
}

impl ModelServer {
    pub fn start(script: impl Fn(&Request) -> ModelReply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let (requests, script) = (server.requests.clone(), Arc::new(script));
        let answer = move |mut stream: TcpStream| -> io::Result<()> {
            let request = read_request(&stream)?;
            let number = {
                let mut requests = requests.lock().unwrap();
                requests.push(request.clone());
                requests.len()
            };
            stream.write_all(format_response(&request, number, script(&request)).as_bytes())
        };
        std::thread::spawn(move || {
            // A client may be killed at any point of an exchange.
            for (stream, answer) in listener.incoming().flatten().zip(std::iter::repeat(answer)) {
                std::thread::spawn(move || answer(stream).ok());
            }
        });
        server
    }

    /// Returns those for the tasks whose ids end so.
    pub fn list_requests(&self, id_suffix: &str) -> Vec<Request> {
        let requests = self.requests.lock().unwrap();
        requests.iter().filter(|request| request.get_task().ends_with(id_suffix)).cloned().collect()
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let get_header = |name: &str| {
        let mut pairs = head.iter().filter_map(|line| line.split_once(": "));
        pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    };
    let mut body = vec![0; get_header("content-length").parse().map_err(io::Error::other)?];
    reader.read_exact(&mut body)?;
    Ok(Request {
        path: head[0].split(' ').nth(1).unwrap().into(),
        authorization: get_header("authorization").into(),
        body: serde_json::from_slice(&body)?,
    })
}

struct Turn {
    id: String,
    text: Option<String>,
    call: Option<(&'static str, Value)>,
    is_truncated: bool,
}

impl Turn {
    fn select_reason<'a>(&self, [stop, call, truncated]: [&'a str; 3]) -> &'a str {
        if self.is_truncated {
            truncated
        } else if self.call.is_some() {
            call
        } else {
            stop
        }
    }
}

pub fn format_http(status: u16, headers: &str, body: &str) -> String {
    format!("HTTP/1.1 {status} Status\r\n{headers}\r\nconnection: close\r\n\r\n{body}")
}

fn format_response(request: &Request, number: usize, reply: ModelReply) -> String {
    let (text, call, is_truncated) = match reply {
        ModelReply::Say(text) => (text, None, false),
        ModelReply::Truncated(text) => (text, None, true),
        ModelReply::Call(text, name, arguments) => (text, Some((name, arguments)), false),
        ModelReply::Raw(response) => return response,
        ModelReply::Error(status, message, retry_after) => {
            let header =
                retry_after.map_or(String::new(), |seconds| format!("\r\nretry-after: {seconds}"));
            let body = json!({ "type": "error", "error": { "code": status, "type": "error", "message": message } });
            return format_http(
                status,
                &format!("content-type: application/json{header}"),
                &body.to_string(),
            );
        }
    };
    let turn = Turn {
        id: format!("id_{number}"),
        text: Some(text).filter(|text| !text.is_empty()),
        call,
        is_truncated,
    };
    let events = match request.path.split('?').next().unwrap() {
        "/v1/messages" => build_anthropic_events(&turn, &request.body["model"]),
        "/v1/responses" => build_responses_events(&turn),
        "/v1/chat/completions" => build_chat_events(&turn),
        _ => build_gemini_events(&turn),
    };
    let format_event = |event: &Value| match (event["type"].as_str(), event.as_str()) {
        (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
        (_, Some(text)) => format!("data: {text}\n\n"),
        _ => format!("data: {event}\n\n"),
    };
    format_http(
        200,
        "content-type: text/event-stream",
        &String::from_iter(events.iter().map(format_event)),
    )
}

fn build_chat_events(turn: &Turn) -> Vec<Value> {
    let words = turn
        .text
        .iter()
        .flat_map(|text| text.split_inclusive(' '))
        .map(|word| json!({ "content": word }));
    let calls = turn.call.iter().map(|(name, arguments)| {
        let function = json!({ "name": name, "arguments": arguments.to_string() });
        json!({ "tool_calls": [{ "index": 0, "id": turn.id, "type": "function", "function": function }] })
    });
    let end = json!({
        "id": turn.id,
        "choices": [{ "index": 0, "delta": {}, "finish_reason": turn.select_reason(["stop", "tool_calls", "length"]) }],
        "usage": {
            "prompt_tokens": INPUT_TOKENS, "prompt_tokens_details": { "cached_tokens": 20 },
            "completion_tokens": OUTPUT_TOKENS, "completion_tokens_details": { "reasoning_tokens": 2 },
        },
    });
    let chunks = words
        .chain(calls)
        .map(|delta| json!({ "id": turn.id, "choices": [{ "index": 0, "delta": delta }] }));
    chunks.chain([end, "[DONE]".into()]).collect()
}

fn build_anthropic_events(turn: &Turn, model: &Value) -> Vec<Value> {
    let usage = json!({ "input_tokens": INPUT_TOKENS - 20, "cache_read_input_tokens": 20, "output_tokens": 1 });
    let message = json!({ "id": turn.id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage });
    let text = turn.text.iter().map(|text| {
        (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }))
    });
    let call = turn.call.iter().map(|(name, arguments)| {
        let delta = json!({ "type": "input_json_delta", "partial_json": arguments.to_string() });
        (json!({ "type": "tool_use", "id": turn.id, "name": name, "input": {} }), delta)
    });
    let blocks = text.chain(call).enumerate().flat_map(|(index, (block, delta))| {
        [
            json!({ "type": "content_block_start", "index": index, "content_block": block }),
            json!({ "type": "content_block_delta", "index": index, "delta": delta }),
            json!({ "type": "content_block_stop", "index": index }),
        ]
    });
    let delta =
        json!({ "stop_reason": turn.select_reason(["end_turn", "tool_use", "max_tokens"]) });
    let end = [
        json!({ "type": "message_delta", "delta": delta, "usage": { "output_tokens": OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ];
    [json!({ "type": "message_start", "message": message })]
        .into_iter()
        .chain(blocks)
        .chain(end)
        .collect()
}

fn build_responses_events(turn: &Turn) -> Vec<Value> {
    let text = turn.text.iter().map(|text| json!({ "type": "message", "role": "assistant", "id": turn.id, "content": [{ "type": "output_text", "text": text }] }));
    let call = turn.call.iter().map(|(name, arguments)| match (arguments, name.split_once('.')) {
        (Value::String(input), _) => json!({ "type": "custom_tool_call", "call_id": turn.id, "name": name, "input": input }),
        (_, Some((namespace, name))) => json!({ "type": "function_call", "call_id": turn.id, "namespace": namespace, "name": name, "arguments": arguments.to_string() }),
        _ => json!({ "type": "function_call", "call_id": turn.id, "name": name, "arguments": arguments.to_string() }),
    });
    let usage = json!({
        "input_tokens": INPUT_TOKENS, "input_tokens_details": { "cached_tokens": 20 },
        "output_tokens": OUTPUT_TOKENS, "output_tokens_details": { "reasoning_tokens": 2 },
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    });
    let end = json!({
        "type": turn.select_reason(["response.completed", "response.completed", "response.incomplete"]),
        "response": { "id": turn.id, "usage": usage, "incomplete_details": turn.is_truncated.then(|| json!({ "reason": "max_output_tokens" })) },
    });
    let items =
        text.chain(call).map(|item| json!({ "type": "response.output_item.done", "item": item }));
    [json!({ "type": "response.created", "response": { "id": turn.id } })]
        .into_iter()
        .chain(items)
        .chain([end])
        .collect()
}

fn build_gemini_events(turn: &Turn) -> Vec<Value> {
    let text = turn.text.iter().map(|text| json!({ "text": text }));
    let call = turn
        .call
        .iter()
        .map(|(name, arguments)| json!({ "functionCall": { "name": name, "args": arguments } }));
    let content = json!({ "role": "model", "parts": Vec::from_iter(text.chain(call)) });
    vec![json!({
        "candidates": [{ "content": content, "finishReason": turn.select_reason(["STOP", "STOP", "MAX_TOKENS"]) }],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": 20,
            "candidatesTokenCount": OUTPUT_TOKENS - 2, "thoughtsTokenCount": 2, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    })]
}
