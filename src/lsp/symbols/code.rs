//! Symbols inside Rhai and Jinja.

use gen_lsp_types::CompletionItemKind as Kind;
use serde_json::Value;

use super::declarations::{describe_artifact, describe_module, list_declarations, list_items};
use super::{Symbol, reference};
use crate::diagnostic::{Span, is_word_char};
use crate::lsp::cursor::{CodeCursor, Expectation, Meaning};
use crate::lsp::rule_root::FileRole;
use crate::rules::{PHASE_FIELDS, Route, Rule, RuleSet};
use crate::script::{COMMON_FILTERS, PROBE_METHOD, Template, Type, list_declared_variables};

struct CodeSymbols<'a> {
    rules: &'a RuleSet,
    cursor: &'a CodeCursor,
    /// Each route that has this code, with the names that the code may use there.
    scopes: Vec<(&'a Route, Vec<&'a str>)>,
}

/// `routes` are those that the file may belong to.
pub(super) fn list_code_symbols(
    rules: &RuleSet,
    routes: &[&Route],
    role: FileRole,
    cursor: &CodeCursor,
) -> Vec<Symbol> {
    let mut scopes = find_scopes(rules, cursor);
    if scopes.is_empty() {
        // A module has no scope. Any other code is in a rule that does not load yet.
        let has_scope = !matches!(role, FileRole::Script | FileRole::UnitTests);
        scopes.extend(routes.iter().map(|&route| {
            (
                route,
                if has_scope {
                    route.build_scope(route.artifacts.indices(), &[])
                } else {
                    Vec::new()
                },
            )
        }));
    }
    let symbols = CodeSymbols { rules, cursor, scopes };
    match &cursor.expectation {
        Expectation::Name => symbols.list_names(),
        Expectation::Member(chain) => match symbols.list_keys(chain) {
            Some(keys) => {
                keys.into_iter().filter(|key| key.name.chars().all(is_word_char)).collect()
            }
            None => symbols.list_members(chain),
        },
        Expectation::Key(chain) => symbols.list_keys(chain).unwrap_or_default(),
        Expectation::ModuleItem(module) => symbols.list_module_items(module),
        Expectation::RuleFile => list_declarations(rules, routes, Meaning::RuleFile),
        Expectation::ImportPath => {
            let files = list_declarations(rules, routes, Meaning::RuleFile).into_iter();
            files
                .filter_map(|file| {
                    Some(Symbol { name: file.name.strip_suffix(".rhai")?.into(), ..file })
                })
                .collect()
        }
        Expectation::Filter => {
            COMMON_FILTERS.split(' ').map(|name| Symbol::new(name, Kind::Function, "")).collect()
        }
    }
}

/// Matches rules by line, because a group's parameters and a repair shift the offsets.
fn find_scopes<'a>(rules: &'a RuleSet, cursor: &CodeCursor) -> Vec<(&'a Route, Vec<&'a str>)> {
    let line = cursor.span.line();
    let is_at_cursor =
        |span: &Span| span.source.path == cursor.span.source.path && span.line() == line;
    let mut scopes = Vec::new();
    for route in &rules.routes {
        route.visit_rules(&mut |rule, scope| {
            let is_match = match rule {
                Rule::Script(script) => !cursor.is_template && is_at_cursor(&script.span),
                Rule::Template(template) => {
                    cursor.is_template && template.list_spans().any(is_at_cursor)
                }
            };
            scopes.extend(is_match.then(|| (route, scope.to_vec())));
        });
    }
    scopes
}

fn describe_builtin(name: &str, kind: Kind) -> Symbol {
    Symbol::new(name, kind, reference::find_function(name).unwrap_or_default())
}

impl CodeSymbols<'_> {
    fn list_routes(&self) -> Vec<&Route> {
        self.scopes.iter().map(|(route, _)| *route).collect()
    }

    fn list_names(&self) -> Vec<Symbol> {
        let CodeCursor { code, span, name_range, is_template, .. } = self.cursor;
        let mut symbols = Vec::new();
        if !is_template {
            // A function sees only its own variables.
            let before = &code[..name_range.start];
            let start =
                before.rfind("\nfn ").filter(|_| !self.cursor.closers.is_empty()).unwrap_or(0);
            let variables = list_declared_variables(&before[start..]);
            symbols.extend(variables.iter().map(|name| Symbol::new(name, Kind::Value, "")));
        }
        for (route, scope) in &self.scopes {
            symbols.extend(scope.iter().map(|name| match route.find_artifact(name) {
                Some(id) => describe_artifact(&route.artifacts[id]),
                None if route.variables.iter().any(|variable| variable == name) => Symbol::new(
                    name,
                    Kind::Variable,
                    "A variable of the subject. In a script, a string.",
                ),
                None => Symbol::new(
                    name,
                    Kind::Variable,
                    reference::find_variable(name).unwrap_or_default(),
                ),
            }));
        }
        if *is_template {
            return symbols;
        }
        let items = list_items(code, span, true).into_iter();
        let modules =
            self.rules.runtime.list_modules().map(|(name, source)| describe_module(&name, source));
        let functions = items.chain(self.list_functions(&Type::Unknown, Kind::Function));
        // A module, a function and a variable may have the same name.
        match code[name_range.end..].trim_start() {
            after if after.starts_with("::") => modules.collect(),
            after if after.starts_with('(') => functions.chain(symbols).chain(modules).collect(),
            _ => symbols.into_iter().chain(modules).chain(functions).collect(),
        }
    }

    /// If `receiver` is unknown, it leaves out the many functions of Rhai that the manual does not list.
    fn list_functions(&self, receiver: &Type, kind: Kind) -> impl Iterator<Item = Symbol> {
        let names = self.rules.runtime.list_function_names(receiver).into_iter();
        let symbols = names.map(move |name| describe_builtin(name, kind));
        symbols.filter(move |symbol| *receiver != Type::Unknown || !symbol.documentation.is_empty())
    }

    fn list_module_items(&self, qualifier: &str) -> Vec<Symbol> {
        let CodeCursor { code, span, .. } = self.cursor;
        if qualifier == "global" {
            return list_items(code, span, true);
        }
        let mut imports = regex::regex!(r#"import\s+"([^"]+)"\s+as\s+(\w+)"#).captures_iter(code);
        let source = match imports.find(|import| &import[2] == qualifier) {
            Some(import) => self.rules.runtime.get_library().get(&format!("{}.rhai", &import[1])),
            None => self
                .rules
                .runtime
                .list_modules()
                .find(|(name, _)| name == qualifier)
                .map(|(_, source)| source),
        };
        source
            .map_or(Vec::new(), |source| list_items(&source.text, &Span::whole_file(source), false))
    }

    /// Returns `None` unless `chain` is a map whose keys the rules declare.
    fn list_keys(&self, chain: &[String]) -> Option<Vec<Symbol>> {
        let routes = self.list_routes();
        Some(match Vec::from_iter(chain.iter().map(String::as_str))[..] {
            ["settings"] => list_declarations(self.rules, &routes, Meaning::Setting),
            ["phases"] => list_declarations(self.rules, &routes, Meaning::Phase),
            ["phases", _] => {
                let documentation = reference::find_variable("phases").unwrap_or_default();
                PHASE_FIELDS
                    .iter()
                    .map(|name| Symbol::new(name, Kind::Field, documentation))
                    .collect()
            }
            ["before"] => {
                let artifacts = self.scopes.iter().flat_map(|(route, scope)| {
                    scope
                        .iter()
                        .filter_map(|name| Some(&route.artifacts[route.find_artifact(name)?]))
                });
                artifacts
                    .filter(|artifact| !artifact.writers.is_empty() || artifact.changes.is_some())
                    .map(describe_artifact)
                    .collect()
            }
            [name, "data", ref keys @ ..] => {
                let schema = routes
                    .iter()
                    .find_map(|route| route.artifacts[route.find_artifact(name)?].schema.as_ref());
                let document = schema?.to_document()?;
                let object = keys.iter().fold(&document, |object, key| &object["properties"][key]);
                let describe = |(key, property): (&String, &Value)| {
                    Symbol::new(key, Kind::Field, describe_property(property))
                };
                object["properties"].as_object()?.iter().map(describe).collect()
            }
            _ => return None,
        })
    }

    fn list_members(&self, chain: &[String]) -> Vec<Symbol> {
        if self.cursor.is_template {
            let is_text = match chain {
                [name] => matches!(self.get_variable_type(name), Type::Text | Type::Unknown),
                _ => true,
            };
            let names = Template::PROPERTIES.iter().filter(|_| is_text);
            return names.map(|name| describe_builtin(name, Kind::Property)).collect();
        }
        let receiver = self.infer_receiver().unwrap_or_default();
        let properties = self.rules.runtime.list_property_names(&receiver).into_iter();
        let properties = properties.map(|name| describe_builtin(name, Kind::Property));
        let items = list_items(&self.cursor.code, &self.cursor.span, true);
        let own_functions = items
            .into_iter()
            .filter(|item| item.kind == Kind::Function && receiver == Type::Unknown);
        properties
            .chain(self.list_functions(&receiver, Kind::Method))
            .chain(own_functions)
            .collect()
    }

    fn get_variable_type(&self, name: &str) -> Type {
        let scope = self.scopes.iter().find(|(_, scope)| scope.contains(&name));
        scope.map_or(Type::Unknown, |(route, _)| route.get_variable_type(name))
    }

    /// Ends the script at the cursor so that it parses, and asks the type checker.
    fn infer_receiver(&self) -> Option<Type> {
        let CodeCursor { code, name_range, closers, .. } = self.cursor;
        // The condition of an `if` or a loop lacks its block, at one of the open brackets.
        (0..=closers.len() + 1).rev().find_map(|block_index| {
            let mut ending = closers.clone();
            if block_index <= closers.len() {
                ending.insert(block_index, " {}");
            }
            let ending = String::from_iter(ending.into_iter().rev());
            let code = format!("{}{PROBE_METHOD}(){ending}", &code[..name_range.start]);
            self.rules.runtime.infer_receiver(code, |name| self.get_variable_type(name))
        })
    }
}

/// `property` is a JSON Schema.
fn describe_property(property: &Value) -> String {
    let shape = property.get("enum").or(property.get("type")).map(|shape| format!("`{shape}`"));
    Vec::from_iter(shape.into_iter().chain(property["description"].as_str().map(String::from)))
        .join("\n\n")
}
