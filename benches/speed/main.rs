//! Builds its inputs, runs gatefold and each peer in turn as whole processes, checks their answers, and
//! prints Markdown tables. `cargo bench -- NAME…` runs only the named cases.

// A wrong answer should end the run.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checkers;
mod code_work;
mod commands;
mod language_server;
mod lower_bound;
mod novel;
mod prose;
mod receipts;
mod scaling;
mod scratch_project;
mod servers;
mod timing;

const CASES: &[(&str, fn())] = &[
    ("subjects", receipts::measure_subjects),
    ("small", receipts::measure_small_project),
    ("lifecycle", receipts::measure_lifecycle),
    ("openspec", checkers::measure_openspec),
    ("phrases", checkers::measure_phrases),
    ("json", checkers::measure_json),
    ("novel", novel::measure_finished_book),
    ("scale", receipts::measure_scale),
    ("commands", commands::measure_commands),
    ("shapes", scaling::measure_scaling),
    ("code", code_work::measure_code_work),
    ("lsp", language_server::measure_keystrokes),
];

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, list] = arguments.as_slice()
        && flag == lower_bound::FLAG
    {
        return lower_bound::read_and_hash(list);
    }
    let expected: Vec<_> = arguments.iter().filter(|word| !word.starts_with('-')).collect();
    for name in &expected {
        assert!(CASES.iter().any(|(context, _)| context == name), "there is no case `{name}`");
    }
    timing::print_heading();
    for (name, context) in CASES {
        if expected.is_empty() || expected.iter().any(|word| word == name) {
            context();
        }
    }
}
