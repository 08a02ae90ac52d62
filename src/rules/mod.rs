//! TOML with spans, turned into a checked rule set.

pub(crate) mod agents;
pub(crate) mod config;
mod gate;
mod id;
pub(crate) mod inventory;
mod lint;
mod model;
mod overrides;
pub(crate) mod planning;
pub(crate) mod program;
mod resolve;
mod schema;
mod selector;
pub(crate) mod settings;
pub(crate) mod sources;
mod subject_name;
pub(crate) mod syntax;
pub(crate) mod validate;

pub(crate) use config::Config;
pub(crate) use gate::{Argv, CommandRule, Gate, GateCommand};
pub use id::{ArtifactId, PhaseId, RouteId, Subject, TaskId};
pub use lint::CheckReport;
pub(crate) use lint::PHASE_FIELDS;
pub use model::{
    Artifact, ArtifactWriter, Choice, Decision, Evidence, Job, Layer, LayerSource, Parent, Part,
    PartKind, Phase, Projection, Report, Route, Start, Subjects, TaskKind, Who,
};
pub(crate) use overrides::Override;
use oxc_index::IndexVec;
pub(crate) use resolve::gate::to_timeout;
pub(crate) use resolve::{SCRIPT_EXTENSIONS, TEMPLATE_EXTENSIONS, is_id};
pub(crate) use schema::Schema;
pub(crate) use selector::Selector;
pub(crate) use settings::Merge;
pub(crate) use sources::packs::{Pack, get_json_schema, list_json_schemas};
use sources::recipe_lock::RecipeLock;
pub(crate) use sources::{DIRECTORY, RuleDirectory, read_source};
pub(crate) use syntax::toml_file::Spanned;
pub(crate) use validate::locks::SettingLock;
pub(crate) use validate::scopes::Rule;

use crate::diagnostic::{Finding, Result, code};
use crate::script::Runtime;
pub(crate) use crate::text::tool_report::ReportFormat;
use crate::vfs::join;

/// The subjects that a script lists, by name, each with the value that it gave for it.
pub(crate) type Listing = std::sync::Arc<indexmap::IndexMap<String, crate::script::Dynamic>>;

pub struct RuleSet {
    /// In the order of work: by priority, then by id.
    pub routes: IndexVec<RouteId, Route>,
    /// What the project and the command line set.
    pub overrides: Vec<Override>,
    pub runtime: Runtime,
    pub directory: RuleDirectory,
    pub recipe_lock: RecipeLock,
    /// Differs whenever the rules or the overrides do.
    pub fingerprint: u128,
    /// Whether a route or a phase has `renamed_from`.
    pub has_renames: bool,
    /// What `subjects` gave, by the route and the parent's name, for a hash of the files that it names.
    pub(crate) listings: crate::parallel::VersionCache<
        (RouteId, String),
        crate::vfs::Digest,
        Result<Listing, crate::script::EvalError>,
    >,
    /// The values in `gatefold.toml`, with their spans, because locks also apply to that file.
    project_settings: syntax::raw::Table<serde_json::Value>,
    pub(crate) proxies: Vec<config::Proxy>,
}

impl RuleSet {
    /// Reads and checks the routes. `assignments` are `KEY=VALUE`. Scripts are compiled only by
    /// [`Self::validate_scripts`], or if there are other errors to report.
    pub fn load(directory: RuleDirectory, config: &Config, assignments: &[String]) -> Result<Self> {
        let (rules, diagnostics) = Self::load_partial(directory, config, assignments)?;
        rules.require_no_errors(diagnostics).map(|()| rules)
    }

    /// Returns the part of the rules that loads, and the errors of the rest.
    pub(crate) fn load_partial(
        directory: RuleDirectory,
        config: &Config,
        assignments: &[String],
    ) -> Result<(Self, Vec<Finding>)> {
        let mut diagnostics = Vec::new();
        let files = sources::RuleFiles::read(&directory, &mut diagnostics);
        let raw_routes = syntax::loader::load_routes(&files, &mut diagnostics);
        if raw_routes.is_empty() && diagnostics.is_empty() {
            let message = format!("there is no route in `{}/routes`", directory.label);
            let fix = if directory.view.exists(&join(&directory.root, DIRECTORY)) {
                format!("did you mean `{}`?", join(&directory.label, DIRECTORY))
            } else {
                "run `gatefold new route ID`, or `gatefold init --pack NAME`".into()
            };
            diagnostics.push(Finding::new(code::RULES_INVALID, message, fix));
        }

        let ids: Vec<String> = raw_routes.iter().map(|route| route.id.clone()).collect();
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        let mut resolver = resolve::Resolver {
            files: &files,
            diagnostics: &mut diagnostics,
            schemas: Default::default(),
            script_files: Vec::new(),
        };
        let mut routes = resolver.resolve_routes(raw_routes, &ids);
        let runtime = Runtime::new(files.library.clone(), &resolver.script_files);
        resolve::dependencies::link_routes(&mut routes);
        validate::structure::validate_structure(&routes, &mut diagnostics);
        validate::renames::validate_former_ids(&routes, &mut diagnostics);

        let project = overrides::collect_project_overrides(
            &routes,
            config,
            directory.is_own(),
            &mut diagnostics,
        );
        let assigned = overrides::parse_assignments(&routes, assignments, &mut diagnostics);
        let proxied: Vec<&str> = config.proxy.iter().map(|proxy| proxy.task.as_str()).collect();
        let recipe_lock: RecipeLock =
            directory.load_toml(sources::recipe_lock::FILE)?.unwrap_or_default();
        let fingerprint = files
            .compute_fingerprint(&format!("{project:?}{assigned:?}{proxied:?}{recipe_lock:?}"));
        let overrides = vec![
            Override { layer: "--set", values: assigned },
            Override { layer: config::FILE, values: project },
        ];
        let (project_settings, proxies) = (config.settings.clone(), config.proxy.clone());
        let rules = Self {
            listings: Default::default(),
            has_renames: routes.iter().any(|route| {
                !route.former_ids.is_empty()
                    || route.phases.iter().any(|phase| !phase.former_ids.is_empty())
            }),
            routes,
            overrides,
            runtime,
            directory,
            recipe_lock,
            fingerprint,
            project_settings,
            proxies,
        };
        Ok((rules, diagnostics))
    }

    /// `diagnostics` are those of [`Self::load_partial`].
    pub(crate) fn require_no_errors(&self, mut diagnostics: Vec<Finding>) -> Result<()> {
        if diagnostics.is_empty() {
            return Ok(());
        }
        diagnostics.extend(self.validate_scripts());
        Err(self.to_invalid_error(diagnostics))
    }

    pub fn find_route(&self, id: &str) -> Option<RouteId> {
        self.routes.position(|route| route.id == id)
    }

    /// Like [`Self::find_route`], but `id` may be a former one.
    pub fn find_recorded_route(&self, id: &str) -> Option<RouteId> {
        self.routes.position(|route| route.list_ids().any(|known| known == id))
    }

    /// Whether some phase keeps `path` from its worker.
    pub fn is_hidden(&self, path: &str) -> bool {
        self.routes.iter().any(|route| {
            let mut hidden = route.phases.iter().flat_map(|phase| &phase.hidden);
            hidden.any(|&artifact| route.artifacts[artifact].globs.is_match(path))
        })
    }

    /// Whether only an action may write `path`.
    pub fn is_formal(&self, path: &str) -> bool {
        self.routes
            .iter()
            .flat_map(|route| &route.artifacts)
            .any(|artifact| artifact.formal && artifact.globs.is_match(path))
    }
}

/// Also removes duplicates, which a group that is used twice produces.
fn sort_diagnostics(mut diagnostics: Vec<Finding>) -> Vec<Finding> {
    diagnostics.sort_by(|a, b| (&a.path, a.line, &a.message).cmp(&(&b.path, b.line, &b.message)));
    diagnostics.dedup_by(|a, b| (&a.path, a.line, &a.message) == (&b.path, b.line, &b.message));
    diagnostics
}
