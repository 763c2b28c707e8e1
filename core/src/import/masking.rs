//! Hides what looks like a secret in a prompt. It goes by form, so a person must still read the result.

use std::sync::LazyLock;

use regex::{Captures, Regex};

const MASK: &str = "[masked]";

/// In each, the group `keep` is the text before the secret.
static FORMS: LazyLock<[Regex; 9]> = LazyLock::new(|| {
    [
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\z)",
        r"(?<keep>://[^/\s:@]*:)[^/\s]+(?<after>@)",
        r"(?<keep>(?i:\b(?:bearer|basic)) )[\w.~+/=-]{16,}",
        r#"(?<keep>(?i:(?:key|token|secret|passw(?:or)?d|_pass|pwd|credentials?)(?:_\w+)?["']?\s*[=:]\s*|(?:password|api key|secret key|access token) is |--(?:password|token|api-key) ))(?:"[^"\n]{4,}"|'[^'\n]{4,}'|[^\s"',;&]{6,})"#,
        r"\b(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|ASIA|AIza|hf_|npm_)[\w-]{12,}",
        r"(?<keep>\s(?:-u|--user) [^\s:]+:)\S+",
        r"(?<keep>\b(?:mysql|mariadb)\w* (?:[^\n]* )?-p)\S+",
        r"(?<keep>(?:hooks\.slack\.com/services|/api/webhooks)/)\S+",
        r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    ]
    .map(|form| Regex::new(form).expect("a valid pattern"))
});

pub(super) fn masked(text: &str) -> String {
    static RUN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[A-Za-z0-9+/]{32,}={0,2}").expect("a valid pattern"));
    let text = FORMS.iter().fold(text.to_owned(), |text, form| {
        form.replace_all(&text, format!("${{keep}}{MASK}${{after}}")).into_owned()
    });
    let is_random = |run: &str| {
        let capitals = run.matches(char::is_uppercase).count();
        (run.matches(char::is_numeric).count() >= 3
            || (run.len() / 3..run.len()).contains(&capitals))
            && run.matches('/').count() < 3
            && run.contains(char::is_alphabetic)
    };
    RUN.replace_all(&text, |run: &Captures<'_>| {
        if is_random(&run[0]) { MASK } else { &run[0] }.to_owned()
    })
    .into_owned()
}

#[cfg(test)]
mod tests {
    use super::masked;

    #[test]
    fn each_form_of_secret_is_masked_and_plain_text_is_kept() {
        let long = "a1b2c3d4".repeat(5);
        for (text, wanted) in [
            ("use sk-dummy-0000000000000000 now".to_owned(), "use [masked] now"),
            ("postgres://me:p@ss@db/x".to_owned(), "postgres://me:[masked]@db/x"),
            (
                "API_KEY=hunter22 and password: 'a b c d'".to_owned(),
                "API_KEY=[masked] and password: [masked]",
            ),
            (
                "Authorization: Bearer abcdefghijklmnopq".to_owned(),
                "Authorization: Bearer [masked]",
            ),
            ("-----BEGIN RSA PRIVATE KEY-----\nabc".to_owned(), "[masked]"),
            (
                "DB_PASS=hunter22 SECRET_KEY_BASE=hunter22".to_owned(),
                "DB_PASS=[masked] SECRET_KEY_BASE=[masked]",
            ),
            (
                "curl -u me:hunter22; mysql -h db -phunter22".to_owned(),
                "curl -u me:[masked] mysql -h db -p[masked]",
            ),
            ("my API key is 0000-0000-0000".to_owned(), "my API key is [masked]"),
            (
                "hooks.slack.com/services/T0/B0/dummy".to_owned(),
                "hooks.slack.com/services/[masked]",
            ),
            (format!("{0}/{0}", "aBcDeFGhIj".repeat(2)), "[masked]"),
            (format!("it is {long}."), "it is [masked]."),
        ] {
            assert_eq!(masked(&text), wanted);
        }
        let plain = "Fix the token parser in /home/me/projects/billing2/src/version12/parser.rs, a basic task.";
        assert_eq!(masked(plain), plain);
    }
}
