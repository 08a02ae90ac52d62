//! Tells a provider's failure from a task's, by the text that a program or a server gives.

use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

/// A notice in place of a reply is one short line.
const MAX_NOTICE_BYTES: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FailureKind {
    Unauthorized,
    /// A rate limit, a usage limit or an overloaded server.
    Limited,
    /// A server error, which may also be caused by the request.
    Unstable,
    Unreachable,
}

#[derive(Clone, Debug)]
pub(crate) struct ProviderFailure {
    pub kind: FailureKind,
    pub message: String,
    pub reset: Option<Timestamp>,
}

macro_rules! find_match {
    ($text:expr, $($pattern:literal),+) => {{
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(concat!("(?i)", $($pattern),+)).ok());
        REGEX.as_ref().and_then(|regex| regex.captures_iter($text).last())
    }};
}

fn classify_text(text: &str) -> Option<FailureKind> {
    // A bare number may be a line or a process id.
    let status = find_match!(
        text,
        r#"(?m)^([45]\d\d)(?::| (?-i:[A-Z{]))|"#,
        r#"(?:(?:status|code|\berror|http(?:/[\d.]+)?)["':= ]{1,4}|rejected \()([45]\d\d)(?:[ :,)}"]|\.?$)"#
    );
    let is_limit = find_match!(
        text,
        r"rate[ _-]limit|too many requests|(usage|session|weekly|spend|-hour)[ _]limit|(hit|reached) your .{0,30}limit",
        r"|out of (extra usage|usage credits)|credit balance is too low|insufficient[ _](quota|balance|credits)",
        r"|(exceeded|exhausted) your .{0,20}(quota|capacity)|quota exceeded for|arrearage|resource_exhausted|overloaded|at capacity|high demand"
    );
    let is_unauthorized = || {
        find_match!(
            text,
            r"unauthori[sz]ed|authentication[ _](error|failed)|(invalid|incorrect|missing|no) (x-)?api[ _-]?key",
            r"|api key not valid|not logged in|please (run /login|set an auth method)|missing environment variable",
            r"|must specify the \w+_API_KEY|token (has )?expired"
        )
    };
    let is_unreachable = || {
        find_match!(
            text,
            r"connection (refused|reset|error)|econn(refused|reset)|\benotfound|(unable to|cannot) connect|fetch failed|stream disconnected"
        )
    };
    // However long it waits, the request stays too large for the limit.
    if find_match!(text, r"request (is )?too large|tokens must be reduced").is_some() {
        return None;
    }
    match status
        .as_ref()
        .and_then(|found| found.get(1).or(found.get(2)))
        .map(|status| status.as_str())
    {
        Some("401") => Some(FailureKind::Unauthorized),
        Some("402" | "429" | "502" | "503" | "504" | "529") => Some(FailureKind::Limited),

        Some("413") => None,
        _ if is_limit.is_some() => Some(FailureKind::Limited),
        _ if is_unauthorized().is_some() => Some(FailureKind::Unauthorized),
        None => is_unreachable().map(|_| FailureKind::Unreachable),
        Some(status) => {
            (status == "408" || status.starts_with('5')).then_some(FailureKind::Unstable)
        }
    }
}

impl ProviderFailure {
    /// A failure for which the provider named no reset time.
    pub(crate) fn new(kind: FailureKind, message: String) -> Self {
        Self { kind, message, reset: None }
    }

    /// `evidence` is what is searched, and `message` what is shown.
    pub(crate) fn classify(message: &str, evidence: &str) -> Option<Self> {
        let kind = classify_text(evidence)?;
        Some(Self {
            kind,
            message: message.trim().into(),
            reset: find_reset(evidence, &ZonedDateTime::now()),
        })
    }

    /// Recognizes a notice that a program gave as if it were the model's reply.
    pub(crate) fn from_reply(reply: &str) -> Option<Self> {
        let reply = Some(reply.trim()).filter(|reply| reply.len() <= MAX_NOTICE_BYTES)?;
        find_match!(
            reply,
            r"^(you(['’]ve| have) (hit|reached) your (\S+ ){0,3}limit( for this \w+)?(\s*[·∙|—-]|\.?$|\. (try|upgrade|visit|see|switch|to get))",
            r"|you['’]re out of (extra usage|usage credits)|(claude (ai )?)?(usage|session|weekly|\d+-hour) limit reached",
            r"|credit balance is too low|api error: |(invalid api key|not logged in) ·)"
        )?;
        Self::classify(reply, reply)
    }
}

/// Returns when the limit ends, if `text` says so and that is after `now`.
pub(super) fn find_reset(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let from_epoch = || {
        Timestamp::from_second(
            find_match!(text, r#"(?:\||resets_?at"?: ?)(\d{10})\b"#)?[1].parse().ok()?,
        )
        .ok()
    };
    let from_delay = || {
        let header = find_match!(text, r#"retry[-_]after"?: ?"?(\d+(?:\.\d+)?)"#)
            .map(|found| format!("{}s", &found[1]));
        let delay = header.or_else(|| {
            let found = find_match!(
                text,
                r"(?:again|retry|resets?) (?:in|after) ((?:\d+(?:\.\d+)? ?(?:ms|[hms][a-z]*) ?)+)"
            )?;
            Some(found[1].trim().to_lowercase())
        })?;
        now.timestamp().checked_add(delay.parse::<SignedDuration>().ok()?).ok()
    };
    let from_date = || {
        if let Some(found) = find_match!(text, r"(?m)retry-after: (\w{3}, .* GMT)") {
            return jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(&found[1]).ok();
        }
        let found = find_match!(
            text,
            r"(?:at|on) (\d{4}-\d\d-\d\d)(?: at |[ T])(\d\d:\d\d(?::\d\d)?)(?: UTC|Z)"
        )?;
        TimeZone::UTC
            .to_timestamp(format!("{}T{}", &found[1], &found[2]).parse::<DateTime>().ok()?)
            .ok()
    };
    let from_clock = || {
        let found = find_match!(
            text,
            r"(?:resets?|again) (?:at |on )?(?:(?<month>[a-z]{3})[a-z]* (?<day>\d\d?)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?",
            r"(?<hour>\d\d?)(?::(?<minute>\d\d))? ?(?<half>[ap])m(?: \((?<zone>[\w/+-]+)\))?"
        )?;
        resolve_clock_time(&found, now)
    };
    from_epoch()
        .or_else(from_date)
        .or_else(from_clock)
        .or_else(from_delay)
        .filter(|reset| *reset > now.timestamp())
}

/// Returns the next occurrence of a time such as `3:20pm (UTC)` or `Oct 6, 1am`.
fn resolve_clock_time(found: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    let parse_number =
        |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
    let hour =
        parse_number("hour")? % 12 + if found["half"].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time = Time::new(hour, parse_number("minute").unwrap_or(0), 0, 0).ok()?;
    let now = found.name("zone").map_or(Some(now.clone()), |zone| now.in_tz(zone.as_str()).ok())?;
    let dates = match found.name("month") {
        Some(month) => [now.year(), now.year() + 1].map(|year| {
            Date::strptime("%Y %b %d", format!("{year} {} {}", month.as_str(), &found["day"])).ok()
        }),
        None => [Some(now.date()), now.date().tomorrow().ok()],
    };
    // A time that passed within the hour is a late reset, not tomorrow's.
    let earliest = now.timestamp() - SignedDuration::from_hours(1);
    let times = dates
        .into_iter()
        .flatten()
        .filter_map(|date| now.time_zone().to_timestamp(date.to_datetime(time)).ok());
    times.into_iter().find(|time| *time > earliest)
}

#[cfg(test)]
mod tests {
    use super::FailureKind::{Limited, Unauthorized, Unreachable, Unstable};
    use super::*;

    #[test]
    fn a_failure_is_classified_by_its_status_or_its_wording() {
        for (text, expected) in [
            ("429: slow down (request 401)", Some(Limited)),
            ("unexpected status 401 Unauthorized: no", Some(Unauthorized)),
            (r#"{"api_error_status":529,"duration_ms":401}"#, Some(Limited)),
            ("curl: (22) The requested URL returned error: 429", Some(Limited)),
            ("HTTP 400: Your credit balance is too low", Some(Limited)),
            ("HTTP 400: API key not valid", Some(Unauthorized)),
            ("You have exhausted your daily quota on this model.", Some(Limited)),
            ("Error: connect ECONNREFUSED 127.0.0.1:1", Some(Unreachable)),
            (r#"{"statusCode":400,"headers":{"x-ratelimit-limit":"5"}}"#, None),
            ("HTTP 413: rate limit is 6000 tokens, requested 9000", None),
            ("  File \"agent.py\", line 429, in main\n  at run (a.js:401:7)", None),
            ("write failed: Disk quota exceeded", None),
            ("ModuleNotFoundError: No module named 'x'", None),
            ("AssertionError: 429 != 5\n429 passed", None),
            ("HTTP 429: Request too large for this model on tokens per min", None),
            ("HTTP 500: The server had an error", Some(Unstable)),
        ] {
            assert_eq!(classify_text(text), expected, "{text}");
        }
    }

    #[test]
    fn only_a_whole_notice_is_taken_for_a_limit() {
        for (reply, is_notice) in [
            ("You've hit your session limit · resets 3am (Europe/Paris)", true),
            ("You’ve hit your usage limit. Try again in 2 hours.", true),
            ("You're out of extra usage · resets 9pm", true),
            ("Claude AI usage limit reached|1799445600", true),
            ("Invalid API key · Please run /login", true),
            ("You've hit your limit, said the barman.", false),
            ("I added a rate limit that answers with status 429.", false),
        ] {
            assert_eq!(ProviderFailure::from_reply(reply).is_some(), is_notice, "{reply}");
        }
    }

    #[test]
    fn a_reset_is_read_in_each_form() {
        let now: ZonedDateTime = "2027-01-08T20:00[UTC]".parse().unwrap();
        for (text, expected_minutes) in [
            ("limit reached|1799441400", Some(50)),
            (r#"{"retry-after":"120"}"#, Some(2)),
            ("retry-after: Fri, 08 Jan 2027 20:05:00 GMT", Some(5)),
            ("Please try again in 1m30.5s.", Some(1)),
            ("try again in 2 hours 5 minutes", Some(125)),
            ("Try again at 2027-01-08 20:03:14 UTC.", Some(3)),
            ("or try again at 10:03 PM.", Some(123)),
            ("resets 12:50am (Europe/Paris)", Some(230)),
            ("resets Jan 10, 8pm (UTC)", Some(2880)),
            ("try again at Jan 9th, 2027 8:00 AM", Some(720)),
            ("resets 7:55pm (UTC)", None),
            ("retry-after: 99999999999999999999", None),
        ] {
            let minutes =
                find_reset(text, &now).map(|reset| reset.duration_since(now.timestamp()).as_mins());
            assert_eq!(minutes, expected_minutes, "{text}");
        }
    }
}
