//! One subject's settings: the route's layers, filled from its files.

use std::sync::Arc;

use serde_json::Value;

use super::SubjectContext;
use super::artifact_validation::find_root_cause;
use crate::diagnostic::{Finding, code};
use crate::rules::settings::{self, LayerValues, Setting, Values};
use crate::rules::{Layer, LayerSource};
use crate::script::{self, Dynamic, EvalError, Map};

pub(crate) const PLAN_LAYER: &str = "the plan";

pub(crate) struct ResolvedSettings {
    pub settings: Vec<Setting>,
    pub values: Dynamic,
    pub conflicts: Dynamic,
}

impl SubjectContext<'_> {
    pub(crate) fn list_settings(&self) -> Result<&[Setting], EvalError> {
        Ok(&self.get_settings()?.settings)
    }

    pub(super) fn get_settings(&self) -> Result<&Arc<ResolvedSettings>, EvalError> {
        if self.is_route_level
            || (self.route.layers.is_empty() && self.get_planned_settings().is_none())
        {
            return Ok(self.get_base_settings());
        }
        if self.is_resolving_settings.get() {
            let message = "a layer reads a list that itself reads `settings`";
            return Err(self
                .route
                .span
                .create_finding(code::GATE_ERROR, message, "break the cycle")
                .into());
        }
        let resolve = || self.resolve_layers(self.get_planned_settings());
        self.settings.get_or_init(resolve).as_ref().map_err(Clone::clone)
    }

    /// Resolves the settings with `planned` as the plan's layer.
    pub(crate) fn resolve_layers(
        &self,
        planned: Option<&Values>,
    ) -> Result<Arc<ResolvedSettings>, EvalError> {
        self.is_resolving_settings.set(true);
        let values: Result<Vec<_>, _> =
            self.route.layers.iter().map(|layer| self.load_layer(layer)).collect();
        self.is_resolving_settings.set(false);
        Ok(self.merge_settings(&values?, planned))
    }

    fn get_base_settings(&self) -> &Arc<ResolvedSettings> {
        self.deriver.base_settings[self.subject.route]
            .get_or_init(|| self.merge_settings(&[], None))
    }

    fn merge_settings(&self, values: &[Values], planned: Option<&Values>) -> Arc<ResolvedSettings> {
        // Doubling leaves room for `--set` just above `gatefold.toml`, and for a plan just below.
        let overrides = self.deriver.rules.overrides.iter().zip([1, 0]);
        let overrides = overrides.map(|(source, priority)| LayerValues {
            id: source.layer,
            priority,
            values: &source.values,
        });
        let layers = self.route.layers.iter().zip(values);
        let layers = layers.map(|(layer, values)| LayerValues {
            id: &layer.id,
            priority: layer.priority.saturating_mul(2),
            values,
        });
        let plan = planned.map(|values| LayerValues { id: PLAN_LAYER, priority: -1, values });
        let settings = settings::resolve_settings(
            &self.route.defaults,
            overrides.chain(layers).chain(plan).collect(),
            &self.route.merge,
        );
        let values: Map = settings
            .iter()
            .map(|setting| ((&setting.key).into(), script::from_data(&setting.value)))
            .collect();
        let conflicts: Vec<_> =
            settings.iter().filter_map(|setting| setting.conflict.as_ref()).collect();
        Arc::new(ResolvedSettings {
            values: values.into(),
            conflicts: script::from_data(conflicts),
            settings,
        })
    }

    fn load_layer(&self, layer: &Layer) -> Result<Values, EvalError> {
        let report_error = |message: String, fix: String| {
            let message = format!("in the layer `{}`, {message}", layer.id);
            Box::new(match &layer.source {
                LayerSource::Artifact(index) => {
                    let path = self.bind_globs(*index).map(|globs| globs.pattern.to_string());
                    Finding { path, ..Finding::new(code::GATE_ERROR, message, fix) }
                }
                _ => layer.span.create_finding(code::GATE_ERROR, message, fix),
            })
        };
        let data = match &layer.source {
            LayerSource::Fixed(values) => return Ok(values.clone()),
            LayerSource::Artifact(index) => {
                let text = self.get_files(*index)?.to_text(self.get_part(*index).as_ref());
                let blank = !text.exists() || text.as_str().is_ok_and(crate::text::is_blank);
                if blank { Ok(Value::Null) } else { text.data().cloned() }
            }
            LayerSource::Script(script) => {
                let scope = |name: &str| match name {
                    "settings" => Ok(self.get_base_settings().values.clone()),
                    _ => self.resolve_name(name),
                };
                let value = self.deriver.rules.runtime.eval(script, &scope);
                script::to_data(
                    &value.map_err(|report_error| find_root_cause(self, script, report_error))?,
                )
            }
        };
        let values = match data.map_err(|cause| report_error(cause, "fix its source".into()))? {
            Value::Null => Values::new(),
            Value::Object(values) => values,
            other => {
                return Err(report_error(
                    format!(
                        "the source is {}; expected a table of settings",
                        settings::describe_type(&other)
                    ),
                    "make it a table".into(),
                ));
            }
        };
        match values
            .iter()
            .find_map(|(key, value)| settings::validate_setting(&self.route.defaults, key, value))
        {
            Some((message, fix)) => Err(report_error(message, fix.text)),
            None => Ok(values),
        }
    }
}
