//! The text that ledger format 1 hashes into an action's `recipe`. Stored receipts depend on every
//! detail of this word search, so it never changes. A receipt with a `script` field does not use it.

use std::collections::HashSet;
use std::sync::OnceLock;

use crate::diagnostic::is_word_char;
use crate::script::rule_reads::strip_comments;
use crate::script::{Runtime, Script, sandbox};

/// A top-level item of a module.
pub(crate) struct RecipeItem {
    name: String,
    code: String,
    compacted: OnceLock<String>,
}

impl Runtime {
    /// Returns the script and every module item whose name occurs in it, without comments. It stops
    /// early once `is_sufficient` accepts the code so far.
    fn collect_recipe_code(&self, script: &Script, is_sufficient: impl Fn(&str) -> bool) -> String {
        let parser = sandbox::create_parser();
        let compact = |code: &str| parser.compact_script(code).unwrap_or_else(|_| code.into());
        let module_names =
            Vec::from_iter(self.modules.iter().map(|path| sandbox::get_module_name(path)));
        let mut unreached: Vec<(&str, &RecipeItem)> = Vec::new();
        for (index, module) in module_names.iter().enumerate() {
            unreached
                .extend(self.get_recipe_items(index).iter().map(|item| (module.as_str(), item)));
        }
        let mut recipe = compact(&script.text);
        while !is_sufficient(&recipe) {
            let named: HashSet<&str> = split_words(&recipe).collect();
            let reached = |(module, item): &mut (&str, &RecipeItem)| {
                named.contains(module)
                    && (item.name.is_empty() || named.contains(item.name.as_str()))
            };
            let more: String = unreached
                .extract_if(.., reached)
                .map(|(_, item)| item.compacted.get_or_init(|| compact(&item.code)).as_str())
                .collect();
            if more.is_empty() {
                break;
            }
            recipe.push_str(&more);
        }
        recipe
    }

    fn get_recipe_items(&self, module: usize) -> &[RecipeItem] {
        let create_item = |(name, code): (&str, &str)| RecipeItem {
            name: name.into(),
            code: code.into(),
            compacted: OnceLock::new(),
        };
        let text = &self.library[&self.modules[module]].text;
        self.module_caches[module]
            .recipe_items
            .get_or_init(|| split_module_items(text).map(create_item).collect())
    }

    /// Appends each data file that `code` names in full or by its directory.
    fn append_recipe_data(&self, code: &str) -> String {
        let is_quoted =
            |name: &str| ['"', '`'].iter().any(|quote| code.contains(&format!("{quote}{name}")));
        let reads_files = code.contains("rule_");
        let named = self.library.iter().filter(|(path, _)| {
            let directory = crate::vfs::parent(path);
            reads_files
                && !path.ends_with(".rhai")
                && is_quoted(if directory.is_empty() { path } else { directory })
        });
        let data: String = named.map(|(path, source)| strip_comments(path, &source.text)).collect();
        code.to_owned() + data.as_str()
    }

    pub fn get_recipe<'a>(&self, script: &'a Script) -> &'a str {
        script
            .recipe
            .get_or_init(|| self.append_recipe_data(&self.collect_recipe_code(script, |_| false)))
    }

    /// Whether `word` occurs in the script, or in any code that it can reach.
    pub fn mentions_word(&self, script: &Script, word: &str) -> bool {
        let has_word = |code: &str| contains_word(code, word);
        has_word(&self.collect_recipe_code(script, has_word))
    }

    /// Whether the script may read `key` of the map `name`, directly or in a function that it
    /// passes the map to.
    pub fn may_read(&self, script: &Script, name: &str, key: &str) -> bool {
        let accesses = self.compile(script).map_or(&[][..], |compiled| &compiled.accesses);
        accesses.iter().filter(|access| access.name == name).any(|access| {
            access
                .keys
                .first()
                .map_or_else(|| contains_word(self.get_recipe(script), key), |first| first == key)
        })
    }
}

fn contains_word(code: &str, word: &str) -> bool {
    code.match_indices(word).any(|(start, _)| {
        !code[..start].ends_with(is_word_char)
            && !code[start + word.len()..].starts_with(is_word_char)
    })
}

fn split_words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A module's top-level items with their names. Whatever comes before the first has none.
fn split_module_items(module: &str) -> impl Iterator<Item = (&str, &str)> {
    const ITEM_KEYWORDS: [&str; 5] = ["fn", "private", "const", "export", "let"];
    let opens =
        |line: &str| line.split_once(' ').is_some_and(|(word, _)| ITEM_KEYWORDS.contains(&word));
    let line_starts = module.match_indices('\n').map(|(index, _)| index + 1);
    let starts: Vec<usize> =
        [0].into_iter().chain(line_starts.filter(|&start| opens(&module[start..]))).collect();
    let ends: Vec<usize> = starts[1..].iter().copied().chain([module.len()]).collect();
    starts.into_iter().zip(ends).map(move |(start, end)| {
        let code = &module[start..end];
        let name =
            split_words(code).find(|word| !ITEM_KEYWORDS.contains(word)).filter(|_| opens(code));
        (name.unwrap_or_default(), code)
    })
}
