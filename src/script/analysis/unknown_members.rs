//! The message and the fix for a property or a function that a type does not have.

use super::signatures::Type;
use crate::diagnostic::{Fix, suggest_rename};
use crate::script::Runtime;
use crate::script::hints::{FUNCTION_LIST_HINT, STRING_FUNCTION_HINT, suggest_spelling};

impl Runtime {
    pub(super) fn check_property(&self, receiver: &Type, name: &str) -> Option<(String, Fix)> {
        let (id, noun) = receiver.identify()?;
        let is_property =
            |name: &str| self.accepts_receiver(&["get$", name].concat(), id) == Some(true);
        if is_property(name) {
            return None;
        }
        let fix = if self.accepts_receiver(name, id) == Some(true) {
            format!("write `.{name}(…)`, with brackets").into()
        } else {
            suggest_spelling(name, is_property)
                .unwrap_or_else(|| suggest_rename(name, self.list_properties(id)))
        };
        Some((format!("{noun} has no property `{name}`"), fix))
    }

    /// A function that exists for no type is reported by [`Self::validate_calls`].
    pub(super) fn check_function(
        &self,
        receiver: &Type,
        name: &str,
        is_method: bool,
    ) -> Option<(String, Fix)> {
        let accepts = |receiver: &Type| self.accepts_receiver(name, receiver.identify()?.0);
        let (_, noun) = receiver.identify().filter(|_| accepts(receiver) == Some(false))?;
        let fix = match receiver {
            Type::Text if is_method && accepts(&Type::String) == Some(true) => {
                Fix::from(STRING_FUNCTION_HINT).with_rename(name, &format!("text.{name}"))
            }
            Type::Text => STRING_FUNCTION_HINT.into(),
            _ => suggest_spelling(name, |_| false).unwrap_or(FUNCTION_LIST_HINT.into()),
        };
        Some((format!("{noun} has no function `{name}`"), fix))
    }
}
