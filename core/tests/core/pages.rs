//! A skill's page, read and reworded.

use pickrate_core::input::File;
use pickrate_core::subject::Page;

#[test]
fn a_rewording_changes_the_description_and_no_other_line() {
    let rest = "# Why.\nallowed-tools:\n  - Bash\nuser-invocable: false\nhint: [a] [b]\n";
    for old in [
        "description: Acme: hands jobs on.\n",
        "description: >\n  Hands jobs\n\n  on.\n",
        "'description': Old.\n",
        "description: Use it. Examples: <example>\nContext: a job\nuser: go\n</example>\n",
    ] {
        let page =
            Page::read(&File::new("SKILL.md", format!("---\nname: a\n{old}{rest}---\nBody.\n")));
        assert_eq!(page.fields["allowed-tools"], serde_json::json!(["Bash"]));
        let expected = format!("---\nname: a\ndescription: 'New: better.'\n{rest}---\nBody.\n");
        assert_eq!(page.reworded("a", "New: better."), Some(expected));
        assert_eq!(page.reworded("a", &page.description()), None);
    }
}
