//! What a script can name at a position, for an editor.

use super::signatures::Type;
use super::tokens::{list_variables, tokenize};
use super::types::TypeChecker;
use crate::diagnostic::{Source, Span, is_word_char};
use crate::script::sandbox::get_module_name;
use crate::script::{Runtime, Script};

/// A call of this method marks the receiver whose type [`Runtime::infer_receiver`] returns.
pub(crate) const PROBE_METHOD: &str = "gatefold_probe";

impl Runtime {
    /// Returns `None` if `code` does not parse. `get_type` gives the type of a free variable.
    pub(crate) fn infer_receiver(
        &self,
        code: String,
        get_type: impl Fn(&str) -> Type,
    ) -> Option<Type> {
        let script = Script::new(code, Span::default());
        self.compile(&script).ok()?;
        let mut types = TypeChecker::new(self);
        types.check_script(&script, get_type);
        Some(types.probed_type)
    }

    /// Returns the properties of `receiver`, which is taken for a text if it is unknown.
    pub(crate) fn list_property_names(&self, receiver: &Type) -> Vec<&str> {
        match receiver.identify() {
            Some((id, _)) => self.list_properties(id).collect(),
            None => self.list_text_properties().collect(),
        }
    }

    /// Returns the built-in functions that may take `receiver` as their first argument.
    pub(crate) fn list_function_names(&self, receiver: &Type) -> Vec<&str> {
        let accepts = |name: &str| {
            receiver.identify().is_none_or(|(id, _)| self.accepts_receiver(name, id) == Some(true))
        };
        let names = self.get_functions().keys().map(String::as_str);
        // This leaves out operators, getters and constants such as `PI`.
        let is_plain =
            |name: &str| name.starts_with(char::is_lowercase) && name.chars().all(is_word_char);
        names.filter(|name| is_plain(name) && accepts(name)).collect()
    }

    /// Returns each module with its name, also one that does not parse.
    pub(crate) fn list_modules(&self) -> impl Iterator<Item = (String, &std::sync::Arc<Source>)> {
        self.modules.iter().map(|path| (get_module_name(path), &self.library[path]))
    }

    pub(crate) fn get_library(&self) -> &crate::script::RuleLibrary {
        &self.library
    }
}

/// Returns the variables and parameters that `code` declares before its first syntax error.
pub(crate) fn list_declared_variables(code: &str) -> Vec<String> {
    let tokens = tokenize(code);
    let mut names = Vec::from_iter(list_variables(&tokens).into_iter().map(String::from));
    names.sort();
    names
}
