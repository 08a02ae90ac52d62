//! A subject's name, and the variables and ancestors that it stands for.

use super::Route;
use crate::vfs::Variables;

impl Route {
    /// The inverse of [`Self::format_subject_name`]. Extra path segments belong to the variable
    /// that spans directories.
    pub fn parse_subject_name(&self, name: &str) -> Option<Variables> {
        if self.variables.is_empty() {
            return name.is_empty().then(Vec::new);
        }
        let deep = self.deep_variable.as_ref();
        let extra_count = name.split('/').count().checked_sub(self.variables.len())?;
        if (extra_count > 0 && deep.is_none())
            || name.split('/').any(|part| matches!(part, "" | "." | ".."))
        {
            return None;
        }
        let mut parts = name.split('/');
        let take = |variable: &String| {
            let count = if deep == Some(variable) { extra_count + 1 } else { 1 };
            (variable.clone(), parts.by_ref().take(count).collect::<Vec<_>>().join("/"))
        };
        Some(self.variables.iter().map(take).collect())
    }

    /// Returns the variables that a subject of this route has from its parent.
    pub fn get_inherited_variables(&self) -> &[String] {
        &self.variables[..self
            .parent
            .as_ref()
            .and_then(|parent| parent.lineage.first())
            .map_or(0, |(_, count)| *count)]
    }

    /// Returns the name of the subject's parent, which is empty if it has none.
    pub fn get_parent_name<'n>(&self, subject: &'n str) -> &'n str {
        self.get_ancestor_name(subject, self.get_inherited_variables().len())
    }

    pub fn are_siblings(&self, a: &str, b: &str) -> bool {
        self.parent.is_none() || self.get_parent_name(a) == self.get_parent_name(b)
    }

    /// Returns the part of `subject` that the first `variable_count` variables make up.
    pub fn get_ancestor_name<'n>(&self, subject: &'n str, variable_count: usize) -> &'n str {
        let is_deep = self.variables[..variable_count]
            .iter()
            .any(|name| Some(name) == self.deep_variable.as_ref());
        let extra_count = subject.split('/').count().saturating_sub(self.variables.len());
        let segment_count = variable_count + if is_deep { extra_count } else { 0 };
        let end =
            segment_count.checked_sub(1).and_then(|index| subject.match_indices('/').nth(index));
        &subject[..end.map_or(0, |(offset, _)| offset)]
    }
}
