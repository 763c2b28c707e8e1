//! Whether two names are of one model.

use pickrate_core::wire::model::Model;

use super::price_list::Entry;

/// Words that a server adds to a model's name, for its release or its file.
const MARKS: [&str; 14] =
    ["latest", "free", "gguf", "awq", "gptq", "mlx", "ud", "k", "s", "m", "l", "xl", "xs", "v1"];
/// How the names of quantisations begin, as in `q4`, `bf16` and `mxfp4`.
const NUMBER_FORMATS: [&str; 7] = ["q", "iq", "f", "bf", "fp", "mxfp", "int"];

/// The list of prices decides for the models that it knows, since some dated releases have prices of their own.
pub(super) fn are_one_model(a: &Model, b: &Model) -> bool {
    if a == b {
        return true;
    }
    let by_the_maker = Entry::at_its_maker(a).zip(Entry::at_its_maker(b));
    match by_the_maker.or_else(|| Entry::of(a).zip(Entry::of(b))) {
        Some((a, b)) => a.id == b.id,
        None => stem(a.name().unwrap_or_default()) == stem(b.name().unwrap_or_default()),
    }
}

/// The words of a name, without its folder or owner, its date and its quantisation.
fn stem(name: &str) -> Vec<String> {
    let name = name.rsplit(['/', '\\']).next().unwrap_or(name).to_lowercase();
    let words = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut words = Vec::from_iter(words.map(str::to_owned));
    // A word such as `m` is a mark only after a mark that cannot be mistaken.
    let opens = |word: &String| word.len() > 2 || is_a_number_format(word);
    let is_suffix =
        |start: &usize| opens(&words[*start]) && words[*start..].iter().all(|word| is_a_mark(word));
    let end = (1..words.len()).find(is_suffix).unwrap_or(words.len());
    words.truncate(end);
    words
}

fn is_a_mark(word: &str) -> bool {
    MARKS.contains(&word) || is_a_number(word) || is_a_number_format(word)
}

fn is_a_number_format(word: &str) -> bool {
    NUMBER_FORMATS.iter().any(|format| word.strip_prefix(format).is_some_and(is_a_number))
}

fn is_a_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_a_path_or_a_quantisation_makes_no_other_model_and_a_size_or_a_version_does() {
        for (asked, answered, is_same) in [
            ("next-2", "next-2-2026-04-23", true),
            ("next-2-latest", "next-2-20260423", true),
            ("mistral-large", "mistral-large-2411", true),
            ("qwen3:8b", "/models/Qwen3-8B-Q4_K_M.gguf", true),
            ("qwen3-8b", "Qwen/Qwen3-8B-FP8", true),
            ("qwen3-8b", "qwen3-32b", false),
            ("next-2", "next-2-1", false),
            ("next-2", "next-2-1-20260423", false),
            ("next-2", "next-2-mini", false),
            ("next-s", "next-xl", false),
        ] {
            assert_eq!(stem(asked) == stem(answered), is_same, "{asked} {answered}");
        }
    }
}
