//! Finds operands that make a test give the same result for every file.

use rhai::{Expr, FnCallExpr, Position};

use super::frame::Frame;
use super::signatures::{COMPARISON_OPERATORS, Type};
use crate::diagnostic::{Finding, Fix};
use crate::script::{get_offset_at, hints};

/// Rhai takes any result of their closure but `true` for `false`.
const PREDICATE_FUNCTIONS: &[&str] =
    &["all", "drain", "filter", "find", "index_of", "retain", "some"];

/// Returns the name of the type of `expr`, if it is certain. `inferred` is its inferred type.
fn describe_operand(expr: &Expr, inferred: &Type) -> Option<&'static str> {
    match expr {
        Expr::Unit(_) => Some("`()`"),
        // The optimizer turns a list of literals into a constant.
        Expr::DynamicConstant(value, _) if value.is_array() => Some("a list"),
        _ => inferred.describe(),
    }
}

/// Reports `call` if it compares two types that are never equal. `arguments` are the inferred types.
pub(super) fn check_comparison(
    frame: &Frame,
    call: &FnCallExpr,
    arguments: &[Type],
    position: Position,
) -> Option<Finding> {
    let ([left_expr, right_expr], [left_type, right_type]) = (&call.args[..], arguments) else {
        return None;
    };
    if !COMPARISON_OPERATORS.contains(&call.name.as_str()) {
        return None;
    }
    let (left, right) =
        (describe_operand(left_expr, left_type)?, describe_operand(right_expr, right_type)?);
    let has_operand = |name| left == name || right == name;
    if left == right || (has_operand("a text") && has_operand("a string")) {
        return None;
    }
    let fix = if has_operand("a text") && has_operand("`()`") {
        suggest_exists(frame, position)
    } else if has_operand("a list") {
        "test `.is_empty()`, or compare `.len()`".into()
    } else if has_operand("a number") && (has_operand("`()`") || has_operand("a boolean")) {
        "compare two numbers; `index_of` returns -1 if there is no match".into()
    } else {
        "compare two values of the same type".into()
    };
    let message = format!("`{}` compares {left} with {right}, which is another type", call.name);
    Some(frame.create_diagnostic(position, message, fix))
}

/// `position` is that of the operator. The fix has an edit if `()` is the right operand.
fn suggest_exists(frame: &Frame, position: Position) -> Fix {
    let text = frame.unit.text;
    let edit = get_offset_at(text, position).and_then(|offset| {
        let found = regex::regex!(r"^[!=]=\s*\(\s*\)").find(&text[offset..])?;
        let replacement =
            if found.as_str().starts_with('!') { ".exists" } else { ".exists == false" };
        let range = text[..offset].trim_end().len()..offset + found.end();
        frame.unit.span.create_edit(text, range, replacement)
    });
    Fix::from(hints::EXISTS_HINT).with_edit(edit)
}

/// Reports a closure of `function` whose `result` must be a boolean, and is not.
pub(super) fn check_predicate(
    frame: &Frame,
    function: &str,
    result: &Type,
    position: Position,
) -> Option<Finding> {
    let result = result.strip_uncertainty();
    if *result == Type::Boolean || !PREDICATE_FUNCTIONS.contains(&function) {
        return None;
    }
    let message = format!(
        "the closure of `{function}` returns {}, which always counts as false",
        result.describe()?
    );
    let fix = match result {
        Type::List(_) => "return true or false, as in `list.len() > 0`",
        Type::Text => "return true or false, as in `text.exists`",
        _ => "return true or false, as a comparison does",
    };
    Some(frame.create_diagnostic(position, message, fix))
}

pub(super) fn check_switch(frame: &Frame, value: &Type, position: Position) -> Option<Finding> {
    (*value.strip_uncertainty() == Type::Text).then(|| {
        let message = "`switch` is given a text, which matches no case".into();
        frame.create_diagnostic(position, message, "give it a string: add `.trimmed` or `.text`")
    })
}

/// Reports a literal `pattern` that is invalid, or has JavaScript's delimiters.
pub(super) fn check_regex(frame: &Frame, pattern: &str, position: Position) -> Option<Finding> {
    if let Err(error) = regex_syntax::parse(pattern) {
        let (message, fix) = hints::describe_regex_error(pattern, &error.to_string());
        return Some(frame.create_diagnostic(position, message, fix));
    }
    let delimited = regex::regex!(r"^/((?:[^/\\]|\\.)+)/([gimsu]{0,4})$").captures(pattern)?;
    let (body, flags) = (&delimited[1], &delimited[2]);
    let inline_flags = flags.replace(['g', 'u'], "");
    let prefix = if inline_flags.is_empty() { String::new() } else { format!("(?{inline_flags})") };
    let message = format!("the regex `{pattern}` matches its slashes literally");
    let fix = format!("write `{prefix}{body}`; to match a leading slash, write `[/]`");
    let finding = frame.create_diagnostic(position, message, fix);
    // With no flags, it may be meant to match a directory, such as `/src/`.
    Some(if flags.is_empty() { finding.into_warning() } else { finding })
}
