//! Files, and sections of files, that the engine regenerates.

use super::change::{ChangeBuilder, encode_like};
use crate::derive::{FileState, Subject};
use crate::diagnostic::Result;
use crate::script;
use crate::text::markdown;

impl ChangeBuilder<'_, '_> {
    pub(super) fn regenerate_projections(&mut self, subject: &Subject) -> Result<()> {
        let rules = self.base.rules;
        for projection in
            rules.routes[subject.route].projections.iter().filter(|_| !self.base.is_replay)
        {
            // Each sees what the ones before it wrote, as two may share a file.
            let preview = self.preview();
            let context = preview.create_context(subject);
            let Some(member) = context.get_files(projection.artifact)?.members.first() else {
                continue;
            };
            let old = member.content().and_then(|content| content.text());
            let unreadable = old.is_none() && !matches!(member.state, FileState::Missing);
            if unreadable
                || (old.is_none() && projection.section.is_some())
                || !preview.has_subject(subject)
            {
                continue;
            }
            let value = rules.runtime.eval(&projection.run, &|name| {
                crate::derive::resolve_summary_name(&context, name)
            })?;
            if value.is_unit() {
                continue;
            }
            let invalid = || {
                projection.run.create_error(format!(
                    "a projection returned {}; expected a string or `()`",
                    script::describe_type(&value)
                ))
            };
            let mut new = script::try_to_string(&value).ok_or_else(invalid)?;
            if let (Some(title), Some(old)) = (&projection.section, old) {
                new = markdown::replace_section(old, title, &new);
            }
            if old != Some(&new) {
                self.write_file(
                    member.path.clone(),
                    Some(encode_like(&context.view, &member.path, &new)),
                );
            }
        }
        Ok(())
    }
}
