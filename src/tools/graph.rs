//! Renders routes and their subjects' states as a Mermaid flowchart.

use oxc_index::IndexVec;
use schemars::JsonSchema;
use serde::Serialize;

use crate::diagnostic::Result;
use crate::engine::{Project, State, SubjectStatus, TaskKind};
use crate::rules::{Phase, PhaseId, Route, RouteId};

const WORD_JOINER: &str = "#8288;";

/// In order of precedence. A phase takes the style of the first state that any subject has there.
const STATE_STYLES: [(State, &str); 6] = [
    (State::Blocked, "fill:#fdd9d7,stroke:#b42318"),
    (State::Stale, "fill:#fdeec0,stroke:#9a6700"),
    (State::Ready, "fill:#d4e8ff,stroke:#0b5cc2,stroke-width:3px"),
    (State::Waiting, "fill:#ffffff,stroke:#818b98"),
    (State::Done, "fill:#d3f3dc,stroke:#1a7f37"),
    (State::Skipped, "fill:#eff1f3,stroke:#818b98,stroke-dasharray:4"),
];

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Graph {
    pub mermaid: String,
}

/// `only` is a route, or `route/subject`.
pub(crate) fn draw_graph(project: &Project, only: Option<&str>) -> Result<Graph> {
    let (status, rules) = (project.status(only)?, project.rules());
    let (routes, only) = (&rules.routes, only.map(|id| rules.parse_subject(id)).transpose()?);
    // A selector of a phase would leave the other phases without a state.
    if let Some(subject) = only.as_ref().filter(|only| !only.name.is_empty())
        && !status.subjects.iter().any(|row| row.subject.as_ref() == Some(&subject.name))
    {
        project.read(|transaction| transaction.deriver.require_subject(subject))?;
    }
    let mut chart = Chart { routes, lines: vec!["flowchart TD".into()], styled_nodes: Vec::new() };
    let is_drawn = |index: &RouteId| only.as_ref().is_none_or(|only| only.route == *index);
    let drawn: Vec<RouteId> = routes.indices().filter(is_drawn).collect();
    for &index in &drawn {
        let of_route = status.subjects.iter().filter(|subject| subject.route == routes[index].id);
        chart.draw_route(index, &of_route.collect::<Vec<_>>());
    }
    drawn.iter().for_each(|&index| chart.draw_edges(index, &drawn));
    chart.draw_styles();
    Ok(Graph { mermaid: chart.lines.join("\n") + "\n" })
}

struct Chart<'a> {
    routes: &'a IndexVec<RouteId, Route>,
    lines: Vec<String>,
    styled_nodes: Vec<(State, String)>,
}

/// Numbers, because a phase may be called `end`.
fn format_node_id(route: RouteId, phase: PhaseId) -> String {
    format!("r{}p{}", route.index(), phase.index())
}

impl Chart<'_> {
    fn draw_route(&mut self, index: RouteId, subjects: &[&SubjectStatus]) {
        let route = &self.routes[index];
        let title = match subjects {
            [SubjectStatus { subject: Some(name), .. }] => format!("{}: {name}", route.title),
            _ => route.title.clone(),
        };
        self.lines.push(format!("  subgraph r{} [{}]", index.index(), format_label(&[&title])));
        for (position, phase) in route.phases.iter_enumerated() {
            let count = |state| {
                let phases = subjects.iter().flat_map(|subject| &subject.phases);
                phases.filter(|item| item.id == phase.id && item.state == state).count()
            };
            let mut counts = STATE_STYLES.map(|(state, _)| (state, count(state))).to_vec();
            counts.retain(|(_, count)| *count > 0);
            let format_count = |(state, count): &(State, usize)| match subjects {
                [_] => state.name().into(),
                _ => format!("{count} {}", state.name()),
            };
            let states = match route.is_phase_removed(&phase.id) {
                true => "removed".into(),
                false => counts.iter().map(format_count).collect::<Vec<String>>().join(", "),
            };
            let text =
                format_label(&[&phase.id, phase.title.as_deref().unwrap_or_default(), &states]);
            let (open, close) = match phase.kind() {
                TaskKind::Work => ("[", "]"),
                TaskKind::Decision => ("{{", "}}"),
                TaskKind::Action => ("[[", "]]"),
                TaskKind::Command => ("[/", "/]"),
            };
            let id = format_node_id(index, position);
            self.lines.push(format!("    {id}{open}{text}{close}"));
            self.styled_nodes.extend(counts.first().map(|(state, _)| (*state, id)));
        }
        self.lines.push("  end".into());
    }

    fn draw_edges(&mut self, index: RouteId, drawn: &[RouteId]) {
        let route = &self.routes[index];
        for needed in route.needs.iter().filter(|needed| drawn.contains(needed)) {
            self.lines.push(format!("  r{} ==> r{}", needed.index(), index.index()));
        }
        for (position, phase) in route.phases.iter_enumerated() {
            let id = format_node_id(index, position);
            for earlier in list_direct_predecessors(route, phase) {
                self.lines.push(format!("  {} --> {id}", format_node_id(index, earlier)));
            }
            for (target, edge_label, _) in phase.list_send_backs() {
                let (in_route, to) = target.split_once('/').unwrap_or((&route.id, target));
                let other = drawn.iter().find(|&&other| self.routes[other].id == in_route);
                let to = other.and_then(|&other| {
                    Some(format_node_id(other, self.routes[other].find_phase(to)?))
                });
                self.lines.extend(
                    to.map(|to| format!("  {id} -.->|{}| {to}", format_label(&[edge_label]))),
                );
            }
        }
    }

    fn draw_styles(&mut self) {
        for (state, style) in STATE_STYLES {
            let nodes = self.styled_nodes.iter().filter(|(styled_nodes, _)| *styled_nodes == state);
            let nodes: Vec<&str> = nodes.map(|(_, id)| id.as_str()).collect();
            if !nodes.is_empty() {
                self.lines.push(format!("  classDef {} {style},color:#1f2328", state.name()));
                self.lines.push(format!("  class {} {}", nodes.join(","), state.name()));
            }
        }
    }
}

fn list_direct_predecessors(route: &Route, phase: &Phase) -> impl Iterator<Item = PhaseId> {
    let is_implied = |earlier: &PhaseId| {
        phase.after.iter().any(|&other| route.phases[other].ancestors.contains(earlier))
    };
    phase.after.iter().copied().filter(move |earlier| !is_implied(earlier))
}

fn format_label(lines: &[&str]) -> String {
    let lines = lines.iter().filter(|line| !line.trim().is_empty()).map(|line| escape_label(line));
    let text = lines.collect::<Vec<_>>().join("<br>");
    format!("\"{}\"", if text.is_empty() { " " } else { &text })
}

/// Mermaid reads HTML, Markdown, maths, icons and directives even between quotes. So whatever could
/// be syntax becomes a character code.
fn escape_label(text: &str) -> String {
    let words =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|item| !item.is_empty());
    let chars: Vec<char> = words.collect::<Vec<_>>().join(" ").chars().collect();
    let shown = |(index, &c): (usize, &char)| {
        let adjacent = [index.wrapping_sub(1), index + 1];
        let joins_words =
            adjacent.iter().all(|&item| chars.get(item).is_some_and(|c| c.is_alphanumeric()));
        if c.is_alphanumeric() || " ,".contains(c) || ("-_".contains(c) && joins_words) {
            c.to_string()
        } else if "$°¶\\".contains(c) {
            // These are looked for again once decoded, so an invisible joiner keeps them from pairing up.
            format!("{WORD_JOINER}#{};{WORD_JOINER}", u32::from(c))
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let escaped: String = chars.iter().enumerate().map(shown).collect();
    // Mermaid parses any line that contains `direction LR` as that statement, and `fa:fa-user` as
    // an icon.
    escaped.replace("direction ", "direction#32;").replace(";fa-", &format!(";{WORD_JOINER}fa-"))
}
