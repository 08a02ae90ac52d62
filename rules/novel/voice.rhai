// Measures a style, and scores one text's measures against another's.

fn compute_ratio(part, whole) {
    (part.to_float() * 1000.0 / max(whole, 1).to_float()).round() / 1000.0
}

fn measure_style(files) {
    let n = #{ words: 0, sentences: 0, squares: 0, short: 0, paragraphs: 0, pauses: 0, quotes: 0, raised: 0 };
    let tokens = [];
    let counts = #{};
    for file in files {
        let prose = file.prose;
        for sentence in file.sentences {
            let words = sentence.words;
            n.words += words;
            n.squares += words * words;
            n.sentences += 1;
            if words <= 8 { n.short += 1; }
        }
        n.paragraphs += file.paragraphs.len();
        n.pauses += prose.search("[,;:，；：、]|—+").len();
        n.quotes += prose.search(#"“|「|"\b"#).len();
        n.raised += prose.search("[!?！？]+").len();
        let used = file.frequencies;
        for word in used.keys() { counts[word] = used[word] + (counts.get(word) ?? 0); }
        // Variety falls as a text grows, so it is taken over a fixed stretch.
        if tokens.len() < 200 { tokens += file.tokens.extract(0, 200 - tokens.len()); }
    }
    let mean = compute_ratio(n.words, n.sentences);
    let common = counts.keys();
    common.sort(|a, b| counts[b] - counts[a]);
    #{
        sentence_words: mean,
        sentence_spread: compute_ratio(max(compute_ratio(n.squares, n.sentences) - mean * mean, 0.0).sqrt(), 1),
        short_sentence_share: compute_ratio(n.short, n.sentences),
        paragraph_words: compute_ratio(n.words, n.paragraphs),
        pauses_per_sentence: compute_ratio(n.pauses, n.sentences),
        speeches_per_sentence: compute_ratio(n.quotes, n.sentences),
        questions_and_cries_per_sentence: compute_ratio(n.raised, n.sentences),
        vocabulary_variety: compute_ratio(text(tokens.join(" ")).frequencies.len(), tokens.len()),
        common_words: common.extract(0, 20),
    }
}

// Each measure scores the square of the smaller value over the larger. The 0.1 keeps two rare habits from counting as far apart.
fn compare_styles(sample, holdout) {
    let measures = #{};
    for name in sample.keys().filter(|name| name != "common_words") {
        let closeness = (min(sample[name], holdout[name]) + 0.1) / (max(sample[name], holdout[name]) + 0.1);
        measures[name] = #{ sample: sample[name], holdout: holdout[name], score: (closeness * closeness * 100.0).round().to_int() };
    }
    // Rhythm alone would let a sample in another language pass, so the commonest words cap the score.
    let both = sample.common_words.filter(|word| word in holdout.common_words).len();
    let mean = lists::sum_numbers(measures.values().map(|measure| measure.score)) / measures.len();
    measures.common_words_shared = #{ sample: both, holdout: 20, score: min(both * 20, 100) };
    #{ score: min(mean, both * 20), measures: measures }
}

fn check_score(report, settings) {
    let data = report.data;
    if data.score >= settings.style_min_score { return []; }
    let gaps = keys(data.measures).filter(|name| data.measures[name].score < settings.style_min_score)
        .map(|name| `${name} is too ${if data.measures[name].sample < data.measures[name].holdout { "low" } else { "high" }}`);
    [report.finding(`the sample scores ${data.score} and needs ${settings.style_min_score}`, `change the guide: in the sample, ${gaps.join(", ")}`)]
}

fn check_sample(sample, corpus, settings) {
    let found = [];
    if sample.words < settings.style_sample_words {
        found.push(sample.finding(`the sample has ${sample.words} words and needs ${settings.style_sample_words}`, "write on"));
    }
    let copied = (overlap(sample, corpus) * 100.0).to_int();
    if copied >= settings.style_copy_percent {
        found += shared_runs(sample, corpus).extract(0, 10).map(|run|
            run.finding(`${copied}% of the sample is in the corpus, such as "${run}"`, `write your own sentences, to get under ${settings.style_copy_percent}%`));
    }
    found
}

fn check_rights(rights, corpus) {
    let declared = rights.data.files.map(|entry| entry.file);
    corpus.filter(|file| file.name !in declared)
        .map(|file| rights.finding(`"${file.name}" has no declared rights`, "add it to files, or take it out of the corpus"))
}

// A version is named by its content, so no version can be changed.
fn get_version(guide) {
    sha256(guide.text).sub_string(0, 12)
}
