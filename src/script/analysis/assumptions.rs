//! Static analysis of the keys that a script reads, and of checks that cannot fail.

use std::collections::HashMap;

use rhai::{ASTFlags, ASTNode, Expr, FnCallExpr, Position, Stmt};
use serde_json::Value;

use crate::diagnostic::Span;
use crate::script::{CompiledScript, Runtime, Script, get_span_at, to_data};

/// A free variable and the keys read from it, resolved through `let` bindings.
#[derive(Clone, Debug)]
pub struct KeyPath {
    pub name: String,
    pub keys: Vec<PathKey>,
    /// The literal that the value is tested against.
    pub compared_with: Option<(Value, Span)>,
}

#[derive(Clone, Debug)]
pub struct PathKey {
    pub name: String,
    pub span: Span,
    /// It is read with `get` or `in`, so that its absence is no error.
    pub is_guarded: bool,
}

struct KeyPathResolver<'a> {
    script: &'a Script,
    compiled: &'a CompiledScript,
    /// The script's local variables. `None` if one is bound to anything but a single key path.
    locals: HashMap<String, Option<KeyPath>>,
}

impl KeyPathResolver<'_> {
    fn get_span(&self, position: Position) -> Span {
        get_span_at(&self.script.span, &self.script.text, position)
    }

    /// A string's position is that of its opening quote.
    fn get_string_literal(&self, expr: &Expr) -> Option<(String, Span)> {
        let Expr::StringConstant(text, position) = expr else { return None };
        let line = u16::try_from(position.line()?).ok()?;
        let inside = Position::new(line, u16::try_from(position.position()? + 1).ok()?);
        Some((text.to_string(), self.get_span(inside)))
    }

    fn get_literal(&self, expr: &Expr) -> Option<(Value, Span)> {
        if let Some((text, span)) = self.get_string_literal(expr) {
            return Some((text.into(), span));
        }
        Some((to_data(&expr.get_literal_value(None)?).ok()?, self.get_span(expr.position())))
    }

    fn parse_key(&self, expr: &Expr, is_guarded: bool) -> Option<PathKey> {
        self.get_string_literal(expr).map(|(name, span)| PathKey { name, span, is_guarded })
    }

    /// Returns the statically known prefix of the key path, and whether it is the whole expression.
    fn resolve_prefix(&self, expr: &Expr) -> Option<(KeyPath, bool)> {
        let (mut chain, mut flags) = match expr {
            Expr::Variable(variable, ..) => {
                let name = variable.1.to_string();
                let free = || KeyPath { name: name.clone(), keys: Vec::new(), compared_with: None };
                let key_path = self.locals.get(&name).cloned();
                return Some((key_path.unwrap_or(self.compiled.uses(&name).then(free))?, true));
            }
            Expr::Dot(chain, flags, _) | Expr::Index(chain, flags, _) => (chain, *flags),
            _ => return None,
        };
        let (mut key_path, mut is_complete) = self.resolve_prefix(&chain.lhs)?;
        while is_complete {
            let (step, next) = match &chain.rhs {
                Expr::Dot(inner, next, _) | Expr::Index(inner, next, _)
                    if !flags.contains(ASTFlags::BREAK) =>
                {
                    (&inner.lhs, Some((inner, *next)))
                }
                last => (last, None),
            };
            let plain = |name: String, position| PathKey {
                name,
                span: self.get_span(position),
                is_guarded: false,
            };
            let (key, continues) = match step {
                Expr::Property(property, position) => {
                    (Some(plain(property.2.to_string(), *position)), true)
                }
                Expr::IntegerConstant(index, position) => {
                    (Some(plain(index.to_string(), *position)), true)
                }
                Expr::MethodCall(call, _) if call.name == "get" || call.name == "contains" => (
                    call.args.first().and_then(|key| self.parse_key(key, true)),
                    call.name == "get",
                ),
                other => (self.parse_key(other, false), true),
            };
            is_complete = key.is_some() && continues;
            key_path.keys.extend(key);
            let Some(next) = next else { break };
            (chain, flags) = next;
        }
        Some((key_path, is_complete))
    }

    fn resolve_exact(&self, expr: &Expr) -> Option<KeyPath> {
        self.resolve_prefix(expr)
            .filter(|(_, is_complete)| *is_complete)
            .map(|(key_path, _)| key_path)
    }

    fn resolve_comparison(&self, call: &FnCallExpr) -> Option<KeyPath> {
        let [left, right] = &call.args[..] else { return None };
        match call.name.as_str() {
            "==" | "!=" => [(left, right), (right, left)].into_iter().find_map(|(read, other)| {
                Some(KeyPath {
                    compared_with: Some(self.get_literal(other)?),
                    ..self.resolve_exact(read)?
                })
            }),
            "contains" => {
                let mut key_path = self.resolve_exact(left)?;
                key_path.keys.push(self.parse_key(right, true)?);
                Some(key_path)
            }
            _ => None,
        }
    }

    fn collect_locals(&mut self) {
        let ast = &self.compiled.ast;
        let parameters = ast.iter_functions().flat_map(|function| function.params);
        // A closure's captures are among its parameters, and are the script's own names or free ones.
        let shadowing = parameters.filter(|name| self.script.text.contains(&format!("|{name}")));
        self.locals.extend(shadowing.map(|name| (name.to_owned(), None)));
        ast.walk(&mut |path| {
            let (name, value) = match path.last() {
                Some(ASTNode::Stmt(Stmt::Var(binding, ..))) => {
                    (binding.0.name.to_string(), self.resolve_exact(&binding.1))
                }
                Some(ASTNode::Stmt(Stmt::For(binding, _))) => (binding.0.name.to_string(), None),
                Some(ASTNode::Stmt(Stmt::Assignment(assignment))) => {
                    match get_root_variable(&assignment.1.lhs) {
                        Some(name) => (name.to_owned(), None),
                        None => return true,
                    }
                }
                _ => return true,
            };
            let is_new = !self.locals.contains_key(&name) && !self.compiled.uses(&name);
            self.locals.insert(name, value.filter(|_| is_new));
            true
        });
    }

    fn is_always_true(&self, expr: &Expr, is_present: &dyn Fn(&str) -> bool) -> bool {
        match expr {
            Expr::BoolConstant(value, _) => *value,
            Expr::Or(parts, _) => parts.iter().any(|part| self.is_always_true(part, is_present)),
            Expr::And(parts, _) => parts.iter().all(|part| self.is_always_true(part, is_present)),
            Expr::FnCall(call, _) => self.is_always_true_call(call),
            other => self.resolve_exact(other).is_some_and(|KeyPath { name, keys, .. }| {
                matches!(&keys[..], [key] if key.name == "exists") && is_present(&name)
            }),
        }
    }

    /// No count is negative.
    fn is_always_true_call(&self, call: &FnCallExpr) -> bool {
        let [count, Expr::IntegerConstant(..=0, _)] = &call.args[..] else { return false };
        let is_count = |key_path: KeyPath| {
            key_path.name != "settings"
                && matches!(&key_path.keys[..], [key] if key.name == "words" || key.name == "chars")
        };
        call.name == ">=" && self.resolve_exact(count).is_some_and(is_count)
    }
}

pub(super) fn get_root_variable(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Variable(variable, ..) => Some(&variable.1),
        Expr::Dot(chain, ..) | Expr::Index(chain, ..) => get_root_variable(&chain.lhs),
        _ => None,
    }
}

impl Runtime {
    fn create_resolver<'a>(&self, script: &'a Script) -> Option<KeyPathResolver<'a>> {
        let compiled = self.compile(script).ok()?;
        let mut resolver = KeyPathResolver { script, compiled, locals: HashMap::new() };
        resolver.collect_locals();
        Some(resolver)
    }

    pub fn list_key_paths(&self, script: &Script) -> Vec<KeyPath> {
        let Some(resolver) = self.create_resolver(script) else { return Vec::new() };
        let mut key_paths = Vec::new();
        resolver.compiled.ast.walk(&mut |path| {
            key_paths.extend(match path.last() {
                Some(
                    ASTNode::Expr(Expr::FnCall(call, _)) | ASTNode::Stmt(Stmt::FnCall(call, _)),
                ) => resolver.resolve_comparison(call),
                Some(ASTNode::Expr(expr @ (Expr::Dot(..) | Expr::Index(..)))) => {
                    resolver.resolve_prefix(expr).map(|(key_path, _)| key_path)
                }
                _ => None,
            });
            true
        });
        key_paths
    }

    /// Returns false only if `script` is a map literal that lacks `key`.
    pub fn may_return_key(&self, script: &Script, key: &str) -> bool {
        let Ok([Stmt::Expr(expr)]) = self.compile(script).map(|item| item.ast.statements()) else {
            return true;
        };
        match &**expr {
            Expr::Map(entries, _) => entries.0.iter().any(|(name, _)| name.name == key),
            Expr::DynamicConstant(value, _) => {
                value.as_map_ref().ok().is_none_or(|map| map.contains_key(key))
            }
            _ => true,
        }
    }

    /// Whether a check can be shown never to fail. `is_present` tests whether an artifact always
    /// exists.
    pub fn always_passes(&self, script: &Script, is_present: &dyn Fn(&str) -> bool) -> bool {
        let Some(resolver) = self.create_resolver(script) else { return false };
        // A check of the rule set's own files is constant too, and fails when they are edited.
        if resolver.compiled.free_variables.is_empty() && !self.get_recipe(script).contains("rule_")
        {
            let value =
                self.eval(script, &|name| Err(script.create_error(name))).unwrap_or_default();
            return value.as_bool() == Ok(true)
                || value.as_array_ref().is_ok_and(|item| item.is_empty());
        }
        match resolver.compiled.ast.statements() {
            [Stmt::Expr(expr)] => resolver.is_always_true(expr, is_present),
            [Stmt::FnCall(call, _)] => resolver.is_always_true_call(call),
            _ => false,
        }
    }
}
