//! The variables in scope while the types of one function body are inferred.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use rhai::{
    ASTNode, Expr, FnCallExpr, FnPtr, ImmutableString, Position, ScriptFuncDef, ScriptFuncPayload,
    Stmt,
};

use super::signatures::Type;
use crate::diagnostic::{Finding, Fix, Span};
use crate::script::sandbox::LoadedModule;
use crate::script::{CompiledScript, get_span_at};

type VariableSet = HashSet<ImmutableString>;

/// A function or a closure that a script defines.
#[derive(Debug)]
pub(super) struct Function {
    pub definition: Arc<ScriptFuncDef>,
    unstable_variables: OnceLock<VariableSet>,
}

impl Function {
    pub(super) fn new(definition: Arc<ScriptFuncDef>) -> Self {
        Self { definition, unstable_variables: OnceLock::new() }
    }

    pub(super) fn get_body(&self) -> &[Stmt] {
        #[allow(irrefutable_let_patterns)] // Another feature of Rhai adds a variant.
        let ScriptFuncPayload::Statements(body) = &self.definition.body else { return &[] };
        body.statements()
    }

    pub(super) fn get_unstable_variables(&self) -> &VariableSet {
        self.unstable_variables.get_or_init(|| find_unstable_variables(self.get_body()))
    }
}

/// A script or a module.
#[derive(Clone, Copy)]
pub(super) struct Unit<'u> {
    pub compiled: &'u CompiledScript,
    pub text: &'u str,
    pub span: &'u Span,
}

impl<'u> From<&'u LoadedModule> for Unit<'u> {
    fn from(module: &'u LoadedModule) -> Self {
        Self { compiled: &module.compiled, text: &module.span.source.text, span: &module.span }
    }
}

impl Unit<'_> {
    /// Whether `name` always refers to the script's scope.
    pub(super) fn is_free_variable(&self, name: &str) -> bool {
        self.compiled.uses(name) && !self.compiled.defines(name)
    }
}

/// One function body, or a script's top level.
pub(super) struct Frame<'u> {
    pub unit: Unit<'u>,
    pub variables: Vec<(ImmutableString, Type)>,
    unstable: &'u VariableSet,
    pub has_return: bool,
    /// It has a `return` with no value.
    pub has_empty_return: bool,
}

impl<'u> Frame<'u> {
    pub(super) fn new(
        unit: Unit<'u>,
        unstable: &'u VariableSet,
        variables: Vec<(ImmutableString, Type)>,
    ) -> Self {
        Self { unit, variables, unstable, has_return: false, has_empty_return: false }
    }

    pub(super) fn get_variable(&self, name: &str) -> Type {
        let known = self
            .variables
            .iter()
            .rfind(|(known, _)| known == name)
            .filter(|_| !self.unstable.contains(name));
        known.map_or(Type::Unknown, |(_, value)| value.clone())
    }

    pub(super) fn create_diagnostic(
        &self,
        position: Position,
        message: String,
        fix: impl Into<Fix>,
    ) -> Finding {
        get_span_at(self.unit.span, self.unit.text, position).create_diagnostic(message, fix)
    }
}

/// Returns the variables that are assigned, extended or tested with `type_of`.
pub(super) fn find_unstable_variables(body: &[Stmt]) -> VariableSet {
    let mut unstable = HashSet::new();
    let mut visit = |path: &[ASTNode]| {
        let changed = match path.last() {
            Some(ASTNode::Stmt(Stmt::Assignment(assignment))) => Some(&assignment.1.lhs),
            Some(ASTNode::Expr(Expr::FnCall(call, _)) | ASTNode::Stmt(Stmt::FnCall(call, _))) => {
                call.args.first().filter(|_| is_unstable_call(call))
            }
            Some(ASTNode::Expr(Expr::Dot(chain, ..))) => {
                matches!(&chain.rhs, Expr::MethodCall(call, _) if is_unstable_call(call))
                    .then_some(&chain.lhs)
            }
            _ => None,
        };
        unstable.extend(
            changed.and_then(super::assumptions::get_root_variable).map(ImmutableString::from),
        );
        true
    };
    body.iter().for_each(|statement| _ = statement.walk(&mut Vec::new(), &mut visit));
    unstable
}

fn is_unstable_call(call: &FnCallExpr) -> bool {
    ["type_of", "push", "append", "insert", "set", "splice"].contains(&call.name.as_str())
}

/// Returns a closure's function, and the variables that it captures.
pub(super) fn parse_closure(expr: &Expr) -> Option<(ImmutableString, &[Expr])> {
    match expr {
        Expr::DynamicConstant(value, _) => {
            Some((value.read_lock::<FnPtr>()?.fn_name().into(), &[]))
        }
        Expr::FnCall(call, _) if call.name == "curry" => {
            Some((parse_closure(call.args.first()?)?.0, &call.args[1..]))
        }
        Expr::Stmt(block) => match block.statements() {
            [Stmt::Share(_), Stmt::Expr(expr)] => parse_closure(expr),
            [Stmt::Share(_), Stmt::FnCall(call, _)] => {
                Some((parse_closure(call.args.first()?)?.0, &call.args[1..]))
            }
            _ => None,
        },
        _ => None,
    }
}
