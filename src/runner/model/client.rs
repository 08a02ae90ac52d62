//! One request to an OpenAI-compatible chat completions endpoint.

use std::io::{BufRead, BufReader, Read};
use std::net::IpAddr;

use std::time::Duration;

use serde_json::Value;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use crate::store::Usage;

const MAX_RESPONSE_BYTES: u64 = 64 << 20;
const MAX_ERROR_CHARS: usize = 1000;

#[derive(Clone)]
pub(super) struct Client {
    http: ureq::Agent,
    base_url: String,
    key: Option<String>,
}

#[derive(Default)]
pub(super) struct Completion {
    pub text: String,
    /// `None` if the stream ended early.
    pub finish_reason: Option<String>,
    pub usage: Usage,
    pub is_from_ollama: bool,
}

pub(super) enum RequestError {
    /// The server answered with an error. `retry_after` is the value of that header.
    Rejected {
        status: u16,
        message: String,
        retry_after: Option<String>,
    },
    TimedOut,
    /// The connection failed, or broke.
    Unreachable(String),
    /// The address or the answer is not that of a chat completions endpoint.
    Invalid(String),
}

impl From<ureq::Error> for RequestError {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::TimedOut,
            ureq::Error::Io(_)
            | ureq::Error::HostNotFound
            | ureq::Error::ConnectionFailed
            | ureq::Error::Protocol(_) => Self::Unreachable(error.to_string()),
            _ => Self::Invalid(error.to_string()),
        }
    }
}

fn is_loopback(url: &str) -> bool {
    let host = url
        .parse::<Uri>()
        .ok()
        .and_then(|url| Some(url.host()?.trim_matches(['[', ']']).to_owned()));
    host.is_some_and(|host| {
        host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn shorten_message(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(MAX_ERROR_CHARS).collect()
}

impl Client {
    pub(super) fn new(base_url: &str, key: Option<String>, timeout: Duration) -> Self {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(timeout))
            .proxy(ureq::Proxy::try_from_env().filter(|_| !is_loopback(base_url)))
            .tls_config(tls.build());
        Self { http: config.build().into(), base_url: base_url.into(), key }
    }

    fn authorize<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        match &self.key {
            Some(key) => request.header("authorization", format!("Bearer {key}")),
            None => request,
        }
    }

    pub(super) fn complete(&self, body: &Value) -> Result<Completion, RequestError> {
        let (address, query) =
            self.base_url.split_at(self.base_url.find('?').unwrap_or(self.base_url.len()));
        let address = address.trim_end_matches('/').trim_end_matches("/chat/completions");
        let request = self.authorize(self.http.post(format!("{address}/chat/completions{query}")));
        let (head, body) =
            request.content_type("application/json").send(body.to_string())?.into_parts();
        let is_stream = body.mime_type() == Some("text/event-stream");
        let mut reader = BufReader::new(body.into_reader().take(MAX_RESPONSE_BYTES));
        let mut completion = Completion::default();
        if is_stream && head.status.is_success() {
            for line in reader.lines() {
                let line = match line.map_err(ureq::Error::from) {
                    Ok(line) => line,
                    Err(ureq::Error::Timeout(_)) => return Err(RequestError::TimedOut),
                    Err(_) => break,
                };
                match line.strip_prefix("data:").map(str::trim) {
                    Some("[DONE]") => break,
                    Some(data) if !data.is_empty() => completion.add_chunk(data.as_bytes())?,
                    _ => {}
                }
            }
            return Ok(completion);
        }
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map_err(ureq::Error::from)?;
        if !head.status.is_success() {
            let retry_after = head
                .headers
                .get("retry-after")
                .and_then(|value| Some(value.to_str().ok()?.to_owned()));
            let message = shorten_message(&String::from_utf8_lossy(&bytes));
            return Err(RequestError::Rejected {
                status: head.status.as_u16(),
                message,
                retry_after,
            });
        }
        completion.add_chunk(&bytes).map(|()| completion)
    }

    /// Returns the size of the context with which Ollama has loaded `model`.
    pub(super) fn fetch_ollama_context(&self, model: &str) -> Option<u64> {
        let url = format!("{}/api/ps", self.base_url.rsplit_once("/v1")?.0);
        let text =
            self.authorize(self.http.get(url)).call().ok()?.into_body().read_to_string().ok()?;
        let loaded: Value = serde_json::from_str(&text).ok()?;
        let is_requested =
            |entry: &&Value| entry["name"] == model || entry["name"] == format!("{model}:latest");
        loaded["models"].as_array()?.iter().find(is_requested)?["context_length"].as_u64()
    }
}

impl Completion {
    /// `json` is one event of a stream, or a whole response.
    fn add_chunk(&mut self, json: &[u8]) -> Result<(), RequestError> {
        let describe = || shorten_message(&String::from_utf8_lossy(json));
        let chunk: Value = serde_json::from_slice(json).map_err(|_| {
            RequestError::Invalid(format!("the answer is not JSON: {}", describe()))
        })?;
        if !chunk["error"].is_null() {
            let status = chunk["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
            return Err(RequestError::Rejected {
                status: status.unwrap_or(200),
                message: describe(),
                retry_after: None,
            });
        }
        let (choice, usage) = (&chunk["choices"][0], &chunk["usage"]);
        let content = &choice.get("delta").unwrap_or(&choice["message"])["content"];
        let parts =
            content.as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        self.text.extend(content.as_str().into_iter().chain(parts));
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        if let Some(input_tokens) = usage["prompt_tokens"].as_u64().filter(|count| *count > 0) {
            // Some servers count reasoning in the total alone.
            let rest =
                usage["total_tokens"].as_u64().and_then(|total| total.checked_sub(input_tokens));
            self.usage = Usage {
                input_tokens: Some(input_tokens),
                cached_input_tokens: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
                output_tokens: usage["completion_tokens"].as_u64().max(rest),
                cost: usage["cost"].as_f64(),
                ..Usage::default()
            };
        }
        self.is_from_ollama |= chunk["system_fingerprint"] == "fp_ollama";
        Ok(())
    }
}
