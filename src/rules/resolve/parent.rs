//! Resolves routes in an order that puts each parent before its children.

use oxc_index::IndexVec;

use super::Resolver;
use crate::rules::syntax::loader::LoadedRoute;
use crate::rules::syntax::raw;
use crate::rules::{Parent, Route, RouteId, Subjects};

impl Resolver<'_> {
    /// `ids` are those of `loaded`, in order.
    pub(crate) fn resolve_routes(
        &mut self,
        loaded: Vec<LoadedRoute>,
        ids: &[&str],
    ) -> IndexVec<RouteId, Route> {
        let find_parent = |route: &LoadedRoute| {
            self.resolve_name("route", &route.raw.parent.as_ref()?.route, ids)
        };
        let parents: IndexVec<RouteId, Option<RouteId>> = loaded.iter().map(find_parent).collect();
        let count_ancestors = |route: RouteId| {
            std::iter::successors(parents[route], |&above| parents[above]).take(ids.len()).count()
        };
        let mut pending = Vec::from_iter(parents.indices().zip(loaded));
        pending.sort_by_key(|(route, _)| count_ancestors(*route));
        let mut resolved: IndexVec<RouteId, Option<Route>> = ids.iter().map(|_| None).collect();
        for (index, route) in pending {
            let parent =
                parents[index].and_then(|parent| Some((parent, resolved[parent].as_ref()?)));
            if let (Some(raw), Some(_), None) = (&route.raw.parent, parents[index], parent) {
                self.report(&raw.route.span, "`parent` makes a cycle", "remove one `parent`");
            }
            resolved[index] = Some(self.resolve_route(route, ids, parent));
        }
        let mut routes: IndexVec<RouteId, Route> = resolved.into_iter().flatten().collect();
        for child in routes.indices() {
            if let Some(parent) = routes[child].parent.as_ref().map(|parent| parent.route) {
                routes[parent].children.push(child);
            }
        }
        routes
    }

    pub(super) fn resolve_parent(
        &mut self,
        raw: &raw::Parent,
        (route, parent): (RouteId, &Route),
    ) -> Parent {
        let ids: Vec<&str> = parent.phases.iter().map(|phase| phase.id.as_str()).collect();
        let [after, before] =
            [&raw.after, &raw.before].map(|name| self.resolve_name("phase", name.as_ref()?, &ids));
        if let (Some(name), Some(true)) =
            (&raw.before, after.zip(before).map(|(after, before)| before <= after))
        {
            self.report(&name.span, "`before` must name a later phase than `after`, or parent and child wait for each other", "name a later phase");
        }
        let above = parent.parent.iter().flat_map(|parent| parent.lineage.clone());
        let lineage =
            [(parent.id.clone(), parent.variables.len())].into_iter().chain(above).collect();
        Parent { route, lineage, after, before }
    }

    pub(super) fn find_deep_variable(
        &mut self,
        raw: &raw::Route,
        subjects: &Subjects,
        parent: Option<&Route>,
    ) -> Option<String> {
        let inherited = parent.and_then(|parent| parent.deep_variable.clone());
        let Subjects::Each { globs, .. } = subjects else { return inherited };
        let own = globs.pattern.deep_variables().next().map(String::from);
        if let (Some(each), Some(name), true) =
            (&raw.each, &inherited, own.is_some() && own != inherited)
        {
            self.report(
                &each.span,
                format!("the parent's `{name}` already spans directories"),
                "remove `...`",
            );
        }
        inherited.or(own)
    }
}
