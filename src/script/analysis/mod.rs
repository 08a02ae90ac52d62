//! Static analysis of scripts.

pub(crate) mod assumptions;
mod discarded;
mod frame;
pub(crate) mod members;
mod operands;
pub(crate) mod reachable;
pub(crate) mod recipe;
pub(crate) mod signatures;
pub(crate) mod tokens;
pub(crate) mod types;
mod unknown_members;

use std::any::TypeId;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rhai::{
    AST, ASTFlags, ASTNode, Dynamic, Engine, Expr, ImmutableString, ParseError, ParseErrorType,
    Position,
};

use self::frame::Function;
use super::bindings::text::Text;
use super::{Runtime, Script, get_span_at, hints};
use crate::diagnostic::{Finding, Fix, Span, find_closest_name, suggest_rename};

#[derive(Debug)]
pub struct CompiledScript {
    pub(super) ast: AST,
    /// The names that it takes from its scope, each with its first use.
    pub free_variables: Vec<(String, Span)>,
    pub accesses: Vec<Access>,
    calls: Vec<Call>,
    declared_names: Vec<String>,
    /// The overloads of each name. Rhai's own lookup by name is linear.
    functions: HashMap<ImmutableString, Vec<Function>>,
}

/// A use of a free name, with the keys that follow it: `review.data.verdict`.
#[derive(Clone, Debug)]
pub struct Access {
    pub name: String,
    pub keys: Vec<String>,
    pub span: Span,
}

#[derive(Debug)]
struct Call {
    module: Option<String>,
    name: String,
    argument_count: usize,
    /// Its first argument, where that is a string in quotes.
    literal: Option<(String, Position)>,
    position: Position,
}

/// Functions that the language itself provides.
const KEYWORDS: &[&str] =
    &["Fn", "call", "curry", "type_of", "is_shared", "is_def_var", "is_def_fn"];

impl CompiledScript {
    pub(super) fn new(engine: &Engine, text: &str, span: &Span) -> Result<Self, ParseError> {
        let get_span = |position| get_span_at(span, text, position);
        // A strict parse stops at each name that the script has not defined: those are its free names.
        let (mut scope, mut free_variables) = (rhai::Scope::new(), Vec::new());
        let ast = loop {
            let error = match engine.compile_with_scope(&scope, text) {
                Ok(ast) => break ast,
                Err(error) => error,
            };
            match error.err_type() {
                ParseErrorType::VariableUndefined(name) if !scope.contains(name) => {
                    scope.push(name.as_str(), ());
                    free_variables.push((name.clone(), get_span(error.position())));
                }
                _ => return Err(error),
            }
        };
        let (mut accesses, mut calls) = (Vec::new(), Vec::new());
        // A closure's parameters include what it captures, so only those that are written out count.
        let is_written =
            |name: &str| text.contains(&format!("|{name}")) || text.contains(&format!("{name}|"));
        let mut declared_names = Vec::new();
        for function in ast.iter_functions() {
            let is_closure = function.name.contains('$');
            let parameters =
                function.params.into_iter().filter(|name| !is_closure || is_written(name));
            declared_names.extend(parameters.chain([function.name]).map(String::from));
        }
        ast.walk(&mut |path| {
            match path {
                [
                    ..,
                    ASTNode::Expr(Expr::FnCall(call, position) | Expr::MethodCall(call, position)),
                ]
                | [.., ASTNode::Stmt(rhai::Stmt::FnCall(call, position))] => calls.push(Call {
                    module: (!call.namespace.is_empty()).then(|| call.namespace.root().into()),
                    name: call.name.to_string(),
                    argument_count: call.args.len(),
                    literal: match call.args.first() {
                        Some(Expr::StringConstant(text, position)) => {
                            Some((text.to_string(), *position))
                        }
                        _ => None,
                    },
                    position: *position,
                }),
                [parent @ .., ASTNode::Expr(node @ Expr::Variable(variable, _, position))]
                    if scope.contains(&variable.1) =>
                {
                    if let Some(AccessChain { keys, first }) =
                        parse_access_chain(node, parent.last())
                    {
                        let span = get_span(first.unwrap_or(*position));
                        accesses.push(Access { name: variable.1.to_string(), keys, span });
                    }
                }
                [.., ASTNode::Stmt(rhai::Stmt::Var(binding, ..))] => {
                    declared_names.push(binding.0.name.to_string())
                }
                [.., ASTNode::Stmt(rhai::Stmt::For(binding, _))] => {
                    declared_names.push(binding.0.name.to_string())
                }
                _ => {}
            }
            true
        });
        let mut functions = HashMap::<_, Vec<_>>::new();
        for definition in ast.iter_fn_def() {
            functions
                .entry(definition.name.clone())
                .or_default()
                .push(Function::new(definition.clone()));
        }
        Ok(Self { ast, free_variables, accesses, calls, declared_names, functions })
    }

    fn find_function(&self, name: &ImmutableString, parameter_count: usize) -> Option<&Function> {
        let mut overloads = self.functions.get(name)?.iter();
        overloads.find(|function| function.definition.params.len() == parameter_count)
    }

    /// Whether the script declares `name` anywhere.
    pub fn defines(&self, name: &str) -> bool {
        self.declared_names.iter().any(|declared_names| declared_names == name)
    }

    /// Whether the last statement is an assignment, so that the script returns no value.
    pub fn ends_in_assignment(&self) -> bool {
        matches!(
            self.ast.statements().last(),
            Some(rhai::Stmt::Assignment(..) | rhai::Stmt::Var(..))
        )
    }

    pub fn uses(&self, name: &str) -> bool {
        self.free_variables.iter().any(|(free_variables, _)| free_variables == name)
    }
}

struct AccessChain {
    keys: Vec<String>,
    /// The position of the first key.
    first: Option<Position>,
}

/// What is read from `variable`. `None` where a closure only captures it.
fn parse_access_chain(variable: &Expr, parent: Option<&ASTNode>) -> Option<AccessChain> {
    let (mut keys, mut first) = (Vec::new(), None);
    match parent {
        Some(ASTNode::Expr(Expr::FnCall(call, _))) if call.name == "curry" => return None,
        Some(ASTNode::Expr(Expr::Index(index, ..))) if std::ptr::eq(&index.lhs, variable) => {
            if let Expr::StringConstant(key, position) = &index.rhs {
                (keys, first) = (vec![key.to_string()], Some(*position));
            }
        }
        // After `?.` a key may be absent on purpose.
        Some(ASTNode::Expr(Expr::Dot(dot, flags, _)))
            if std::ptr::eq(&dot.lhs, variable) && !flags.contains(ASTFlags::NEGATED) =>
        {
            let mut next = Some(&dot.rhs);
            while let Some(link) = next {
                let head;
                (head, next) = match link {
                    Expr::Dot(inner, ..) => (&inner.lhs, Some(&inner.rhs)),
                    Expr::Index(inner, ..) => (&inner.lhs, None),
                    other => (other, None),
                };
                let Expr::Property(property, position) = head else { break };
                first.get_or_insert(*position);
                keys.push(property.2.to_string());
            }
        }
        _ => {}
    }
    Some(AccessChain { keys, first })
}

impl Runtime {
    /// Returns every error in the modules.
    pub fn validate_modules(&self) -> Vec<Finding> {
        let sandbox = self.sandbox();
        let mut diagnostics = sandbox.diagnostics.clone();
        for module in &sandbox.modules {
            diagnostics.extend(module.compiled.free_variables.iter().map(|(name, span)| {
                span.create_diagnostic(
                    format!("`{name}` is not defined here"),
                    hints::suggest_for_undefined(name),
                )
            }));
            diagnostics.extend(self.find_unknown_calls(
                &module.compiled,
                &module.span.source.text,
                &module.span,
            ));
        }
        diagnostics
    }

    /// Returns a finding for each call in `script` that matches no function.
    pub fn validate_calls(&self, script: &Script) -> Vec<Finding> {
        self.compile(script).map_or(Vec::new(), |compiled| {
            self.find_unknown_calls(compiled, &script.text, &script.span)
        })
    }

    /// The names that follow a dot on a text.
    pub fn list_text_properties(&self) -> impl Iterator<Item = &str> {
        self.list_properties(TypeId::of::<Text>())
    }

    fn list_properties(&self, receiver: TypeId) -> impl Iterator<Item = &str> {
        let functions =
            self.get_functions().iter().filter(move |(_, types)| types.contains(&receiver));
        functions.filter_map(|(name, _)| name.strip_prefix("get$"))
    }

    /// Returns `None` if the host has no such function.
    fn accepts_receiver(&self, function: &str, receiver: TypeId) -> Option<bool> {
        let types = self.get_functions().get(function)?;
        Some(types.contains(&receiver) || types.contains(&TypeId::of::<Dynamic>()))
    }

    fn get_functions(&self) -> &BTreeMap<String, Vec<TypeId>> {
        self.functions.get_or_init(|| {
            let any = TypeId::of::<Dynamic>();
            let describe = |info: rhai::FuncInfo| {
                let first = info.metadata.param_types.first().copied().unwrap_or(any);
                info.script.is_none().then(|| (info.metadata.name.to_string(), first))
            };
            let overloads = self.sandbox().engine.collect_fn_metadata(None, describe, true);
            let mut functions =
                BTreeMap::from_iter(KEYWORDS.iter().map(|name| (name.to_string(), vec![any])));
            overloads
                .into_iter()
                .for_each(|(name, first)| functions.entry(name).or_default().push(first));
            functions
        })
    }

    fn find_unknown_calls(
        &self,
        compiled: &CompiledScript,
        text: &str,
        span: &Span,
    ) -> Vec<Finding> {
        let locate = |call: &Call| get_span_at(span, text, call.position);
        let diagnostic = |call: &Call| {
            let Call { name, argument_count, .. } = call;
            let Some(module) = &call.module else {
                let declared_names = || compiled.ast.iter_functions().map(|function| function.name);
                let operator = !name.starts_with(char::is_alphabetic);
                if operator
                    || self.get_functions().contains_key(name)
                    || compiled.functions.contains_key(name.as_str())
                {
                    return None;
                }
                let fix = if self.list_text_properties().any(|property| property == name) {
                    Fix::from(format!("write `.{name}`, without brackets"))
                        .with_rename(&format!("{name}()"), name)
                } else if let Some(fix) = hints::suggest_spelling(name, |_| true) {
                    fix
                } else {
                    let known = self.get_functions().keys().map(String::as_str);
                    find_closest_name(name, known.chain(declared_names()))
                        .map_or(hints::FUNCTION_LIST_HINT.into(), |new| {
                            Fix::from_closest_name(name, new)
                        })
                };
                return Some(
                    locate(call).create_diagnostic(format!("there is no function `{name}`"), fix),
                );
            };
            // Skip an `import … as` alias, and a module that already has an error.
            let defined =
                &self.sandbox().modules.iter().find(|known| known.name == *module)?.compiled;
            let overloads = defined.functions.get(name.as_str()).into_iter().flatten();
            let counts = Vec::from_iter(overloads.map(|function| function.definition.params.len()));
            match counts.first() {
                None => {
                    let names = defined
                        .functions
                        .keys()
                        .map(|name| name.as_str())
                        .filter(|name| !name.contains('$'));
                    let fix = suggest_rename(name, names.collect::<BTreeSet<_>>());
                    Some(locate(call).create_diagnostic(
                        format!("the module `{module}` has no function `{name}`"),
                        fix,
                    ))
                }
                Some(count) if !counts.contains(argument_count) => {
                    Some(locate(call).create_diagnostic(
                        format!("`{module}::{name}` is called with {argument_count} arguments"),
                        format!("pass {count}"),
                    ))
                }
                Some(_) => None,
            }
        };
        compiled
            .calls
            .iter()
            .filter_map(|call| {
                diagnostic(call).or_else(|| self.find_unknown_file(call, text, span))
            })
            .collect()
    }

    fn find_unknown_file(&self, call: &Call, text: &str, span: &Span) -> Option<Finding> {
        let reads_file = call.module.is_none() && matches!(&*call.name, "rule_text" | "rule_data");
        let (path, position) = call
            .literal
            .as_ref()
            .filter(|(path, _)| reads_file && !self.library.contains_key(path))?;
        let fix = suggest_rename(path, self.library.keys().map(String::as_str));
        let message = format!("there is no `{path}` in `rules/`");
        Some(get_span_at(span, text, *position).create_diagnostic(message, fix))
    }
}
