//! The code that a script can reach, hashed so that comments, formatting and the names of its own
//! functions, constants and variables do not matter.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use rhai::Token;

use super::tokens::{Item, get_identifier, list_variables, split_items, tokenize};
use crate::script::rule_reads::RuleReads;
use crate::script::sandbox::get_module_name;
use crate::script::{EvalError, Runtime, Script};
use crate::vfs::Digest;

#[derive(Debug)]
pub struct ReachableCode {
    pub hash: Digest,
    /// Every property name and string literal.
    pub keys: HashSet<String>,
    /// What the reached modules read while they were loaded.
    pub module_reads: RuleReads,
}

impl Runtime {
    pub fn get_reachable_code<'a>(
        &self,
        script: &'a Script,
    ) -> Result<&'a ReachableCode, EvalError> {
        let free_names =
            self.compile(script)?.free_variables.iter().map(|(name, _)| name.as_str()).collect();
        Ok(script.reachable.get_or_init(|| {
            let mut walker = CodeWalker {
                runtime: self,
                free_names,
                reached: IndexSet::new(),
                modules: BTreeSet::new(),
                parts: Vec::new(),
                keys: HashSet::new(),
            };
            walker.visit_tokens(None, &tokenize(&script.text));
            walker.visit_reached_items();
            let modules = self.sandbox().modules.iter();
            let reached = modules.filter(|module| {
                walker
                    .modules
                    .iter()
                    .any(|&index| get_module_name(&self.modules[index]) == module.name)
            });
            let module_reads = reached.flat_map(|module| module.rule_reads.clone()).collect();
            Box::new(ReachableCode {
                hash: Digest::of_parts(walker.parts),
                keys: walker.keys,
                module_reads,
            })
        }))
    }

    fn get_module_items(&self, module: usize) -> &[Item] {
        let source = &self.library[&self.modules[module]];
        self.module_caches[module].items.get_or_init(|| split_items(tokenize(&source.text)))
    }
}

struct CodeWalker<'a> {
    runtime: &'a Runtime,
    /// The names that the root script takes from its scope.
    free_names: HashSet<&'a str>,
    /// Module index and item name, in order of first use. `None` names a module's other statements.
    reached: IndexSet<(usize, Option<&'a str>)>,
    modules: BTreeSet<usize>,
    parts: Vec<String>,
    keys: HashSet<String>,
}

impl CodeWalker<'_> {
    fn visit_reached_items(&mut self) {
        let (runtime, mut next) = (self.runtime, 0);
        while let Some(&(module, name)) = self.reached.get_index(next) {
            next += 1;
            for item in runtime.get_module_items(module) {
                if item.name.as_deref() == name {
                    self.visit_tokens(Some(module), &item.tokens);
                }
            }
        }
    }

    /// `module` is `None` for the root script.
    fn visit_tokens(&mut self, module: Option<usize>, tokens: &[Token]) {
        let (variables, mut locals) = (list_variables(tokens), IndexSet::new());
        for (index, token) in tokens.iter().enumerate() {
            let (before, after) = (&tokens[..index], tokens.get(index + 1));
            let part = match token {
                Token::Identifier(name) => {
                    let name = name.as_str();
                    let is_call = after == Some(&Token::LeftParen);
                    let is_key = match before.last() {
                        Some(Token::Period | Token::Elvis) => !is_call,
                        _ => after == Some(&Token::Colon),
                    };
                    let is_free = module.is_none() && self.free_names.contains(name);
                    if is_key {
                        self.keys.insert(name.into());
                        name.into()
                    } else if let [.., Token::Identifier(qualifier), Token::DoubleColon] = before {
                        let target = self.resolve_module(module, tokens, qualifier);
                        self.reach_item(target, name).unwrap_or_else(|| name.into())
                    } else if after == Some(&Token::DoubleColon) || is_free {
                        name.into()
                    } else if (is_call || !variables.contains(name))
                        && let Some(reference) = self.reach_item(module, name)
                    {
                        reference
                    } else if is_call && !defines_function(tokens, name) {
                        name.into()
                    } else {
                        format!("${}", locals.insert_full((name, is_call)).0)
                    }
                }
                // `Fn(name)` selects a function at run time.
                Token::Reserved(word) if word.as_str() == "Fn" => {
                    self.reach_all_items(module);
                    "Fn".into()
                }
                Token::StringConstant(text) | Token::InterpolatedString(text) => {
                    self.keys.insert(text.to_string());
                    format!(
                        "{}{text}",
                        if matches!(token, Token::StringConstant(_)) { '"' } else { '`' }
                    )
                }
                Token::CharConstant(character) => format!("'{character}"),
                Token::FloatConstant(value) => format!("float {}", value.0.to_bits()),
                Token::Comma
                    if matches!(
                        after,
                        Some(Token::RightParen | Token::RightBracket | Token::RightBrace)
                    ) =>
                {
                    continue;
                }
                other => other.to_string(),
            };
            self.parts.push(part);
        }
    }

    /// Returns the module that `qualifier::` names, through an `import … as` if there is one.
    fn resolve_module(
        &self,
        module: Option<usize>,
        tokens: &[Token],
        qualifier: &str,
    ) -> Option<usize> {
        if qualifier == "global" {
            return module;
        }
        let items = module.into_iter().flat_map(|module| self.runtime.get_module_items(module));
        let scopes = [tokens].into_iter().chain(items.map(|item| item.tokens.as_slice()));
        let imported = scopes.flat_map(<[Token]>::array_windows).find_map(|window| match window {
            [Token::Import, Token::StringConstant(path), Token::As, alias]
                if get_identifier(alias) == Some(qualifier) =>
            {
                Some(get_module_name(path))
            }
            _ => None,
        });
        let name = imported.as_deref().unwrap_or(qualifier);
        self.runtime.modules.iter().position(|path| get_module_name(path) == name)
    }

    /// Queues the item, and returns a reference to it that does not contain its name.
    fn reach_item(&mut self, module: Option<usize>, name: &str) -> Option<String> {
        let module = module?;
        if self.modules.insert(module) {
            self.reached.insert((module, None));
        }
        let mut names =
            self.runtime.get_module_items(module).iter().map(|item| item.name.as_deref());
        let own_name = names.find(|own_name| *own_name == Some(name))?;
        Some(format!("#{}", self.reached.insert_full((module, own_name)).0))
    }

    fn reach_all_items(&mut self, module: Option<usize>) {
        let runtime = self.runtime;
        let items = module.into_iter().flat_map(|module| runtime.get_module_items(module));
        for name in items.filter_map(|item| item.name.as_deref()) {
            self.reach_item(module, name);
            self.parts.push(name.into());
        }
    }
}

fn defines_function(tokens: &[Token], name: &str) -> bool {
    tokens
        .array_windows()
        .any(|[keyword, next]| *keyword == Token::Fn && get_identifier(next) == Some(name))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::diagnostic::{Source, Span};
    use crate::script::RuleLibrary;

    const SCRIPT: &str = "write(page, site::render(draft))";
    const MODULE: &str = r#"export const RULE = "---";
fn render(text) { let title = text.name; `${title}${global::RULE}${wrap(text)}` }
  fn wrap(text) { [text.words].map(|count| #{ size: count }) }
fn unused() { 1 }"#;

    fn hash_code(script: &str, module: &str) -> Digest {
        let source = Source { path: "site.rhai".into(), text: module.into() };
        let library = RuleLibrary::from([("site.rhai".into(), Arc::new(source))]);
        let script = Script::new(script.into(), Span::default());
        Runtime::new(library.into(), &[]).get_reachable_code(&script).unwrap().hash
    }

    fn hash_after_replacing(old: &str, new: &str) -> Digest {
        assert!(MODULE.contains(old) || SCRIPT.contains(old), "{old}");
        hash_code(&SCRIPT.replace(old, new), &MODULE.replace(old, new))
    }

    #[test]
    fn renames_comments_and_unreached_code_keep_the_hash() {
        let edits = [
            ("render", "build"),
            ("wrap", "box_up"),
            ("title", "wrap_up"),
            ("RULE", "LINE"),
            ("count", "n"),
            ("{ 1 }", "{ 2 }"),
            ("; `", "; // Why.\n`"),
            ("count }", "count, }"),
        ];
        for (old, new) in edits {
            assert_eq!(hash_after_replacing(old, new), hash_code(SCRIPT, MODULE), "{old}");
        }
    }

    #[test]
    fn a_change_of_behavior_changes_the_hash() {
        let edits = [
            ("---", "==="),
            (".words", ".line"),
            ("size:", "length:"),
            ("map(", "filter("),
            ("${title}", "${text}"),
            ("draft", "brief"),
            ("${wrap(text)}", "${wrap(text)}!"),
        ];
        for (old, new) in edits {
            assert_ne!(hash_after_replacing(old, new), hash_code(SCRIPT, MODULE), "{old}");
        }
    }

    #[test]
    fn code_is_reached_through_an_import_alias_and_a_function_pointer() {
        let aliased = r#"import "site" as pages; pages::unused()"#;
        assert_ne!(
            hash_code(aliased, MODULE),
            hash_code(aliased, &MODULE.replace("{ 1 }", "{ 2 }"))
        );
        let module = "fn run(name) { Fn(name).call() }\nfn one() { 1 }";
        let script = r#"site::run("one")"#;
        assert_ne!(hash_code(script, module), hash_code(script, &module.replace("{ 1 }", "{ 2 }")));
    }
}
