//! Turns a model's reply into the content of a file.

use crate::text::data::Format;

/// Converts `reply` to the content of `path`. Models often wrap data in a code fence, which is
/// removed.
pub(crate) fn to_file_content(path: &str, reply: &str) -> String {
    let lines: Vec<&str> =
        reply.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect();
    let fences: Vec<usize> =
        (0..lines.len()).filter(|&index| lines[index].starts_with("```")).collect();
    match fences[..] {
        [open, close] if Format::from_path(path) != Format::FrontMatter => {
            lines[open + 1..close].join("\n") + "\n"
        }
        _ => lines.join("\n") + "\n",
    }
}

/// Removes the thoughts that a reasoning model puts before its answer. Some servers drop the opening tag.
pub(crate) fn strip_reasoning(reply: &str) -> &str {
    let strip_tag = |name: &str| {
        let (open, close) = (format!("<{name}>"), format!("</{name}>"));
        match reply.trim_start().strip_prefix(&open) {
            Some(rest) => Some(rest.split_once(&close).map_or("", |(_, answer)| answer)),
            None => reply
                .split_once(&format!("\n{close}"))
                .filter(|(before, _)| !before.contains(&open))
                .map(|(_, answer)| answer),
        }
    };
    ["think", "thinking"].into_iter().find_map(strip_tag).unwrap_or(reply)
}

/// Returns the first or last line of `reply` if it speaks to the user about the text.
pub(crate) fn find_chatter(reply: &str) -> Option<&str> {
    let opening = regex::regex!(
        r"(?ix)^(?:(?:sure|certainly|of\ course|absolutely|okay)[!,.]\ here|here(?:['’]s|\ is)\ (?:the|your|my)\ (?:\w+\ )?(?:(?:draft|version|text|file|revision)\b|\w+(?:\ \d+)?:$)|好的[，！].{0,12}(?:以下|下面)|以下是.{0,16}(?:正文|草稿|初稿|版本)).{0,100}$"
    );
    let closing = regex::regex!(
        r"(?i)^(?:let me know if you|would you like me to)\b.{0,60}\b(?:change|revis|adjust|edit|tweak|expand).{0,60}$"
    );
    let mut lines = reply.trim().lines().map(str::trim);
    lines
        .next()
        .filter(|line| line.ends_with([':', '：']) && opening.is_match(line))
        .or(lines.next_back().filter(|line| closing.is_match(line)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_stripped_and_a_text_about_it_is_kept() {
        for reply in ["<think>a</think>Bees.", " <thinking>a\n</thinking>Bees.", "a\n</think>Bees."]
        {
            assert_eq!(strip_reasoning(reply), "Bees.");
        }
        let article = "Models write:\n<think>\na\n</think>\nand `</think>` ends it.";
        assert_eq!(strip_reasoning(article), article);
    }

    #[test]
    fn chatter_is_told_from_prose() {
        for (reply, is_chatter) in [
            ("Sure! Here is it:\n\nBees.", true),
            ("Here's the revised chapter:\nBees.", true),
            ("好的，以下是修改后的内容：\n蜜蜂。", true),
            ("Bees.\n\nLet me know if you want changes!", true),
            ("Here is the thing about bees:\nthey hum.\nLet me know in the comments!", false),
            ("\"Sure! Here you are,\" she said.", false),
        ] {
            assert_eq!(find_chatter(reply).is_some(), is_chatter, "{reply}");
        }
    }

    #[test]
    fn a_code_fence_is_stripped_from_data_and_kept_in_prose() {
        let reply = "\nHere it is:\r\n```json\r\n{}\r\n```\r\n";
        assert_eq!(to_file_content("a.json", reply), "{}\n");
        assert_eq!(to_file_content("a.md", reply), "Here it is:\n```json\n{}\n```\n");
        assert_eq!(
            to_file_content("a.md", "\u{3000}\u{3000}天黑了。"),
            "\u{3000}\u{3000}天黑了。\n"
        );
    }
}
