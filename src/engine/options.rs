//! Which project to open, and under which rules.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::IoContext;
use crate::rules::{Pack, RuleDirectory, config};
use crate::store::Store;
use crate::vfs::{MemoizedView, View};
use crate::{Error, Result};

/// Which project to open, and under which rules. Anything but its own rules and settings is a dry run.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Default: the nearest directory upwards with a `gatefold.toml`.
    pub project: Option<PathBuf>,
    pub rules: Rules,
    /// Settings as `KEY=VALUE`.
    pub set: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Rules {
    #[default]
    Own,
    Folder(PathBuf),
    Pack(String),
}

impl Rules {
    pub(crate) fn open_directory(&self, project: Arc<dyn View>) -> Result<RuleDirectory> {
        match self {
            Self::Own => Ok(RuleDirectory::from_project(project)),
            Self::Folder(path) => RuleDirectory::open(path),
            Self::Pack(name) => Ok(Pack::find(name)?.to_rule_directory()),
        }
    }
}

impl Options {
    /// Returns a view in which each file keeps the content that it had when first read.
    pub(crate) fn create_memoized_view(&self) -> Result<Arc<dyn View>> {
        let store = Store::open(&self.root()?)?;
        Ok(Arc::new(MemoizedView::new(store.create_consistent_view()?, "")))
    }

    /// The project in this directory, under its own rules.
    pub fn at(root: &Path) -> Self {
        Self { project: Some(root.into()), ..Self::default() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.rules != Rules::Own || !self.set.is_empty()
    }

    /// The project's directory, whether or not its rules load.
    pub fn root(&self) -> Result<PathBuf> {
        let has_config = |directory: &Path| directory.join(config::FILE).is_file();
        let root = match &self.project {
            Some(directory) if directory.is_dir() => {
                std::path::absolute(directory).with_io_context("find", directory.display())?
            }
            Some(directory) => {
                return Err(Error::usage(
                    format!("there is no directory `{}`", directory.display()),
                    "check `--project`",
                ));
            }
            None => {
                let current =
                    std::env::current_dir().with_io_context("find", "the current directory")?;
                current
                    .ancestors()
                    .find(|directory| has_config(directory))
                    .unwrap_or(&current)
                    .to_owned()
            }
        };
        if has_config(&root) || self.is_dry_run() {
            return Ok(root);
        }
        let message =
            format!("`{}` is not a project: it has no `{}`", root.display(), config::FILE);
        Err(Error::usage(
            message,
            "run `gatefold init`, or try a rule set with `--pack NAME` or `--rules DIR`",
        ))
    }
}
