//! Each setting's value, and the layer that it comes from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::derive::{Deriver, SubjectContext};
use crate::rules::Subject;
use crate::rules::settings::Setting;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SettingsReport {
    /// A route, or `route/subject`.
    pub of: String,
    pub settings: Vec<Setting>,
}

pub(crate) fn report_settings(
    deriver: &Deriver,
    name: Option<&str>,
) -> Result<Vec<SettingsReport>> {
    let in_every_route = |name: &str| {
        deriver
            .rules
            .routes
            .indices()
            .map(|route| Subject { route, name: name.into() })
            .collect::<Vec<_>>()
    };
    let subjects = match name.map(|name| (name, deriver.rules.parse_subject(name))) {
        None => in_every_route(""),
        Some((_, Ok(subject))) => vec![subject],
        // A subject may be named without its route.
        Some((name, Err(error))) => {
            let mut subjects = in_every_route(name);
            subjects.retain(|subject| deriver.has_subject(subject));
            if subjects.is_empty() {
                return Err(error);
            }
            subjects
        }
    };
    subjects.iter().map(|subject| report_subject(deriver, subject)).collect()
}

fn report_subject(deriver: &Deriver, subject: &Subject) -> Result<SettingsReport> {
    let context = if subject.name.is_empty() && !deriver.has_subject(subject) {
        SubjectContext::for_route(deriver, subject.route)
    } else {
        deriver.require_subject(subject).map(|()| deriver.create_context(subject))?
    };
    let mut settings = context.list_settings()?.to_vec();
    settings.iter_mut().for_each(|setting| context.route.attribute_to_overlay(setting));
    Ok(SettingsReport { of: context.id(), settings })
}
