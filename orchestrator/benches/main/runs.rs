//! What pickrate adds to a container, and to a harness.

use std::time::{Duration, UNIX_EPOCH};

use bollard::Docker;
use bollard::models::{ContainerCreateBody, HostConfig};
use bollard::query_parameters::CreateContainerOptions;
use futures_util::{FutureExt, StreamExt, stream};
use pickrate_core::harness::{Launch, Message, Places};
use pickrate_core::input::{File, Problem};
use pickrate_core::suite::{self, Bundle, Files, Suite};
use pickrate_stubs::Move;
use pickrate_stubs::mcp::Stub;
use serde_json::json;

use crate::support::{Answer, Latch, Mock, Project, Seen, call, engine, prompts, say};
use crate::{compare, median, show, timed};

/// Create, start, wait and remove, `at_once` at a time.
fn bare(config: &ContainerCreateBody, runs: usize, at_once: usize) -> Duration {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let docker = runtime
        .block_on(async { Docker::connect_with_defaults().unwrap().negotiate_version().await })
        .unwrap();
    let one = async |_| {
        let id = docker
            .create_container(None::<CreateContainerOptions>, config.clone())
            .await
            .unwrap()
            .id;
        docker.start_container(&id, None).await.unwrap();
        let exit = docker.wait_container(&id, None).next().await;
        docker.remove_container(&id, None).await.unwrap();
        exit.unwrap().unwrap();
    };
    timed(|| runtime.block_on(stream::iter(0..runs).for_each_concurrent(at_once, one))).0
}

fn image_of(project: &Project) -> Option<String> {
    project.run("show 1 --json").ok().json()["image"].as_str().map(str::to_owned)
}

pub(crate) fn against_the_floor() {
    const RUNS: usize = 200;
    let project = Project::new();
    let mock = Mock::new(|_| say("Done."));
    let with_shell =
        Project::on(&mock, &format!("workspace: {{setup: 'true'}}\n{}", prompts([1, 0, 0])));
    with_shell.run("run").ok();
    let config = ContainerCreateBody {
        image: image_of(&with_shell),
        cmd: Some(vec!["true".into()]),
        network_disabled: Some(true),
        ..Default::default()
    };
    project.write(
        "suite.yaml",
        format!(
            "server: acme.json\nagents: [{{harness: builtin, model: sim}}]\nrepeats: 1\n{}",
            prompts([0, 0, RUNS])
        ),
    );
    project.run("run --filter id:n0").ok();
    show(
        "200 one-turn builtin runs at -j 8, against bare containers",
        compare(|| timed(|| project.run("run -j 8").ok()).0, || bare(&config, RUNS, 8)),
    );

    let relay = std::fs::metadata(env!("CARGO_BIN_EXE_pickrate-relay")).unwrap().len();
    show("the relay", format!("{:.2} MB", relay as f64 / 1e6));

    let first_start = |_| {
        let began = UNIX_EPOCH.elapsed().unwrap();
        let job = project.run("run --filter id:n0 --json").ok().json()["job"]["id"].take();
        let [since, until] =
            [began, UNIX_EPOCH.elapsed().unwrap()].map(|time| format!("{:.6}", time.as_secs_f64()));
        let label = format!("label=pickrate.job={}", job.as_str().unwrap());
        let events = engine::docker(&[
            "events",
            "--since",
            &since,
            "--until",
            &until,
            "--filter",
            &label,
            "--filter",
            "event=start",
            "--format",
            "{{.TimeNano}}",
        ]);
        Duration::from_nanos(events.unwrap().lines().next().unwrap().parse().unwrap()) - began
    };
    show(
        "a warm run, until its first container has started",
        format!("{:.0?}", median((0..5).map(first_start))),
    );
}

struct InProject<'a>(&'a Project);

impl Files for InProject<'_> {
    fn read(&self, path: &str) -> Result<File, Problem> {
        File::decode(path, self.0.read(path).as_bytes())
    }
}

fn load(project: &Project) -> Suite {
    let files = InProject(project);
    let bundle = Bundle { manifests: pickrate_worker::harnesses::bundled(), ..Bundle::default() };
    suite::load(&files.read("suite.yaml").unwrap(), &files, &bundle, &Default::default()).unwrap()
}

/// The same image, files and command, on the host's network, straight to the mock.
pub(crate) fn against_a_bare_harness() {
    const RUNS: u32 = 15;
    let three_turns = |seen: &Seen| {
        seen.play(&[&[Move::Search("invoice".into())], &[call(seen.api, "acme", "invoice_send")]])
    };
    let server =
        load(&Project::on(&Mock::new(three_turns), &prompts([1, 0, 0]))).variants.remove(0).server;
    let mock = Mock::new(move |seen| match seen.uri.starts_with("/mcp") {
        false => three_turns(seen),
        true if seen.body.is_empty() => Answer::Status(405, Vec::new(), String::new()),
        true => match (Stub { server: &server, seed: 1, responder: None })
            .answer(&seen.body)
            .now_or_never()
            .unwrap()
            .body
        {
            Some(body) => Answer::Status(
                200,
                vec![("content-type", "application/json".into())],
                body.to_string(),
            ),
            None => Answer::Status(202, Vec::new(), String::new()),
        },
    });
    for agent in [
        "{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}",
        "{harness: codex@0.169.0, model: local/gpt-5.5}",
    ] {
        let project = Project::with_agents(&mock, &format!("[{agent}]"), &prompts([1, 0, 0]));
        project.run("run").ok();
        let suite = load(&project);
        let places = Places {
            gateway: mock.url.clone(),
            home: "/home/agent".into(),
            harness: "/opt/harness".into(),
            pickrate: Vec::new(),
        };
        let launch = Launch::new(
            &suite.agents[0],
            &suite.variants[0].setup,
            &["acme"],
            &places,
            Message::only("d0", 1),
        )
        .unwrap();
        let mut env = Vec::from_iter(
            launch
                .env
                .iter()
                .map(|(name, value)| format!("{name}={value}"))
                .chain(["HOME=/home/agent".into()]),
        );
        let mut script = "mkdir ~/project; cd ~/project; ".to_owned();
        for (number, (path, text)) in launch.files.iter().enumerate() {
            env.push(format!("FILE{number}={text}"));
            script +=
                &format!("mkdir -p $(dirname {path}); printf %s \"$FILE{number}\" > {path}; ");
        }
        let config = ContainerCreateBody {
            image: image_of(&project),
            user: Some("1000:1000".into()),
            env: Some(env),
            cmd: Some(
                [
                    vec!["sh".into(), "-c".into(), script + "printf d0 | \"$@\"", "sh".into()],
                    launch.command,
                ]
                .concat(),
            ),
            host_config: Some(HostConfig {
                network_mode: Some("host".into()),
                ..Default::default()
            }),
            ..Default::default()
        };
        let turns = || mock.seen().iter().filter(|seen| seen.turn() == 2).count();
        let before = turns();
        let alone = bare(&config, RUNS as usize, 1) / RUNS;
        assert_eq!(turns() - before, RUNS as usize, "each bare run takes the same three turns");
        // The difference leaves out what a command does once.
        let [one, more] = [1, RUNS + 1]
            .map(|repeats| timed(|| project.run(&format!("run -j 1 --repeats {repeats}")).ok()).0);
        let ours = (more - one) / RUNS;
        let harness = &suite.agents[0].harness;
        show(
            format!("a three-turn run of {harness}"),
            format!("{ours:.0?}, bare {alone:.0?}: {:.2} times", ours.div_duration_f64(alone)),
        );
    }
}

pub(crate) fn footprint() {
    let latch = Latch::default();
    let held = latch.clone();
    let slow = Mock::new(move |_| {
        held.pass();
        say("Done.")
    });
    let project = Project::on(
        &slow,
        &format!("decoys: [code-host, chat, calendar]\n{}", prompts([64, 0, 0])),
    );
    let running = project.start("run -j 64");
    latch.wait_until_holding(64);
    latch.open();
    show(
        "peak memory with 64 runs waiting on the model",
        format!("{} MB", running.finish().ok().peak_megabytes()),
    );

    let busy = Mock::new(|seen| {
        let turns =
            Vec::from_iter((0..9).map(|turn| {
                [Move::Shell(format!("head -c 1500 /dev/urandom | base64; echo {turn}"))]
            }));
        seen.play(&Vec::from_iter(turns.iter().map(|turn| &turn[..])))
    });
    let project = Project::with_agents(
        &busy,
        "[{harness: claude-code@2.1.358, model: local/claude-haiku-5-5}]",
        &prompts([1, 0, 0]),
    );
    let size = |repeats: u64| {
        let job = project.run(&format!("run --repeats {repeats} --db {repeats}.db --json")).ok();
        assert_eq!(job.json()["effort"][0]["turns"], json!(10 * repeats));
        project.path(&format!("{repeats}.db")).metadata().unwrap().len()
    };
    show(
        "a stored ten-turn Claude Code run, with 2 KB of noise a turn",
        format!("{} KB", (size(11) - size(1)) / 10_000),
    );
}
