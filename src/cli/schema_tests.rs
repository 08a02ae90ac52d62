//! Generates the JSON Schemas in `schemas/gatefold/` from the types.
//!
//! To write them again: `UPDATE_SCHEMAS=1 cargo test --lib schema_tests`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use crate::vfs::{Disk, GlobSet};
use crate::{Finding, engine, hooks, plan, rules, runner, tools};

/// Draft 7, which editors know best.
fn generate_file_schema<T: JsonSchema>() -> Value {
    SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().into()
}

fn generate_output_schema<T: JsonSchema>() -> Value {
    SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<T>().into()
}

/// An answer that the command line wraps in an object with one key.
macro_rules! wrapped {
    ($title:ident { $key:ident: $value:ty }) => {{
        #[derive(JsonSchema)]
        #[allow(dead_code)]
        struct $title {
            $key: $value,
        }
        generate_output_schema::<$title>()
    }};
}

#[derive(JsonSchema)]
#[allow(dead_code)]
struct Pack {
    name: String,
    about: String,
}

#[derive(JsonSchema)]
#[allow(dead_code)]
#[serde(untagged)]
enum Complete {
    Proceeded(Box<engine::Proceeded>),
    Done(engine::Done),
}

#[derive(JsonSchema)]
#[allow(dead_code)]
#[serde(untagged)]
enum Restore {
    Restored(engine::Restored),
    Listed { versions: Vec<engine::Version> },
}

#[derive(JsonSchema)]
#[allow(dead_code)]
#[serde(untagged)]
enum Adopt {
    One(engine::Done),
    All(engine::Advanced),
}

#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Report {
    One(engine::RenderedReport),
    List { reports: Vec<engine::ReportSummary> },
}

fn generate_schemas() -> BTreeMap<String, Value> {
    let files = [
        ("config", generate_file_schema::<rules::Config>()),
        ("route", generate_file_schema::<rules::syntax::raw::Route>()),
        ("group", generate_file_schema::<rules::syntax::raw::Fragment>()),
        ("overlay", generate_file_schema::<rules::syntax::raw::Overlay>()),
        ("scenario", generate_file_schema::<tools::test::ScenarioFile>()),
        ("play", generate_file_schema::<tools::simulate::fixtures::PlayFile>()),
    ];
    let done = ["start", "skip", "decide", "reopen", "waive", "rename", "retire"];
    let answers = [
        ("refusal", wrapped!(Refusal { findings: Vec<Finding> })),
        ("amend", generate_output_schema::<engine::Amended>()),
        ("replace", generate_output_schema::<engine::Replaced>()),
        ("next", generate_output_schema::<engine::Next>()),
        ("status", generate_output_schema::<engine::Status>()),
        ("explain", generate_output_schema::<engine::Explanation>()),
        ("settings", wrapped!(Settings { reports: Vec<engine::SettingsReport> })),
        ("cards", wrapped!(Cards { cards: Vec<engine::Card> })),
        ("log", generate_output_schema::<engine::Log>()),
        ("report", generate_output_schema::<Report>()),
        ("lint", generate_output_schema::<engine::LintReport>()),
        ("verify", generate_output_schema::<engine::Verification>()),
        ("check", generate_output_schema::<rules::CheckReport>()),
        ("issue", generate_output_schema::<engine::Issued>()),
        ("open", generate_output_schema::<engine::Opened>()),
        ("submit", generate_output_schema::<engine::Submitted>()),
        ("cancel", generate_output_schema::<engine::Cancelled>()),
        ("advance", generate_output_schema::<engine::Advanced>()),
        ("adopt", generate_output_schema::<Adopt>()),
        ("restore", generate_output_schema::<Restore>()),
        ("repair", wrapped!(Repair { repaired: Vec<engine::Repaired> })),
        ("init", generate_output_schema::<engine::Initialized>()),
        ("packs", wrapped!(Packs { packs: Vec<Pack> })),
        ("completions", wrapped!(Completions { script: String })),
        ("usage", generate_output_schema::<engine::UsageReport>()),
        ("complete", generate_output_schema::<Complete>()),
        ("run", generate_output_schema::<runner::RunReport>()),
        ("plan", generate_output_schema::<plan::CompiledPlan>()),
        ("setup", generate_output_schema::<hooks::setup::SetupReport>()),
        ("board", wrapped!(Board { url: String })),
        ("simulate", generate_output_schema::<tools::simulate::Simulation>()),
        ("test", generate_output_schema::<tools::test::TestReport>()),
        ("diff", generate_output_schema::<tools::diff::ProjectDiff>()),
        ("upgrade", generate_output_schema::<tools::upgrade::UpgradeReport>()),
        ("add", generate_output_schema::<tools::upgrade::UpgradeReport>()),
        ("remove", generate_output_schema::<tools::upgrade::UpgradeReport>()),
        ("new", generate_output_schema::<tools::scaffold::ScaffoldReport>()),
        ("eval", generate_output_schema::<tools::eval::Evaluation>()),
        ("graph", generate_output_schema::<tools::graph::Graph>()),
    ];
    let answers = answers
        .into_iter()
        .chain(done.map(|name| (name, generate_output_schema::<engine::Done>())));
    let answers = answers.map(|(name, schema)| (format!("output/{name}"), schema));
    files.map(|(name, schema)| (name.to_owned(), schema)).into_iter().chain(answers).collect()
}

#[test]
fn generated_schemas_have_not_drifted() {
    let directory = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("schemas/gatefold");
    let text = |(name, schema)| (format!("{name}.json"), format!("{schema:#}\n"));
    let expected: BTreeMap<String, String> = generate_schemas().into_iter().map(text).collect();
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        fs::remove_dir_all(&directory).ok();
        fs::create_dir_all(directory.join("output")).unwrap();
        expected.iter().for_each(|(name, text)| fs::write(directory.join(name), text).unwrap());
    }
    let stored = GlobSet::from_directory("").list_paths(&Disk::open(&directory).unwrap()).unwrap();
    let names: BTreeSet<&str> =
        stored.iter().map(|item| &**item).chain(expected.keys().map(|item| &**item)).collect();
    let read =
        |name: &str| Some(fs::read_to_string(directory.join(name)).ok()?.replace("\r\n", "\n"));
    let drifted: Vec<_> =
        names.iter().filter(|name| read(name).as_ref() != expected.get(**name)).collect();
    assert!(
        drifted.is_empty(),
        "{drifted:?}: run `UPDATE_SCHEMAS=1 cargo test --lib schema_tests`"
    );
}
