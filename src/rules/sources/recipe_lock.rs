//! `recipes.lock`: the results that an upgrade keeps, although their script or question changed.
//!
//! Without it their receipts would be stale, and an action would be applied twice.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::vfs::{Bytes, Digest};

pub(crate) const FILE: &str = "recipes.lock";
const HEADER: &str =
    "# Keeps older receipts valid after `gatefold upgrade`. Commit it, and do not edit it.\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecipeLock {
    /// For the hash of a recipe, the hashes of earlier ones that count as equal.
    recipes: BTreeMap<String, BTreeSet<Digest>>,
}

impl RecipeLock {
    pub fn accepts(&self, current: Digest, recorded: Digest) -> bool {
        self.recipes.get(&current.to_string()).is_some_and(|earlier| earlier.contains(&recorded))
    }

    pub fn insert(&mut self, current: Digest, recorded: Digest) {
        self.recipes.entry(current.to_string()).or_default().insert(recorded);
    }

    pub fn is_empty(&self) -> bool {
        self.recipes.is_empty()
    }

    pub fn to_bytes(&self) -> Result<Bytes> {
        super::encode_lock_file(FILE, HEADER, self)
    }
}
