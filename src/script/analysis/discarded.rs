//! Finds statements that have no effect, and whose result is not used.

use rhai::{Expr, FnCallExpr, Position, Stmt};

use super::frame::{Frame, parse_closure};
use super::signatures::{BOOLEAN_FUNCTIONS, REGEX_FUNCTIONS, Type};
use crate::diagnostic::Finding;

/// Besides the operators and the boolean and regex functions, these only return a value.
const PURE_FUNCTIONS: &[&str] = &[
    "extract",
    "field",
    "fields",
    "filter",
    "find",
    "fold",
    "index_of",
    "join",
    "len",
    "map",
    "section",
    "sections",
    "split",
    "sub_string",
    "to_lower",
    "to_string",
    "to_upper",
    "trimmed",
];

/// The name and the position of an operator, a function or a property.
type Operation<'a> = (&'a str, Position);

/// Checks the statements of one block. The last is the block's result, which a loop's body has not.
pub(super) fn find_discarded_results(frame: &Frame, statements: &[Stmt]) -> Vec<Finding> {
    let mut operations = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        let discarded = match statement {
            Stmt::For(binding, _) => binding.2.body.statements().last(),
            Stmt::While(flow, _) | Stmt::Do(flow, ..) => flow.body.statements().last(),
            _ => (index + 1 < statements.len()).then_some(statement),
        };
        operations.extend(discarded.and_then(|statement| find_in_statement(frame, statement)));
    }
    let report = |(name, position): Operation| {
        let fix = "use the result: assign it, return it, or join conditions with `&&`";
        frame.create_diagnostic(position, format!("the result of `{name}` is discarded"), fix)
    };
    operations.into_iter().map(report).collect()
}

/// Returns the pure operation that gives `statement` its result.
fn find_in_statement<'a>(frame: &Frame, statement: &'a Stmt) -> Option<Operation<'a>> {
    let find_in_block = |block: &'a [Stmt]| find_in_statement(frame, block.last()?);
    match statement {
        Stmt::Expr(expr) => find_in_expression(frame, expr),
        Stmt::FnCall(call, position) => is_pure(frame, call).then_some((&call.name, *position)),
        Stmt::Block(block) => find_in_block(block.statements()),
        Stmt::If(flow, _) => find_in_block(flow.body.statements())
            .or_else(|| find_in_block(flow.branch.statements())),
        _ => None,
    }
}

fn find_in_expression<'a>(frame: &Frame, expr: &'a Expr) -> Option<Operation<'a>> {
    match expr {
        Expr::FnCall(call, position) | Expr::MethodCall(call, position) => {
            is_pure(frame, call).then_some((&call.name, *position))
        }
        // `data` has no inferred type, so a script may still read it only to raise its parse error.
        Expr::Property(property, position) => (Type::Text.get_property(&property.2)
            != Type::Unknown)
            .then_some((&property.2, *position)),
        Expr::Dot(chain, ..) => find_in_expression(frame, &chain.rhs),
        Expr::Index(chain, ..) if matches!(chain.rhs, Expr::Dot(..)) => {
            find_in_expression(frame, &chain.rhs)
        }
        // The earlier operands may be the condition of an effect in the last.
        Expr::And(parts, _) | Expr::Or(parts, _) => find_in_expression(frame, parts.last()?),
        _ => None,
    }
}

fn is_pure(frame: &Frame, call: &FnCallExpr) -> bool {
    let (name, functions) = (call.name.as_str(), &frame.unit.compiled.functions);
    let is_listed = [PURE_FUNCTIONS, BOOLEAN_FUNCTIONS, REGEX_FUNCTIONS]
        .iter()
        .any(|list| list.contains(&name));
    let closures = call.args.iter().filter_map(parse_closure);
    let mut closures = closures.filter_map(|(name, _)| functions.get(&name)?.first());
    (call.op_token.is_some() || is_listed)
        && call.namespace.is_empty()
        && !functions.contains_key(name)
        && closures.all(|closure| closure.get_unstable_variables().is_empty())
}
