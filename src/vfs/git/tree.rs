//! A view of a project's directory in one git commit. Symlinks cannot escape it.

use std::sync::Arc;

use super::ObjectStore;
use super::objects::{Node, NodeKind, is_blob};
use crate::vfs::gitignore::{self, IgnoreSources};
use crate::vfs::{Child, Content, Entry, Kind, Listing, ReadError, Stamp, View, to_nfc};

/// The limit that Linux uses.
const MAX_SYMLINKS: usize = 40;

#[derive(Clone)]
pub(crate) struct GitTree {
    objects: Arc<ObjectStore>,
    root: Option<Node>,
}

impl GitTree {
    pub(super) fn new(objects: Arc<ObjectStore>, root: Option<Node>) -> Self {
        Self { objects, root }
    }

    /// A commit never changes.
    fn stamp() -> Stamp {
        Stamp::of(&[])
    }

    /// Returns whether the file at `path` has other content in `view`. Line ends do not count.
    pub(crate) fn differs_from(&self, view: &dyn View, path: &str) -> bool {
        match (self.resolve_node(path), view.read(path).0) {
            (Ok(None), Entry::Missing) => false,
            (Ok(Some(node)), Entry::File(bytes)) => {
                !is_blob(&node.id, &bytes)
                    && self.hash_content(path) != Some(Content::new(path, &bytes).digest)
            }
            _ => true,
        }
    }

    /// Returns the file or directory at `path`, with symlinks followed.
    fn resolve_node(&self, path: &str) -> Result<Option<Node>, ReadError> {
        let mut remaining: Vec<String> = path.rsplit('/').map(String::from).collect();
        let (mut stack, mut link_count) = (Vec::from_iter(self.root.clone()), 0);
        while let Some(name) = remaining.pop() {
            let node = match (name.as_str(), stack.as_slice()) {
                ("" | ".", _) => continue,
                ("..", [] | [_]) => return Err(ReadError::EscapingSymlink),
                ("..", _) => {
                    stack.pop();
                    continue;
                }
                (name, [.., Node { kind: NodeKind::Directory, id }]) => {
                    self.objects.read_directory(id)?.get(name).cloned()
                }
                _ => None,
            };
            let Some(node) = node else { return Ok(None) };
            match node.kind {
                NodeKind::Submodule => return Err(ReadError::Submodule),
                NodeKind::Symlink if link_count == MAX_SYMLINKS => {
                    return Err(ReadError::SymlinkLoop);
                }
                NodeKind::Symlink => {
                    let (_, target) = self.objects.read_object(&node.id)?;
                    if target.starts_with(b"/") {
                        return Err(ReadError::EscapingSymlink);
                    }
                    remaining.extend(
                        to_nfc(&String::from_utf8_lossy(&target)).rsplit('/').map(String::from),
                    );
                    link_count += 1;
                }
                NodeKind::File | NodeKind::Directory => stack.push(node),
            }
        }
        Ok(stack.pop())
    }
}

impl Node {
    fn to_kind(&self) -> Kind {
        match self.kind {
            NodeKind::File => Kind::File,
            NodeKind::Directory | NodeKind::Submodule => Kind::Directory,
            NodeKind::Symlink => Kind::Other,
        }
    }
}

impl View for GitTree {
    fn read(&self, path: &str) -> (Entry, Stamp) {
        if path == gitignore::SOURCES_PATH {
            return (IgnoreSources::Commit.to_entry(), Self::stamp());
        }
        let entry = self.resolve_node(path).and_then(|node| match node {
            None => Ok(Entry::Missing),
            Some(Node { kind: NodeKind::File, id }) => {
                Ok(Entry::File(self.objects.read_file(&id)?.into()))
            }
            Some(_) => Err(ReadError::Directory),
        });
        (entry.unwrap_or_else(Entry::Unreadable), Self::stamp())
    }

    fn list(&self, directory: &str) -> (Listing, Stamp) {
        let list_children = |node: Option<Node>| {
            let Some(Node { kind: NodeKind::Directory, id }) = node else { return Ok(Vec::new()) };
            let nodes = self.objects.read_directory(&id)?;
            Ok(nodes
                .iter()
                .map(|(name, node)| Child { name: name.clone(), kind: node.to_kind() })
                .collect())
        };
        (self.resolve_node(directory).and_then(list_children), Self::stamp())
    }

    fn probe(&self, path: &str) -> (Option<Kind>, Stamp) {
        let kind = self.resolve_node(path).map_or(Some(Kind::Other), |node| Some(node?.to_kind()));
        (kind, Self::stamp())
    }
}
