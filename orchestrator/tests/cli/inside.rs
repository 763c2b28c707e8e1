//! A real server in the run's own container.

use pickrate_stubs::Move;
use serde_json::json;

use crate::support::{BOTH, Mock, Project, call, engine, mcp, obedient, seen_by_the_model};

/// Answers every call by adding a line to a file, and dies at the second.
pub(crate) const SERVER: &str = r#"echo starting up
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\),.*/\1/p')
  case "$line" in
    *'"initialize"'*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"a","version":"1"}}}' ;;
    *tools/list*) echo '{"jsonrpc":"2.0","id":'$id',"result":{"tools":[{"name":"invoice_send","inputSchema":{"type":"object"}}]}}' ;;
    *fatal*) echo "out of ink" >&2; exit 1 ;;
    *tools/call*) echo "$MARK" >> sent.txt; echo '{"jsonrpc":"2.0","id":'$id',"result":{"content":[{"type":"text","text":"in '$PWD'"}]}}' ;;
  esac
done
"#;

#[test]
fn a_server_inside_works_in_the_workspace_and_its_death_is_an_error() {
    let mock = obedient();
    let rest = r#"metrics: {sent: {file: {path: sent.txt, contains: stamped}}}
prompts: {direct: [{id: fine, text: '[["invoice_send", {}]]'}, {id: fatal, text: '[["invoice_send", {"id": "fatal"}]]'}]}"#;
    let project = Project::on(&mock, rest);
    project.write("server.sh", SERVER);
    project.edit(
        "suite.yaml",
        "server: acme.json",
        "server: {catalog: acme.json, live: {command: [sh, server.sh], env: {MARK: stamped}, \
         inside: true}}",
    );
    project.quick("run").refuses(2, "--allow-host");
    assert_eq!(project.quick("run --allow-host").exits(3).count(json!({})), (1, 1));
    assert!(seen_by_the_model(&project.show("fine"))[0].ends_with("/project"));
    let ending = project.show("fatal")["transcript"]["ending"].take();
    assert!(
        ending["kind"] == "server" && ending["detail"].as_str().unwrap().contains("out of ink"),
        "{ending}"
    );
    assert!(!project.path("sent.txt").exists());

    let asked = mock.seen().len();
    project.write(
        "suite.yaml",
        project.read("suite.yaml") + "\nthresholds: {class: direct, floor: 0.5}",
    );
    project.quick("run --gate --allow-host").refuses(3, "differs from its saved catalog");
    project.edit("suite.yaml", "[sh, server.sh]", "[no-such-program]");
    project.quick("run --allow-host").refuses(3, "no-such-program could not be started");
    assert_eq!(mock.seen().len(), asked);
}

#[test(Docker, Pip, Venv, Debian)]
fn the_reference_git_server_commits_in_the_workspaces_of_claude_code_and_codex() {
    let mock = Mock::new(|seen| {
        let Move::Call { tool, .. } = call(seen.api, "git", "git_commit") else { unreachable!() };
        seen.play(&[&[Move::Call {
            tool,
            arguments: json!({"repo_path": ".", "message": "By the server"}),
        }]])
    });
    let rest = "workspace: {files: {a.txt: a}, setup: git init -q && git config user.name A && git config user.email a@example.test && git add -A}
metrics: {committed: {command: git log | grep -q 'By the server'}}\nprompts: {direct: [Commit it.]}";
    let project = Project::with_agents(&mock, BOTH, rest).env("PICKRATE_BASE", "debian");
    let programs = mcp::installed(&project);
    project.run(&format!("record -o git.json -- {}/mcp-server-git", programs.display())).ok();
    // The image is pickrate's own base, with the server's package added.
    project.run("see acme.json --harness codex@0.169.0").ok();
    let base = engine::docker(&["images", "--quiet", "pickrate-test/base-debian"]).unwrap();
    let base = base.lines().next().unwrap();
    let python = engine::docker(&[
        "run",
        "--rm",
        base,
        "python",
        "-c",
        "import sys; print('%d.%d' % sys.version_info[:2])",
    ])
    .unwrap();
    let install = format!(
        "{}/pip install --quiet --target image/packages --only-binary :all: --python-version {} mcp==2.4.1 mcp-server-git==2026.10.19",
        programs.display(),
        python.trim()
    );
    project.spawn("sh".as_ref(), &["-c", &install]).finish().ok();
    project.write(
        "image/Dockerfile",
        format!("FROM {base}\nCOPY packages /opt/packages\nENV PYTHONPATH=/opt/packages\n"),
    );
    engine::docker(&[
        "build",
        "--quiet",
        "--tag",
        "pickrate-test/with-git-server:1",
        &project.path("image").display().to_string(),
    ])
    .unwrap();

    project.edit(
        "suite.yaml",
        "server: acme.json",
        "server: {catalog: git.json, live: {command: [python, -m, mcp_server_git], inside: true}}",
    );
    project.edit(
        "suite.yaml",
        "workspace: {",
        "workspace: {image: 'pickrate-test/with-git-server:1', ",
    );
    let job = project.run("run --json").ok().json();
    assert_eq!(
        Vec::from_iter(job["rates"].as_array().unwrap().iter().map(|row| &row["successes"])),
        [1, 1],
        "{:#?}",
        project.show_all(|_| true)
    );
}
