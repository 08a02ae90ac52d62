// Which first and last lines are remarks to whoever asked for the text.

fn count_remarks(first_line, last_line) {
    let story = "Tomas gave her the pole.\n\nShe took it.\n\nThe boat moved.\n\nIt was late.";
    completeness::check_remarks(text([first_line, story, last_line].join("\n\n").trimmed)).len()
}

fn test_opening_remarks_are_found() {
    for line in [
        "Of course — here you go.", "Got it. Writing the crossing now.", "Great, I have everything I need.", "Draft:", "Revised draft:",
        "**Scene: The Crossing**", "<thinking>Start at the river.</thinking>", "<think>\nStart at the river.\n</think>",
        "明白了，我来写这一场。", "没问题，这就开始。", "好的，现在开始写本章。", "【正文】", "正文如下：", "**场景：点灯**",
    ] {
        assert_eq([line, count_remarks(line, "")], [line, 1]);
    }
}

fn test_closing_remarks_are_found() {
    for line in [
        "Want me to make it darker?", "Should I tighten the ending?", "To be continued...", "*To be continued…*",
        "如有需要，我可以再润色。", "要不要我把节奏再放慢一些？",
    ] {
        assert_eq([line, count_remarks("", line)], [line, 1]);
    }
}

fn test_first_person_prose_is_no_remark() {
    for line in [
        "Of course I knew the way.", "I have everything I need.", "Great. Now the boat was gone too.", "Okay, I thought, here it is.",
        "Writing the letter now would be cowardly.", "The scene: a kitchen at dawn.", "Should I make her wait?", "Should I go back?",
        "The search was to be continued at dawn.", "\"Want me to make it darker?\"",
        "明白了，我来晚了。", "好，我来写这封信。", "如有需要，我可以再等一夜。", "要不要我回去？", "“没问题，这就开始。”",
    ] {
        assert_eq([line, count_remarks(line, line)], [line, 0]);
    }
}
