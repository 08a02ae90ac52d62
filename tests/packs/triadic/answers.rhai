// Short answers in the Executor's report and in the user's feedback.

fn count_banned(draft, unmet, word) {
    let report = text(`- Unmet constraints: ${unmet}`);
    executor::check_excused([text(draft)], report, #{ exists: false }, [], [word]).len()
}

fn test_a_denial_excuses_no_banned_word() {
    for unmet in ["没有使用“赋能”", "已避免“赋能”一词"] { assert_eq(count_banned("我们为骑手赋能。", unmet, "赋能"), 1); }
    for unmet in ["I did not use synergy", "synergy was avoided throughout"] { assert_eq(count_banned("It has synergy.", unmet, "synergy"), 1); }
}

fn test_a_reason_excuses_a_banned_word() {
    for unmet in ["保留“赋能”，因为没有使用别的词的余地", "无法避免“赋能”，它是产品名"] { assert_eq(count_banned("我们为骑手赋能。", unmet, "赋能"), 0); }
    assert_eq(count_banned("It has synergy.", "synergy could not be avoided in the quotation", "synergy"), 0);
}

fn test_next_round_needs_a_clear_value() {
    for value in ["也许吧", "是不是再想想", "maybe", "not sure"] { assert_eq([value, iteration::check_request(text(`下一轮：${value}`)).len()], [value, 1]); }
    for value in ["是", "是，再短一点", "否", "Yes, shorter", "no"] { assert_eq([value, iteration::check_request(text(`下一轮：${value}`)).len()], [value, 0]); }
}
