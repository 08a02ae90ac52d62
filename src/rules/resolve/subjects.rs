//! Resolving what a route's subjects are, and how one is begun.

use regex::Regex;

use super::Resolver;
use crate::rules::syntax::raw::{self, SpannedString};
use crate::rules::{Spanned, Start, Subjects};

impl Resolver<'_> {
    /// The variables start with `inherited`, those of the parent route.
    pub(super) fn resolve_subjects(
        &mut self,
        raw: &raw::Route,
        inherited: &[String],
    ) -> (Subjects, Vec<String>) {
        let (subjects, mut own) = self.resolve_own_subjects(raw);
        own.retain(|name| !inherited.contains(name));
        if let Some(parent) = raw.parent.as_ref().filter(|_| own.is_empty()) {
            self.report(
                &parent.route.span,
                "a child route needs a variable of its own",
                "give it `each` with a new `{name}`, or `subjects` and `variables`",
            );
        }
        if let Some(script) = raw.depends_on.as_ref().filter(|_| own.is_empty()) {
            self.report(
                &script.span,
                "a route that runs once has no siblings to depend on",
                "use `needs`",
            );
        }
        (subjects, [inherited, &own].concat())
    }

    fn resolve_own_subjects(&mut self, raw: &raw::Route) -> (Subjects, Vec<String>) {
        match (&raw.each, &raw.subjects) {
            (Some(each), listed) => {
                if let Some(listed) = listed {
                    self.report(
                        &listed.span,
                        "a route has `each` or `subjects`, not both",
                        "remove one",
                    );
                }
                let initial_count = self.diagnostics.len();
                let globs = self.resolve_glob_set(each, &raw.exclude, false);
                let names = globs.pattern.variables();
                let usable = !names.is_empty()
                    && !globs.pattern.is_glob()
                    && globs.pattern.deep_variables().count() < 2;
                if !usable && self.diagnostics.len() == initial_count {
                    let message = "`each` needs a `{name}` for every part that varies, and at most one `{name...}`";
                    self.report(&each.span, message, "write it like `articles/{slug}/brief.md`");
                }
                names.iter().for_each(|name| self.check_name(name, &each.span));
                let constraint = |(name, regex): (&SpannedString, &SpannedString)| {
                    self.resolve_name::<usize>("variable", name, &names)?;
                    let compiled = Regex::new(regex).map_err(|error| {
                        let cause = error
                            .to_string()
                            .lines()
                            .last()
                            .unwrap_or_default()
                            .replace("error: ", "");
                        self.report(
                            &regex.span,
                            format!("invalid regex: {cause}"),
                            "fix the regex",
                        );
                    });
                    Some((name.value.clone(), compiled.ok()?))
                };
                let constraints = raw.constraints.iter().filter_map(constraint).collect();
                let variables = names.into_iter().map(String::from).collect();
                (Subjects::Each { globs, constraints }, variables)
            }
            (None, Some(listed)) => {
                if raw.variables.is_empty() {
                    self.report(
                        &listed.span,
                        "`subjects` needs `variables`",
                        "add `variables = [\"name\"]`",
                    );
                }
                raw.variables.iter().for_each(|name| self.check_name(name, &name.span));
                (
                    Subjects::Listed(self.resolve_script(listed)),
                    raw.variables.iter().map(|name| name.value.clone()).collect(),
                )
            }
            (None, None) => (Subjects::Once, Vec::new()),
        }
    }

    pub(super) fn resolve_start(
        &mut self,
        raw: &Spanned<raw::Start>,
        subjects: &Subjects,
        artifacts: &[&str],
    ) -> Start {
        if !matches!(subjects, Subjects::Each { .. }) {
            self.report(&raw.span, "only a route with `each` can be started", "remove `[start]`");
        }
        Start {
            name: raw.name.as_ref().map(|text| self.resolve_template(text)),
            create: self.resolve_names("artifact", &raw.create, artifacts),
        }
    }
}
