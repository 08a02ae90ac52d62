//! Fixes for errors that are common among users who come to Rhai from other languages.

use rhai::EvalAltResult;

use crate::diagnostic::Fix;

pub(crate) const STRING_FUNCTION_HINT: &str =
    "for Rhai's string functions, put `.text` first: `draft.text.contains(\"x\")`";

pub(super) const EXISTS_HINT: &str =
    "test `.exists`: a missing file, section or field is still a text";

pub(super) const FUNCTION_LIST_HINT: &str = "see the list of script functions";

/// Names from JavaScript and Python, what Rhai has in their place, and the Rhai name if exchanging
/// the names is the whole fix.
type Spelling = (&'static [&'static str], &'static str, Option<&'static str>);

const LENGTH_SPELLING: &str =
    "`.len()` for a list or a string, and `.words` or `.chars` for a text";

/// For functions and properties.
const SPELLINGS: &[Spelling] = &[
    (&["length", "size"], LENGTH_SPELLING, Some("len")),
    (&["count"], LENGTH_SPELLING, None),
    (&["includes", "has"], "`.contains(…)`", Some("contains")),
    (&["startsWith", "startswith"], "`.starts_with(…)`", Some("starts_with")),
    (&["endsWith", "endswith"], "`.ends_with(…)`", Some("ends_with")),
    (&["toLowerCase", "lower"], "`.to_lower()`", Some("to_lower")),
    (&["toUpperCase", "upper"], "`.to_upper()`", Some("to_upper")),
    (&["strip"], "`.trimmed()`", Some("trimmed")),
    (&["splitlines"], "`.lines` on a text", None),
    (&["forEach"], "`for item in list { … }`", None),
    (&["every"], "`.all(|item| …)`", Some("all")),
    (&["any"], "`.some(|item| …)`", Some("some")),
    (&["indexOf", "findIndex", "index"], "`.index_of(…)`", Some("index_of")),
    (
        &["test", "match", "matches"],
        "`.is_match(regex)`, or `.search(regex)` for the matches",
        None,
    ),
    (&["findall", "matchAll"], "`.search(regex)`", None),
    (&["replaceAll"], "`.replace_regex(regex, with)`", None),
    (&["substring", "substr"], "`.sub_string(start, length)`", None),
    (
        &["slice"],
        "`.extract(start, length)` for a list, and `.sub_string(start, length)` for a string",
        None,
    ),
    (&["concat", "extend"], "`a + b`", None),
    (&["isEmpty"], "`.is_empty()`", Some("is_empty")),
    (&["str", "toString", "String"], "`.to_string()`", Some("to_string")),
    (&["int", "parseInt", "Number"], "`parse_int(…)`", Some("parse_int")),
    (&["float", "parseFloat"], "`parse_float(…)`", Some("parse_float")),
];

const GLOBAL_SPELLINGS: &[Spelling] = &[
    (&["null", "nil", "None", "undefined"], "`()`", Some("()")),
    (&["True"], "`true`", Some("true")),
    (&["False"], "`false`", Some("false")),
    (&["console", "log"], "`print(…)`", None),
    (&["Math", "math"], "the function alone, as in `max(a, b)`", None),
    (&["re"], "`text.is_match(regex)` or `text.search(regex)`", None),
];

fn find_spelling(
    spellings: &[Spelling],
    name: &str,
    is_valid: impl Fn(&str) -> bool,
) -> Option<Fix> {
    let (_, spelling, new_name) = spellings.iter().find(|(names, ..)| names.contains(&name))?;
    let fix = Fix::from(format!("write {spelling}"));
    Some(match new_name.filter(|new_name| is_valid(new_name)) {
        Some(new_name) => fix.with_rename(name, new_name),
        None => fix,
    })
}

/// Returns a fix if the function or property `name` is a habit from another language. It has an
/// edit only if `is_valid` accepts the Rhai name.
pub(crate) fn suggest_spelling(name: &str, is_valid: impl Fn(&str) -> bool) -> Option<Fix> {
    find_spelling(SPELLINGS, name, is_valid)
}

/// The same for a variable.
pub(crate) fn suggest_global_spelling(name: &str) -> Option<Fix> {
    find_spelling(GLOBAL_SPELLINGS, name, |_| true)
}

/// For a name that a function uses and does not define.
pub(super) fn suggest_for_undefined(name: &str) -> Fix {
    suggest_global_spelling(name)
        .unwrap_or("a function can read only its parameters: pass it as an argument".into())
}

/// For a use of the result of `function`, which has none.
pub(super) fn suggest_for_procedure(function: &str) -> Fix {
    let fix = Fix::from(match function {
        "trim" => "write `.trimmed()`, which returns the string; `trim` changes it in place",
        "replace" => {
            "write `.replace_regex(regex, with)`, which returns the string; `replace` changes it in place"
        }
        "make_lower" | "make_upper" => {
            "write `.to_lower()` or `.to_upper()`, which return the string"
        }
        "let" | "=" => "end with the result, and compare with `==`",
        _ => "call it in a statement of its own; a function of yours returns its last expression",
    });
    match function {
        "trim" => fix.with_rename(function, "trimmed"),
        "make_lower" | "make_upper" => fix.with_rename(function, &function.replace("make", "to")),
        _ => fix,
    }
}

/// A message and a fix. `rendered` is the regex crate's error.
pub(crate) fn describe_regex_error(pattern: &str, rendered: &str) -> (String, &'static str) {
    let cause = rendered.rsplit_once("error: ").map_or(rendered, |(_, cause)| cause);
    let fix = "correct it; in place of look-around, match more and take a group with `captures` or `group`";
    (
        format!("the regex `{pattern}` is not valid: {cause}"),
        if cause.contains("look-around") { fix } else { "correct the regex" },
    )
}

/// Returns a fix if the cause of `error` is the rule and not the file.
pub(crate) fn suggest_runtime_fix(error: &EvalAltResult) -> Option<&'static str> {
    match error {
        EvalAltResult::ErrorFunctionNotFound(call, _) if call.starts_with("append (array,") => {
            Some("write `.push(item)` to add one item; `append` takes a list")
        }
        EvalAltResult::ErrorFunctionNotFound(call, _) if call.contains("(Text") => {
            Some(STRING_FUNCTION_HINT)
        }
        EvalAltResult::ErrorDotExpr(message, _) if message.contains("'length'") => {
            Some("write `.len()`")
        }
        _ => None,
    }
}
