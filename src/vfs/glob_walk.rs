//! Finding the paths that match a pattern.

use super::gitignore::IgnoreStack;
use super::glob::Segment;
use super::{Child, Glob, Kind, ListError, ProjectPath, View, compare_naturally, join};

/// A glob with exclusions.
#[derive(Clone, Debug)]
pub struct GlobSet {
    pub pattern: Glob,
    pub exclude: Vec<Glob>,
    /// Matches the files that git tracks or would add, including dot files.
    pub respects_gitignore: bool,
}

impl GlobSet {
    pub fn new(pattern: Glob) -> Self {
        Self { pattern, exclude: Vec::new(), respects_gitignore: false }
    }

    /// Matches every file below `directory`, which is `""` for the root.
    pub fn from_directory(directory: &str) -> Self {
        let mut pattern = Glob::from_literal_path(directory);
        pattern.segments.retain(|_| !directory.is_empty());
        pattern.segments.push(Segment::Deep(None));
        Self::new(pattern)
    }

    /// Returns whether the file at `path` exists, and git tracks it or would add it.
    pub(crate) fn is_visible_to_git(view: &dyn View, path: &str) -> Result<bool, ListError> {
        let globs = Self { respects_gitignore: true, ..Self::new(Glob::from_literal_path(path)) };
        Ok(!globs.list_paths(view)?.is_empty())
    }

    pub fn bind(&self, variables: &[(String, String)]) -> Self {
        let exclude = self.exclude.iter().map(|pattern| pattern.bind(variables)).collect();
        Self {
            pattern: self.pattern.bind(variables),
            exclude,
            respects_gitignore: self.respects_gitignore,
        }
    }

    /// Whether `path` has the right shape. Ignore files are not consulted.
    pub fn is_match(&self, path: &str) -> bool {
        self.pattern.capture(path, self.respects_gitignore).is_some() && !self.is_excluded(path)
    }

    pub fn is_excluded(&self, path: &str) -> bool {
        self.exclude.iter().any(|pattern| pattern.covers(path))
    }

    /// The matches, in natural order.
    pub fn list_paths(&self, view: &dyn View) -> Result<Vec<ProjectPath>, ListError> {
        let ignores = self.respects_gitignore.then(|| IgnoreStack::new(view)).transpose();
        let ignores = ignores.map_err(|cause| ListError { directory: ".".into(), cause })?;
        let mut walker = Walker { globs: self, view, ignores, found: Vec::new() };
        walker.enter_directory("", &self.pattern.segments)?;
        let mut found = walker.found;
        found.sort_unstable_by(|a, b| compare_naturally(a, b));
        found.dedup();
        Ok(found)
    }
}

struct Walker<'a> {
    globs: &'a GlobSet,
    view: &'a dyn View,
    ignores: Option<IgnoreStack>,
    found: Vec<ProjectPath>,
}

impl Walker<'_> {
    fn enter_directory(&mut self, directory: &str, segments: &[Segment]) -> Result<(), ListError> {
        self.ignores.iter_mut().for_each(|ignores| ignores.push_directory(self.view, directory));
        let result = self.search_directory(directory, segments);
        self.ignores.iter_mut().for_each(IgnoreStack::pop_directory);
        result
    }

    fn search_directory(&mut self, directory: &str, segments: &[Segment]) -> Result<(), ListError> {
        let children = match segments {
            [] | [Segment::Literal(_), ..] if self.ignores.is_none() => Ok(Vec::new()),
            _ => self.view.list(directory).0,
        };
        if self
            .ignores
            .as_ref()
            .is_some_and(|ignores| ignores.is_nested_repository(directory, &children))
        {
            return Ok(());
        }
        let children =
            children.map_err(|cause| ListError { directory: directory.into(), cause })?;
        self.search_children(directory, &children, segments)
    }

    /// `**` may match no directory, so one listing serves it and the segment after it.
    fn search_children(
        &mut self,
        directory: &str,
        children: &[Child],
        segments: &[Segment],
    ) -> Result<(), ListError> {
        let [segment, rest @ ..] = segments else { return Ok(()) };
        if let Segment::Literal(name) = segment {
            let path = join(directory, name);
            let is_ignored =
                |child: &Child| child.name == *name && self.is_ignored(&path, child.kind);
            return if children.iter().any(is_ignored) {
                Ok(())
            } else {
                self.visit_path(path, None, rest)
            };
        }
        let deep = matches!(segment, Segment::Deep(_));
        if deep {
            self.search_children(directory, children, rest)?;
        }
        for child in children {
            let path = join(directory, &child.name);
            if !segment.matches(&child.name, self.globs.respects_gitignore)
                || self.is_ignored(&path, child.kind)
            {
                continue;
            }
            if !deep || rest.is_empty() {
                self.visit_path(path.clone(), Some(child.kind), rest)?;
            }
            // Only real directories are entered, so a link cannot make a loop.
            if deep && child.kind == Kind::Directory && !self.globs.is_excluded(&path) {
                self.enter_directory(&path, segments)?;
            }
        }
        Ok(())
    }

    fn is_ignored(&self, path: &str, kind: Kind) -> bool {
        self.ignores.as_ref().is_some_and(|ignores| ignores.is_ignored(path, kind))
    }

    fn visit_path(
        &mut self,
        path: String,
        listed: Option<Kind>,
        rest: &[Segment],
    ) -> Result<(), ListError> {
        if !rest.is_empty() {
            let skip = listed == Some(Kind::File) || self.globs.is_excluded(&path);
            return if skip { Ok(()) } else { self.enter_directory(&path, rest) };
        }
        let kind = listed.filter(|kind| *kind != Kind::Other).or_else(|| self.view.probe(&path).0);
        let has_expected_kind = kind.is_some_and(|kind| {
            (kind == Kind::Directory) == self.globs.pattern.matches_directories
        });
        if has_expected_kind && self.globs.is_match(&path) {
            self.found.push(ProjectPath::new_unchecked(path));
        }
        Ok(())
    }
}
