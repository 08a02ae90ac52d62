//! The rule sets that are built into the binary.

use std::sync::Arc;

use include_dir::{Dir, DirEntry, include_dir};
use serde::Deserialize;

use crate::diagnostic::{Error, Result, suggest_name};
use crate::rules::RuleDirectory;
use crate::vfs::{Overlay, ProjectPath, join};

static ROUTES: Dir = include_dir!("$CARGO_MANIFEST_DIR/routes");
static RULES: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");
static SCHEMAS: Dir = include_dir!("$CARGO_MANIFEST_DIR/schemas");
static TESTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/tests/packs");
static SAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/samples");

const MANIFEST: &str = "pack.toml";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pack {
    #[serde(skip)]
    pub name: String,
    pub about: String,
    /// The packs whose `rules/` and `schemas/` this one includes.
    uses: Vec<String>,
}

impl Pack {
    pub(crate) fn list_all() -> Vec<Self> {
        ROUTES
            .dirs()
            .filter_map(|directory| directory.path().to_str())
            .map(Self::load_manifest)
            .collect()
    }

    pub(crate) fn find(name: &str) -> Result<Self> {
        let names = || ROUTES.dirs().filter_map(|directory| directory.path().to_str());
        if names().any(|known| known == name) {
            return Ok(Self::load_manifest(name));
        }
        // A git URL may hold a credential, so it is not repeated.
        if super::location::is_url(name) {
            let fix = "name a built-in pack; only `gatefold init` takes a git URL as `--pack`";
            return Err(Error::usage("a git URL is not a built-in pack", fix));
        }
        Err(Error::usage(format!("there is no pack `{name}`"), suggest_name(name, names())))
    }

    fn load_manifest(name: &str) -> Self {
        let file = RULES.get_file(format!("{name}/{MANIFEST}"));
        let manifest = file.and_then(|file| toml::from_slice(file.contents()).ok());
        Self { name: name.into(), ..manifest.unwrap_or_default() }
    }

    /// Its files, laid out as a rule set.
    pub(crate) fn collect_files(&self) -> Overlay {
        let mut files = Overlay::empty();
        let dependencies = self
            .uses
            .iter()
            .flat_map(|used| [("rules", &RULES, used), ("schemas", &SCHEMAS, used)]);
        let own = [
            ("routes", &ROUTES),
            ("rules", &RULES),
            ("schemas", &SCHEMAS),
            ("tests", &TESTS),
            ("tests/sample", &SAMPLES),
        ];
        for (directory, embedded, pack) in
            dependencies.chain(own.map(|(directory, embedded)| (directory, embedded, &self.name)))
        {
            if let Some(source) = embedded.get_dir(pack) {
                copy_directory(source, directory, &mut files);
            }
        }
        files
    }

    pub(crate) fn to_rule_directory(&self) -> RuleDirectory {
        RuleDirectory {
            view: Arc::new(self.collect_files()),
            root: String::new(),
            label: format!("pack:{}", self.name),
        }
    }
}

fn copy_directory(source: &Dir, target: &str, files: &mut Overlay) {
    for entry in source.entries() {
        let path =
            format!("{target}/{}", entry.path().file_name().unwrap_or_default().to_string_lossy());
        match entry {
            DirEntry::Dir(directory) => copy_directory(directory, &path, files),
            // Every pack has a manifest, so two packs in one project would collide.
            DirEntry::File(_) if path == join("rules", MANIFEST) => {}
            DirEntry::File(file) => {
                files.set(ProjectPath::new_unchecked(path), Some(file.contents().to_vec().into()))
            }
        }
    }
}

/// The directory of `schemas/` that belongs to no pack. It describes Gatefold's own files and
/// output.
const OWN_SCHEMAS: &str = "gatefold";

/// `name` is as in `route` or `output/next`.
pub(crate) fn get_json_schema(name: &str) -> Option<&'static str> {
    SCHEMAS.get_file(format!("{OWN_SCHEMAS}/{name}.json"))?.contents_utf8()
}

pub(crate) fn list_json_schemas() -> Vec<String> {
    let mut files = Overlay::empty();
    SCHEMAS
        .get_dir(OWN_SCHEMAS)
        .into_iter()
        .for_each(|own| copy_directory(own, OWN_SCHEMAS, &mut files));
    let name = |path: &ProjectPath| Some(path.split_once('/')?.1.strip_suffix(".json")?.into());
    let mut names: Vec<String> = files.changes().keys().filter_map(name).collect();
    names.sort_by_key(|name| name.contains('/'));
    names
}
