//! Follows TOML keys through the JSON Schemas of the rule files.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::rules::{get_json_schema, list_json_schemas};

/// What a string in a rule file is, which a JSON Schema cannot say.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::lsp) enum Meaning {
    Script,
    Template,
    Artifact,
    Phase,
    ParentPhase,
    /// A phase, or `route/phase`.
    Task,
    Setting,
    Route,
    GateCode,
    TomlFile,
    RuleFile,
    SchemaFile,
}

/// For each type of the schemas: the keys whose values have that meaning.
const VALUE_MEANINGS: &[(&str, Meaning, &str)] = &[
    ("Route", Meaning::Script, "subjects depends_on"),
    ("Route", Meaning::Route, "needs"),
    ("Route", Meaning::Phase, "serial_until"),
    ("Route", Meaning::TomlFile, "include"),
    ("Parent", Meaning::Route, "route"),
    ("Parent", Meaning::ParentPhase, "after before"),
    ("Report", Meaning::Script, "run"),
    ("Start", Meaning::Template, "name"),
    ("Start", Meaning::Artifact, "create"),
    ("Artifact", Meaning::Script, "when list"),
    ("Artifact", Meaning::Template, "template"),
    ("Artifact", Meaning::Phase, "changes"),
    ("Artifact", Meaning::SchemaFile, "schema"),
    ("Phase", Meaning::Script, "when includes_when skip skip_reason options_from run command_from"),
    ("Phase", Meaning::Template, "prompt session ask risk command"),
    (
        "Phase",
        Meaning::Artifact,
        "reads context hidden hidden_context writes reply seal_except seal_against",
    ),
    ("Phase", Meaning::Phase, "after follows includes independent_of"),
    ("Phase", Meaning::Task, "back_to"),
    ("Phase", Meaning::TomlFile, "use"),
    ("Choice", Meaning::Task, "back_to"),
    ("Gate", Meaning::Script, "check script command_from"),
    ("Gate", Meaning::Template, "message fix command"),
    ("Gate", Meaning::Task, "back_to"),
    ("Layer", Meaning::Script, "values"),
    ("Layer", Meaning::RuleFile, "file"),
    ("Layer", Meaning::Artifact, "artifact"),
    ("Projection", Meaning::Script, "run"),
    ("Projection", Meaning::Artifact, "artifact"),
    ("Planning", Meaning::Script, "budget cost"),
    ("Overlay", Meaning::Route, "extends"),
    ("Overlay", Meaning::Artifact, "add_reads add_context add_hidden"),
    ("Overlay", Meaning::Template, "set_prompt set_template"),
    ("Overlay", Meaning::Phase, "remove_phase"),
    ("Overlay", Meaning::GateCode, "remove_gate"),
    ("Proxy", Meaning::Task, "task"),
    (
        "Step",
        Meaning::Phase,
        "until through try complete decide skip reopen waive adopt sent_back next",
    ),
    ("Step", Meaning::Artifact, "remove template missing"),
    ("Step", Meaning::GateCode, "code refused findings absent"),
];

/// The same for tables whose own keys are names.
const KEY_MEANINGS: &[(&str, Meaning, &str)] = &[
    ("Route", Meaning::Setting, "locks merge"),
    ("Fragment", Meaning::Setting, "locks merge"),
    ("Planning", Meaning::Setting, "settings"),
    ("Overlay", Meaning::Setting, "settings locks"),
    (
        "Overlay",
        Meaning::Phase,
        "add_gate replace_gate remove_gate insert_before insert_after add_reads add_context add_hidden set_prompt set_severity",
    ),
    ("Overlay", Meaning::Artifact, "set_template move_artifact"),
    ("Config", Meaning::Setting, "settings"),
    ("ScenarioFile", Meaning::Setting, "settings"),
    ("Step", Meaning::Setting, "settings"),
    ("Step", Meaning::Phase, "state"),
    ("Step", Meaning::Artifact, "copy write repeat replace append set unset contains lacks"),
];

static SCHEMAS: LazyLock<HashMap<String, Value>> = LazyLock::new(|| {
    let parse =
        |name: String| Some((name.clone(), serde_json::from_str(get_json_schema(&name)?).ok()?));
    list_json_schemas().into_iter().filter(|name| !name.contains('/')).filter_map(parse).collect()
});

/// The schema of a value.
#[derive(Clone, Copy)]
pub(in crate::lsp) struct SchemaNode {
    root: &'static Value,
    schema: &'static Value,
    /// The last declared key on the path to it, with the name of the type that declares it.
    field: (&'static str, &'static str),
    /// How many keys of the author's choice follow that key.
    depth: usize,
}

impl SchemaNode {
    pub(super) fn find(schema_name: &str, path: &[String]) -> Option<Self> {
        let root = SCHEMAS.get(schema_name)?;
        let root = Self { root, schema: root, field: ("", ""), depth: 0 };
        path.iter().try_fold(root, |node, key| node.find_child(key))
    }

    /// Returns the schemas that this one consists of, each with its type's name. An array stands
    /// for its items, as it does in a TOML header.
    fn list_variants(&self) -> Vec<(&'static str, &'static Value)> {
        let mut variants = vec![(self.schema["title"].as_str().unwrap_or_default(), self.schema)];
        let mut index = 0;
        while let Some(&(_, schema)) = variants.get(index) {
            index += 1;
            let name = schema["$ref"].as_str().and_then(|pointer| pointer.rsplit('/').next());
            let unseen = name.filter(|name| variants.iter().all(|(seen, _)| seen != name));
            variants.extend(unseen.map(|name| (name, &self.root["definitions"][name])));
            let parts =
                ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
            variants.extend(parts.flatten().chain(schema.get("items")).map(|part| ("", part)));
        }
        variants
    }

    fn find_child(&self, key: &str) -> Option<Self> {
        let declared = self.list_keys().into_iter().find(|child| child.get_key() == key);
        declared.or_else(|| {
            let mut maps =
                self.list_variants().into_iter().map(|(_, schema)| &schema["additionalProperties"]);
            Some(Self {
                schema: maps.find(|schema| schema.is_object())?,
                depth: self.depth + 1,
                ..*self
            })
        })
    }

    pub(in crate::lsp) fn list_keys(&self) -> Vec<Self> {
        let list_properties = |(owner, schema): (&'static str, &'static Value)| {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(move |(key, schema)| Self {
                root: self.root,
                schema,
                field: (owner, key),
                depth: 0,
            })
        };
        self.list_variants().into_iter().flat_map(list_properties).collect()
    }

    pub(in crate::lsp) fn get_key(&self) -> &'static str {
        self.field.1
    }

    pub(in crate::lsp) fn has_type(&self, name: &str) -> bool {
        self.list_variants().iter().any(|(_, schema)| {
            schema["type"] == name
                || schema["type"].as_array().is_some_and(|types| types.contains(&name.into()))
        })
    }

    pub(in crate::lsp) fn find_description(&self) -> Option<&'static str> {
        self.list_variants().into_iter().find_map(|(_, schema)| schema["description"].as_str())
    }

    /// Returns the strings that it allows, each with its description.
    pub(in crate::lsp) fn list_allowed_values(&self) -> Vec<(&'static str, &'static str)> {
        let list_values = |(_, schema): (_, &'static Value)| {
            let description = schema["description"].as_str().unwrap_or_default();
            let values = schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"));
            values.filter_map(move |value| Some((value.as_str()?, description)))
        };
        self.list_variants().into_iter().flat_map(list_values).collect()
    }

    pub(super) fn find_value_meaning(&self) -> Option<Meaning> {
        self.find_meaning(VALUE_MEANINGS)
    }

    pub(super) fn find_key_meaning(&self) -> Option<Meaning> {
        match (self.field, self.depth) {
            (("Overlay", "set_severity"), 1) => Some(Meaning::GateCode),
            (_, depth) => self.find_meaning(KEY_MEANINGS).filter(|_| depth == 0),
        }
    }

    fn find_meaning(&self, meanings: &[(&str, Meaning, &str)]) -> Option<Meaning> {
        let (owner, key) = self.field;
        let mut rows = meanings.iter().filter(|row| row.0 == owner);
        rows.find(|row| row.2.split(' ').any(|known| known == key)).map(|row| row.1)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::{KEY_MEANINGS, Meaning, SCHEMAS, SchemaNode, VALUE_MEANINGS};

    /// Returns each key of the schemas in `schema_names`, by its type and its name.
    fn collect_fields(schema_names: &[&str]) -> BTreeMap<(&'static str, &'static str), SchemaNode> {
        let mut pending =
            Vec::from_iter(schema_names.iter().map(|name| SchemaNode::find(name, &[]).unwrap()));
        let mut fields = BTreeMap::new();
        while let Some(node) = pending.pop() {
            pending.extend(node.find_child("any name"));
            let keys = node.list_keys().into_iter();
            pending.extend(keys.filter(|key| fields.insert(key.field, *key).is_none()));
        }
        fields
    }

    #[test]
    fn every_meaning_names_a_key_of_the_schemas() {
        let fields = collect_fields(&Vec::from_iter(SCHEMAS.keys().map(String::as_str)));
        for (owner, _, keys) in VALUE_MEANINGS.iter().chain(KEY_MEANINGS) {
            for key in keys.split(' ') {
                assert!(fields.contains_key(&(owner, key)), "`{owner}` has no key `{key}`");
            }
        }
    }

    #[test]
    fn every_key_has_a_description_that_agrees_with_its_meaning() {
        let mut fields = collect_fields(&["route", "group", "overlay", "scenario"]);
        fields
            .retain(|(owner, _), _| !["CommandResult", "ToolFinding", "TestCase"].contains(owner));
        let undescribed = fields.iter().filter(|(_, node)| node.find_description().is_none());
        assert_eq!(Vec::from_iter(undescribed.map(|(field, _)| field)), [] as [&(&str, &str); 0]);
        for (field, node) in fields {
            for (language, meaning) in [("Rhai", Meaning::Script), ("Jinja", Meaning::Template)] {
                if node.find_description().unwrap().contains(language) {
                    assert_eq!(node.find_value_meaning(), Some(meaning), "{field:?}");
                }
            }
        }
    }
}
