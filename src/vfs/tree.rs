//! Lists everything below a directory, with no pattern and no ignore files.

use super::{Kind, ReadError, View, join};

#[derive(Clone, Debug, thiserror::Error)]
#[error("the directory `{directory}` {cause}")]
pub struct ListError {
    pub directory: String,
    pub cause: ReadError,
}

#[derive(Default)]
pub(crate) struct Tree {
    /// Every entry that is not a directory, by its path relative to the root, in no order.
    pub entries: Vec<(String, Kind)>,
    pub errors: Vec<ListError>,
}

impl Tree {
    /// `is_excluded` gets each relative path and its last name. Symlinks are not followed. A name that
    /// exists in two Unicode forms is listed once, as [`Kind::Other`].
    pub(crate) fn list(
        view: &dyn View,
        root: &str,
        is_excluded: impl Fn(&str, &str) -> bool,
    ) -> Self {
        let (mut tree, mut pending) = (Self::default(), vec![String::new()]);
        while let Some(relative) = pending.pop() {
            let directory = if relative.is_empty() { root.into() } else { join(root, &relative) };
            let mut children = match view.list(&directory).0 {
                Ok(children) => children,
                Err(cause) => {
                    tree.errors.push(ListError { directory, cause });
                    continue;
                }
            };
            if !children.iter().all(|child| child.name.is_ascii()) {
                children.sort_by(|a, b| a.name.cmp(&b.name));
            }
            for spellings in children.chunk_by(|a, b| a.name == b.name) {
                let child = &spellings[0];
                let path = join(&relative, &child.name);
                match if spellings.len() == 1 { child.kind } else { Kind::Other } {
                    _ if is_excluded(&path, &child.name) => {}
                    Kind::Directory => pending.push(path),
                    kind => tree.entries.push((path, kind)),
                }
            }
        }
        tree
    }

    /// Fails if any directory could not be listed.
    pub(crate) fn into_paths(mut self) -> Result<Vec<String>, ListError> {
        self.errors
            .pop()
            .map_or_else(|| Ok(self.entries.into_iter().map(|(path, _)| path).collect()), Err)
    }
}

impl From<ListError> for crate::Error {
    fn from(error: ListError) -> Self {
        let fix = "make it a readable directory inside the project";
        Self::refused(crate::diagnostic::code::ARTIFACT_UNREADABLE, error.to_string(), fix)
    }
}
