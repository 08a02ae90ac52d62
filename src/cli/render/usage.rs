//! Tokens, cost and time.

use indexmap::IndexMap;

use super::terminal::{BOLD, DIM, PLAIN, TerminalWriter, format_count};
use crate::engine::{Usage, UsageReport, UsageSum};

const MAX_SHOWN_ROWS: usize = 20;

pub(crate) fn format_duration(seconds: f64) -> String {
    match seconds.round() as u64 {
        ..60 => format!("{seconds:.1}s"),
        whole @ ..3600 => format!("{}m {}s", whole / 60, whole % 60),
        whole => format!("{}h {}m", whole / 3600, whole / 60 % 60),
    }
}

fn format_cost(cost: f64) -> String {
    if cost < 1.0 { format!("{cost:.4}") } else { format!("{cost:.2}") }
}

/// A sum that omits some attempts is marked as a lower bound.
fn format_figure(figure: Option<String>, omitted_count: u64) -> String {
    figure.map_or("unknown".into(), |figure| if omitted_count > 0 { figure + "+" } else { figure })
}

/// Returns the input tokens, the output tokens and the cost.
fn format_figures(usage: &Usage) -> [String; 3] {
    let format_tokens = |count: Option<u64>| {
        format_figure(count.map(|count| count.to_string()), usage.attempts_without_tokens)
    };
    [
        format_tokens(usage.input_tokens),
        format_tokens(usage.output_tokens),
        format_figure(usage.cost.map(format_cost), usage.attempts_without_cost),
    ]
}

/// Returns `None` if nothing is known.
pub(crate) fn format_usage(usage: &Usage) -> Option<String> {
    let [input, output, cost] = format_figures(usage);
    (usage.count_tokens().is_some() || usage.cost.is_some())
        .then(|| format!("tokens {input} in and {output} out, cost {cost}"))
}

fn render_table<'a>(
    writer: &mut TerminalWriter,
    title: &str,
    sums: &'a IndexMap<String, UsageSum>,
    total: Option<&'a UsageSum>,
) {
    let mut rows = Vec::from_iter(sums.iter().map(|(name, sum)| (name.as_str(), sum)));
    let is_cut = total.is_none() && rows.len() > MAX_SHOWN_ROWS;
    if is_cut {
        rows.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.usage.count_tokens()));
        rows.truncate(MAX_SHOWN_ROWS);
    }
    let format_row = |style, (name, sum): (&str, &UsageSum)| {
        let cells =
            [name.into(), sum.attempts.to_string()].into_iter().chain(format_figures(&sum.usage));
        cells.chain([format_duration(sum.seconds)]).map(|text| (style, text)).collect()
    };
    let header =
        [title, "attempts", "input", "output", "cost", "time"].map(|text| (DIM, text.to_owned()));
    let rows = rows
        .into_iter()
        .map(|row| format_row(PLAIN, row))
        .chain(total.map(|total| format_row(BOLD, ("total", total))));
    writer.write_table(0, [header.into()].into_iter().chain(rows).collect());
    if is_cut {
        let omitted = format_count(sums.len() - MAX_SHOWN_ROWS, "more subject");
        writer.write_line(0, &[(DIM, &format!("… and {omitted} with fewer tokens; add `--json`"))]);
    }
    writer.write_blank_line();
}

pub(crate) fn render_usage(
    writer: &mut TerminalWriter,
    UsageReport { total, phases, subjects, remaining }: &UsageReport,
) {
    if total.attempts == 0 {
        writer.write_text(0, "No attempt of an agent is recorded on this machine.");
    } else {
        render_table(writer, "phase", phases, Some(total));
        render_table(writer, "subject", subjects, None);
    }
    if total.usage.attempts_without_cost > 0 && total.usage.count_tokens().is_some() {
        writer.write_line(0, &[(DIM, "`+` marks a sum that omits attempts with no figure. An agent's `price` gives its tokens a cost.")]);
    }
    let figures = [
        remaining.tokens.map(|tokens| format!("{tokens} tokens")),
        remaining.cost.map(|cost| format!("cost {}", format_cost(cost))),
        remaining.seconds.map(|seconds| format!("{} of agents' time", format_duration(seconds))),
    ];
    let figures = Vec::from_iter(figures.into_iter().flatten().filter(|_| remaining.tasks > 0));
    let estimate =
        if figures.is_empty() { String::new() } else { format!(": about {}", figures.join(", ")) };
    writer.write_line(
        0,
        &[
            (BOLD, "left "),
            (PLAIN, &format!("{} for agents{estimate}", format_count(remaining.tasks, "task"))),
        ],
    );
    if remaining.tasks_without_sample > 0 && !figures.is_empty() {
        let count = format_count(remaining.tasks_without_sample, "task");
        writer.write_line(2, &[(DIM, &format!("no task of the same phase is measured yet for {count}, so the mean of all is used"))]);
    }
}
