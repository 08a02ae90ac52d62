//! Helpers for the unit tests.

use std::sync::Arc;

use proptest::prelude::{Strategy, prop};
use proptest::test_runner::{Config as TestConfig, RngSeed};

use crate::Project;
use crate::rules::{Config, RuleDirectory, RuleSet};
use crate::vfs::{Overlay, ProjectPath, View};

/// Each of `files` is a path and its text.
pub(crate) fn open_in_memory(files: &[(&str, &str)]) -> Project {
    let mut overlay = Overlay::empty();
    for (path, text) in files {
        overlay.set(ProjectPath::new(path).unwrap(), Some(text.as_bytes().to_vec().into()));
    }
    let view: Arc<dyn View> = Arc::new(overlay);
    let rules =
        RuleSet::load(RuleDirectory::from_project(view.clone()), &Config::default(), &[]).unwrap();
    rules.validate_rules().unwrap();
    Project::in_memory(rules.into(), Config::default(), view)
}

pub(crate) fn generate_markdown() -> impl Strategy<Value = String> {
    let pieces = "\n¦\n¦\n\n¦ ¦  ¦\t¦　¦a¦Log¦İ¦é¦字¦𠀀¦😀¦。¦.¦：¦: ¦“¦”¦\"¦*¦**¦_¦`¦```¦~~~¦~¦\\¦#¦## ¦- ¦•¦1. ¦[¦]¦[ ]¦【x】¦(¦)¦!¦\
                  > ¦|¦｜¦|-|¦---¦===¦<¦>¦<br>¦<!--¦-->¦&amp;¦&¦<a:b>¦\0¦\r¦\u{200b}¦[a]: /b";
    let pieces: Vec<_> = pieces.split('¦').collect();
    prop::collection::vec(prop::sample::select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

/// `PROPTEST_CASES` sets the number of cases.
pub(crate) fn create_seeded_config() -> TestConfig {
    TestConfig { rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..TestConfig::default() }
}
