//! One version of a project's rules and configuration, with the state derived under it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{Options, Rules};
use crate::Result;
use crate::parallel::lock_mutex;
use crate::rules::{Config, RuleDirectory, RuleSet, config};
use crate::state::{CacheFile, Database, ReadSet};
use crate::store::Store;

use crate::vfs::{Digest, Recorder, View};
use crate::workspace::Confinement;

/// The cache entry that says that these rules passed validation.
const VALIDATED_ENTRY: &str = "validated";

pub(crate) struct LoadedRules {
    pub rules: Arc<RuleSet>,
    pub config: Config,
    pub database: Database,
    /// `None` if the cache file is not used: in memory, or in a dry run.
    pub cache_key: Option<u128>,
    /// `None` in memory, where the rules never change.
    source: Option<Mutex<RuleSource>>,
}

/// What was read to load the rules.
struct RuleSource {
    config_hash: Option<Digest>,
    config_reads: ReadSet,
    rule_reads: ReadSet,
    /// The view of `rule_reads`, unless that is the project.
    external_view: Option<Arc<dyn View>>,
}

impl LoadedRules {
    pub(crate) fn in_memory(rules: Arc<RuleSet>, config: Config, database: Database) -> Self {
        Self { rules, config, database, cache_key: None, source: None }
    }

    /// Returns `None` if commands that run an agent's code are not confined.
    pub(crate) fn find_command_confinement(&self, root: &Path) -> Result<Option<Confinement>> {
        if self.config.sandbox.commands {
            Confinement::new(root, &self.rules, &self.config)
        } else {
            Ok(None)
        }
    }

    pub(crate) fn load(options: &Options, root: &Path, store: &Store) -> Result<Self> {
        let (rules, config, source) = parse_rules(options, store)?;
        let cache_key = (!options.is_dry_run()).then(|| CacheFile::compute_key(&rules, root));
        let key_bytes = cache_key.map(|key| key.to_le_bytes().to_vec());
        if key_bytes.is_none() || store.read_cache(VALIDATED_ENTRY) != key_bytes {
            rules.validate_rules()?;
            key_bytes.inspect(|bytes| store.write_cache(VALIDATED_ENTRY, bytes));
        }
        let rules = Arc::new(rules);
        Ok(Self {
            database: Database::new(rules.clone()),
            rules,
            config,
            cache_key,
            source: Some(source.into()),
        })
    }

    /// Costs one `stat` for each rule file, unless a stamp has changed.
    pub(crate) fn is_current(&self, options: &Options, store: &Store) -> bool {
        let Some(source) = &self.source else { return true };
        let (mut source, project) = (lock_mutex(source), store.view());
        if source.config_reads.is_current(&*project)
            && source.rule_reads.is_current(&**source.external_view.as_ref().unwrap_or(&project))
        {
            return true;
        }
        match parse_rules(options, store) {
            Ok((rules, _, fresh))
                if rules.fingerprint == self.rules.fingerprint
                    && fresh.config_hash == source.config_hash =>
            {
                *source = fresh;
                true
            }
            // Rules that no longer parse have changed too. Loading them reports the error.
            _ => false,
        }
    }
}

fn parse_rules(options: &Options, store: &Store) -> Result<(RuleSet, Config, RuleSource)> {
    // A killed `upgrade` leaves half of its files, until the next writer undoes it.
    let view = store.create_consistent_view()?;
    Config::check_conflict_copies(&*view)?;
    let directory = options.rules.open_directory(view.clone())?;
    let (config_view, rule_view) =
        (Recorder::new(view), Arc::new(Recorder::new(directory.view.clone())));
    let (config_hash, config) = (config_view.hash_entry(config::FILE), Config::read(&config_view)?);
    let mut rules = RuleSet::load(
        RuleDirectory { view: rule_view.clone(), ..directory.clone() },
        &config,
        &options.set,
    )?;
    let source = RuleSource {
        config_hash,
        config_reads: ReadSet::new(&config_view.take_observations()),
        rule_reads: ReadSet::new(&rule_view.take_observations()),
        external_view: (options.rules != Rules::Own).then(|| directory.view.clone()),
    };
    rules.directory = directory;
    Ok((rules, config, source))
}
