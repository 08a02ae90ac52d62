// Reports the line ends that may or may not end a paragraph, and applies the setting that says which they do.

// One finding for each cause. `setting` is the name of the setting that covers their text, or ().
fn report_ambiguous(all_ends, setting) {
    let found = [];
    for ends in lists::group_by(all_ends, "cause").values() {
        let numbers = ends.extract(0, 12).map(|end| end.line.line).join(", ") + if ends.len() > 12 { ` and ${ends.len() - 12} more` } else { "" };
        let cause = switch ends[0].cause {
            "full-line" => "the text is hard-wrapped with no blank line between paragraphs, and a sentence ends at the wrap column",
            "short-line" => "the text is hard-wrapped, and a sentence ends before the wrap column with no blank line after it",
            _ => "the text has one sentence on each line, and also blank lines",
        };
        let message = `${cause}, so a paragraph may or may not end on line${if ends.len() > 1 { "s" } else { "" }} ${numbers}`;
        found.push(ends[0].line.finding(message, describe_fix(ends[0].cause, setting)));
    }
    found
}

fn describe_fix(cause, setting) {
    let retype = "put each paragraph on one line, with a blank line after it";
    if setting == () { return retype; }
    let format_choice = |value| lists::format_code(`${setting} = "${value}"`);
    let choices = switch cause {
        "full-line" => `${format_choice.call("short-line")}, which joins each of those lines to the next unless you put a blank line after it`,
        "short-line" => `${format_choice.call("blank-line")} if only a blank line ends a paragraph, or ${format_choice.call("short-line")} if those lines do too`,
        _ => `${format_choice.call("blank-line")} if only a blank line ends a paragraph, or ${format_choice.call("line")} if every line does`,
    };
    "under `[settings]` in `gatefold.toml`, set " + `${choices}; or ${retype}`
}

// `paragraph_end` is the value of `setting`.
fn check_text(prose, setting, paragraph_end) {
    if paragraph_end == "auto" { return report_ambiguous(prose.ambiguous_line_ends, setting); }
    if paragraph_end in ["line", "blank-line", "short-line"] { return []; }
    [#{ message: `${setting} is "${paragraph_end}"`, fix: `set it to "auto", "line", "blank-line" or "short-line"` }]
}

// The lines of `original` were settled when it was imported.
fn check_amendment(draft, original) {
    report_ambiguous(draft.ambiguous_line_ends.filter(|end| !original.text.contains(end.line.text)), ())
}

fn apply_setting(prose, paragraph_end) {
    if paragraph_end == "auto" { prose } else { text(prose.with_paragraph_end(paragraph_end)) }
}
