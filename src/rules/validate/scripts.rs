//! Compiling every script, template and schema, to report now what would otherwise fail later.

use crate::diagnostic::{Finding, Span, code, suggest_rename};
use crate::rules::{Phase, Projection, Route, Rule, RuleSet};
use crate::script::{
    Access, EvalError, Script, Template, TypeChecker, suggest_global_spelling, suggest_spelling,
};

impl RuleSet {
    /// Not part of loading, because a cache entry for these rules shows that they already passed.
    pub fn validate_scripts(&self) -> Vec<Finding> {
        self.analyze_scripts().0
    }

    /// Also returns the mistakes that do not keep the rules from loading.
    pub(crate) fn analyze_scripts(&self) -> (Vec<Finding>, Vec<Finding>) {
        let (mut diagnostics, mut types) =
            (self.runtime.validate_modules(), TypeChecker::new(&self.runtime));
        types.check_modules();
        for route in &self.routes {
            Validator { rules: self, route, diagnostics: &mut diagnostics, types: &mut types }
                .validate_route();
            diagnostics.extend(self.validate_locks(route));
        }
        combine_diagnostics(diagnostics, types)
    }

    /// Returns the errors that `rule` would have in a gate of `phase`.
    pub fn validate_in_gate(&self, route: &Route, phase: &Phase, rule: Rule) -> Vec<Finding> {
        let (mut diagnostics, mut types) = (Vec::new(), TypeChecker::new(&self.runtime));
        Validator { rules: self, route, diagnostics: &mut diagnostics, types: &mut types }
            .validate_rule(rule, &route.build_gate_scope(phase, "before"));
        let (errors, mut mistakes) = combine_diagnostics(diagnostics, types);
        mistakes.retain(Finding::is_error);
        [errors, mistakes].concat()
    }

    pub fn validate_rules(&self) -> crate::Result<()> {
        let diagnostics = self.validate_scripts();
        if diagnostics.is_empty() { Ok(()) } else { Err(self.to_invalid_error(diagnostics)) }
    }

    /// Adds the lint errors to `diagnostics`, so that one run reports them all.
    pub fn to_invalid_error(&self, mut diagnostics: Vec<Finding>) -> crate::Error {
        diagnostics.extend(self.lint().into_iter().filter(Finding::is_error));
        crate::Error::Invalid(crate::rules::sort_diagnostics(diagnostics))
    }
}

/// Returns the errors, and the mistakes on other lines.
fn combine_diagnostics(
    mut errors: Vec<Finding>,
    types: TypeChecker,
) -> (Vec<Finding>, Vec<Finding>) {
    let TypeChecker { errors: type_errors, mut mistakes, .. } = types;
    errors.extend(type_errors);
    for error in &mut errors {
        error.code = code::RULES_INVALID.into();
    }
    mistakes.retain(|mistake| {
        errors.iter().all(|error| (&error.path, error.line) != (&mistake.path, mistake.line))
    });
    (crate::rules::sort_diagnostics(errors), crate::rules::sort_diagnostics(mistakes))
}

struct Validator<'a, 'r> {
    rules: &'a RuleSet,
    route: &'a Route,
    diagnostics: &'a mut Vec<Finding>,
    types: &'a mut TypeChecker<'r>,
}

impl Validator<'_, '_> {
    fn validate_route(&mut self) {
        let route = self.route;
        route.visit_rules(&mut |rule, scope| self.validate_rule(rule, scope));
        let schemas = route.artifacts.iter().flat_map(|artifact| &artifact.schema);
        self.diagnostics.extend(schemas.filter_map(|schema| Some(*schema.get_validator().err()?)));
        route.projections.iter().for_each(|projection| self.validate_projection(projection));
        self.diagnostics.extend(self.rules.validate_planning(route));
    }

    fn validate_projection(&mut self, projection: &Projection) {
        let (route, target) = (self.route, &self.route.artifacts[projection.artifact]);
        let Ok(compiled) = self.rules.runtime.compile(&projection.run) else { return };
        // A script that reads its own file updates it.
        let mut inputs =
            compiled.free_variables.iter().filter_map(|(name, _)| route.find_artifact(name));
        if projection.section.is_some()
            || inputs.any(|input| route.artifacts[input].pattern() == target.pattern())
        {
            return;
        }
        for phase in route.phases.iter().filter(|phase| phase.writes.contains(&projection.artifact))
        {
            self.diagnostics.push(phase.span.create_diagnostic(
                format!("`{}` is a projection, so work on it would be overwritten", target.name),
                "project only a `section` of it",
            ));
        }
    }

    fn validate_rule(&mut self, rule: Rule, scope: &[&str]) {
        match rule {
            Rule::Script(script) => self.validate_script(script, scope),
            Rule::Template(template) => self.validate_template(template, scope),
        }
    }

    fn validate_script(&mut self, script: &Script, scope: &[&str]) {
        let runtime = &self.rules.runtime;
        let Some(compiled) = self.record_error(runtime.compile(script)) else { return };
        for (name, span) in &compiled.free_variables {
            self.validate_name(name, span, scope);
        }
        for access in compiled.accesses.iter().filter(|access| !compiled.defines(&access.name)) {
            self.validate_key(access, || access.span.clone());
        }
        self.diagnostics.extend(runtime.validate_calls(script));
        self.types.check_script(script, |name| self.route.get_variable_type(name));
    }

    fn validate_template(&mut self, template: &Template, scope: &[&str]) {
        let runtime = &self.rules.runtime;
        let Some(accesses) = self.record_error(runtime.get_accesses(template)) else { return };
        for access in accesses {
            self.validate_name(&access.name, &access.span, scope);
            self.validate_key(access, || template.get_key_span(access));
            self.validate_template_property(template, access);
        }
        self.diagnostics.extend(runtime.validate_filters(template));
        self.types.mistakes.extend(template.find_interpolations(scope));
    }

    fn record_error<T>(&mut self, result: Result<T, EvalError>) -> Option<T> {
        result.map_err(|error| self.diagnostics.push(*error)).ok()
    }

    fn validate_name(&mut self, name: &str, span: &Span, scope: &[&str]) {
        if scope.contains(&name) {
            return;
        }
        let fix = if self.route.get_rank(span) > 0 {
            format!("give it to the phase: under `[add_reads]`, write `PHASE = [\"{name}\"]`")
        } else {
            "add it to the phase's `reads` or `context`; a prompt cannot see what is `hidden`"
                .into()
        };
        self.diagnostics.push(match self.route.find_artifact(name) {
            Some(_) => span.create_diagnostic(
                format!("the artifact `{name}` is not declared for this rule"),
                fix,
            ),
            None => span.create_diagnostic(
                format!("`{name}` is not defined here"),
                suggest_global_spelling(name)
                    .unwrap_or_else(|| suggest_rename(name, scope.iter().copied())),
            ),
        });
    }

    /// Checks the key that follows `settings` or `phases`.
    fn validate_key(&mut self, access: &Access, get_span: impl Fn() -> Span) {
        let route = self.route;
        let (category, known): (_, Vec<&str>) = match access.name.as_str() {
            "settings" => ("setting", route.defaults.keys().map(String::as_str).collect()),
            "phases" => ("phase", route.phases.iter().map(|phase| phase.id.as_str()).collect()),
            _ => return,
        };
        if let Some(key) = access.keys.first().filter(|key| !known.contains(&key.as_str())) {
            let message = format!("there is no {category} `{key}`");
            self.diagnostics
                .push(get_span().create_diagnostic(message, suggest_rename(key, known)));
        }
    }

    /// In a script, the type checker does this.
    fn validate_template_property(&mut self, template: &Template, access: &Access) {
        let (route, known) = (self.route, Template::PROPERTIES.iter().copied());
        let is_text =
            route.find_artifact(&access.name).is_some_and(|id| !route.artifacts[id].is_collection);
        let is_unknown = |key: &&String| is_text && !Template::PROPERTIES.contains(&key.as_str());
        let Some(key) = access.keys.first().filter(is_unknown) else { return };
        let (message, fix) = if self.rules.runtime.list_text_properties().any(|name| name == key) {
            (format!("only scripts have `{key}`, and not templates"), suggest_rename("", known))
        } else {
            let fix =
                suggest_spelling(key, |_| false).unwrap_or_else(|| suggest_rename(key, known));
            (format!("there is no property `{key}`"), fix)
        };
        self.diagnostics.push(template.get_key_span(access).create_diagnostic(message, fix));
    }
}
