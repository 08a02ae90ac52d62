//! A member of a change set: its earlier version, and the difference.

use std::sync::Arc;

use rhai::Engine;

use super::register_getter;
use super::value::Text;

pub(crate) fn register(engine: &mut Engine) {
    register_getter(engine, "before", |text| text.get_before().cloned());
    register_getter(engine, "diff", Text::format_diff);
}

impl Text {
    pub(crate) fn with_before(self, before: Text) -> Text {
        let mut changed = self;
        changed.before = Some(Arc::new(before));
        changed
    }

    pub(crate) fn get_before(&self) -> Result<&Text, String> {
        self.before
            .as_deref()
            .ok_or_else(|| "only a member of `changes` has `before` and `diff`".into())
    }

    /// Returns a unified diff, or one line that says why there is none.
    pub(crate) fn format_diff(&self) -> Result<String, String> {
        let (before, path) = (self.get_before()?, self.path());
        let format_name = |text: &Text, side: &str| {
            if text.exists() { format!("{side}/{path}") } else { "/dev/null".into() }
        };
        let header = format!("--- {}\n+++ {}\n", format_name(before, "a"), format_name(self, "b"));
        Ok(match (before.as_str(), self.as_str()) {
            (Ok(old), Ok(new)) => {
                format!("{header}{}", similar::TextDiff::from_lines(old, new).unified_diff())
            }
            (Err(cause), _) | (_, Err(cause)) => format!("{header}No diff: {cause}\n"),
        })
    }
}
