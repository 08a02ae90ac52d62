//! Extracts an agent's final message, session id, usage and failure from its output.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use serde_json::Value;

use super::capture::CapturedOutput;
use crate::rules::agents::Agent;
use crate::rules::program::{JsonSelector, UsageScope, UsageSelector};
use crate::store::Usage;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct AgentOutput {
    pub reply: Option<String>,
    pub is_truncated: bool,
    pub session: Option<String>,
    /// The message, and the same after the whole event, which may have a status.
    pub failure: Option<(String, String)>,
    pub denied_tools: IndexSet<String>,
    pub usage: Usage,
    /// The program reported its usage, even if that is nothing.
    pub has_usage_event: bool,
}

/// Parses one JSON document, or one on each line. Other lines are ignored.
fn parse_events(text: &str) -> Vec<Value> {
    let start = if text.starts_with(['{', '[']) { Some(0) } else { text.rfind("\n{\n") };
    match start.and_then(|start| serde_json::from_str(&text[start..]).ok()) {
        Some(Value::Array(events)) => events,
        Some(event) => vec![event],
        None => text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect(),
    }
}

fn select_values<'a>(event: &'a Value, dotted: &str) -> Vec<&'a Value> {
    let select_children = |value: &'a Value, key: &str| match (value, key) {
        (Value::Array(items), "*") => items.iter().collect(),
        (Value::Object(fields), "*") => fields.values().collect(),
        _ => Vec::from_iter(value.get(key)),
    };
    dotted.split('.').fold(vec![event], |found, key| {
        found.into_iter().flat_map(|value| select_children(value, key)).collect()
    })
}

fn matches_conditions(conditions: &BTreeMap<String, Value>, event: &Value) -> bool {
    conditions.iter().all(|(key, expected)| select_values(event, key).contains(&expected))
}

fn select_texts<'a>(selector: &JsonSelector, event: &'a Value) -> Vec<&'a str> {
    let values =
        matches_conditions(&selector.conditions, event).then(|| select_values(event, &selector.at));
    values.into_iter().flatten().filter_map(Value::as_str).collect()
}

fn select_text(selector: &JsonSelector, event: &Value) -> Option<String> {
    Some(select_texts(selector, event))
        .filter(|texts| !texts.is_empty())
        .map(|texts| texts.join("\n"))
}

pub(crate) fn sum_usage(selector: &UsageSelector, events: &[Value]) -> Usage {
    let sum_numbers = |keys: &[String]| {
        let events = events.iter().filter(|event| matches_conditions(&selector.conditions, event));
        let values = events.flat_map(|event| keys.iter().flat_map(|key| select_values(event, key)));
        values.filter_map(Value::as_f64).reduce(|sum, value| sum + value)
    };
    let sum_tokens = |keys: &[String]| sum_numbers(keys).map(|sum| sum as u64);
    let usage = Usage {
        input_tokens: sum_tokens(&selector.input),
        cached_input_tokens: sum_tokens(&selector.cached_input),
        output_tokens: sum_tokens(&selector.output),
        cost: sum_numbers(&selector.cost),
        ..Usage::default()
    };
    // No request is free of tokens, so 0 means that the server did not count them.
    if usage.count_tokens() == Some(0) { Usage::default() } else { usage }
}

impl AgentOutput {
    pub(crate) fn parse(
        agent: &Agent,
        stdout: &CapturedOutput,
        stderr: &CapturedOutput,
        log: Option<&[u8]>,
    ) -> Self {
        let failures = agent.failure.as_deref().unwrap_or_default();
        let is_json = agent.reply.is_some()
            || agent.session_id.is_some()
            || agent.usage.is_some()
            || !failures.is_empty();
        let events = match is_json.then(|| parse_events(&stdout.text)) {
            // Some programs report a failure on stderr alone.
            Some(events) if events.is_empty() => parse_events(&stderr.text),
            events => events.unwrap_or_default(),
        };
        let find_last = |selector: &JsonSelector| {
            events.iter().rposition(|event| matches_conditions(&selector.conditions, event))
        };
        // Only the last message counts, even if it has no text. A failure before it is ignored.
        let last_reply = agent.reply.as_ref().and_then(find_last);
        let reply = match (&agent.reply, agent.reply_after.as_ref().map(find_last)) {
            // The first piece may be in the part that was dropped.
            (None, _) | (_, Some(None)) if stdout.is_truncated => None,
            (None, _) => Some(stdout.text.clone()),
            (Some(selector), Some(start)) => Some(
                events[start.unwrap_or(0)..]
                    .iter()
                    .filter_map(|event| select_text(selector, event))
                    .collect(),
            ),
            (Some(selector), None) => {
                last_reply.and_then(|index| select_text(selector, &events[index]))
            }
        };
        let last_events = &events[last_reply.unwrap_or(0)..];
        let is_truncation = |event: &Value| {
            agent.truncated.as_ref().and_then(|selector| select_text(selector, event)).is_some()
        };
        let logged_events =
            serde_json::Deserializer::from_slice(log.unwrap_or_default()).into_iter::<Value>();
        let usage = agent
            .usage
            .as_ref()
            .filter(|selector| !(stdout.is_truncated && selector.covers == UsageScope::Request));
        Self {
            reply: reply.filter(|reply| !reply.trim().is_empty()),
            is_truncated: last_events.iter().any(is_truncation)
                || logged_events.map_while(Result::ok).any(|event| is_truncation(&event)),
            session: agent.session_id.as_ref().and_then(|selector| {
                events.iter().rev().find_map(|event| select_text(selector, event))
            }),
            failure: last_events.iter().find_map(|event| {
                let message = failures.iter().find_map(|selector| select_text(selector, event))?;
                Some((message.clone(), format!("{event}\n{message}")))
            }),
            denied_tools: agent
                .denied
                .iter()
                .flat_map(|selector| events.iter().flat_map(|event| select_texts(selector, event)))
                .map(String::from)
                .collect(),
            has_usage_event: usage.is_some_and(|selector| {
                selector.covers == UsageScope::Request
                    || (!selector.conditions.is_empty()
                        && events
                            .iter()
                            .any(|event| matches_conditions(&selector.conditions, event)))
            }),
            usage: usage.map(|selector| sum_usage(selector, &events)).unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_output(program: &str, stdout: &str) -> [String; 3] {
        let agent: Agent = toml::from_str(&format!("command = ['{program}']")).unwrap();
        let output = AgentOutput::parse(
            &agent.with_preset(),
            &CapturedOutput { text: stdout.into(), is_truncated: false },
            &CapturedOutput::default(),
            None,
        );
        [output.reply, output.session, output.failure.map(|(message, _)| message)]
            .map(Option::unwrap_or_default)
    }

    #[test]
    fn each_preset_reads_its_programs_output() {
        let claude = r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Looking."}]}}
{"type":"user","message":{"content":[{"type":"tool_result"}]}}
{"type":"assistant","message":{"content":[{"type":"text","text":"Te"}]}}
{"type":"user","message":{"content":[{"type":"text","text":"Resume."}]}}
{"type":"assistant","message":{"content":[{"type":"text","text":"xt."}]}}
{"type":"result","subtype":"success","is_error":false,"result":"xt.","session_id":"s1"}"#;
        assert_eq!(read_output("claude", claude), ["Text.", "s1", ""]);
        let claude =
            r#"[{"type":"system"},{"type":"result","subtype":"error_max_turns","is_error":true}]"#;
        assert_eq!(read_output("claude", claude), ["", "", "error_max_turns"]);

        let codex = r#"{"type":"thread.started","thread_id":"s2"}
{"type":"item.completed","item":{"type":"agent_message","text":"Looking."}}
{"type":"item.completed","item":{"type":"agent_message","text":"Text."}}
{"type":"item.completed","item":{"type":"reasoning","text":"Hm."}}"#;
        assert_eq!(read_output("codex", codex), ["Text.", "s2", ""]);
        let failed =
            format!("{codex}\n{}", r#"{"type":"turn.failed","error":{"message":"quota"}}"#);
        assert_eq!(read_output("codex", &failed)[2], "quota");

        let gemini = "Starting.\n{\n  \"session_id\": \"s3\",\n  \"response\": \"Text.\"\n}\n";
        assert_eq!(read_output("gemini", gemini), ["Text.", "s3", ""]);
        assert_eq!(read_output("gemini", r#"{"error": {"message": "quota"}}"#), ["", "", "quota"]);
        assert_eq!(read_output("other", "{\"response\": 1}\n")[0], "{\"response\": 1}\n");
    }

    #[test]
    fn only_the_last_message_is_the_reply_or_the_failure() {
        let message = |rest: &str| {
            format!("{{\"type\":\"message_end\",\"message\":{{\"role\":\"assistant\",{rest}}}}}\n")
        };
        let error = message(r#""content":[],"stopReason":"error","errorMessage":"503""#);
        let text = message(
            r#""content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"Text."}]"#,
        );
        assert_eq!(read_output("pi", &format!("{error}{text}")), ["Text.", "", ""]);
        assert_eq!(read_output("pi", &format!("{text}{error}")), ["", "", "503"]);
    }
}
