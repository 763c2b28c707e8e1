//! Which executable goes into an image as its relay.

use std::fs;

use pickrate::{Server, Study, Visible};

use crate::support::project::EXECUTABLE;
use crate::support::{Mock, Project, engine, is_a_copy, prompts};

const RELAY: &str = env!("CARGO_BIN_EXE_pickrate-relay");
/// How a Mac's executables start.
const MACH_O: &[u8] = b"\xcf\xfa\xed\xfe";

#[test(Docker)]
fn the_small_relay_serves_where_it_is_installed_and_pickrate_itself_where_it_is_not() {
    let mock = Mock::new(|seen| seen.uses_acme_if(true));
    let project = Project::on(&mock, &prompts([1, 0, 0]));
    let relay_of_a_run = |executable: &std::path::Path| {
        let job = project.spawn(executable, &["run", "--json"]).finish().ok();
        assert_eq!(job.json()["rates"][0]["successes"], 1);
        let image = project.show("d0")["image"].take();
        let container = engine::docker(&["create", image.as_str().unwrap(), "none"]).unwrap();
        let container = container.trim();
        let copy = project.path("in-the-image");
        engine::docker(&[
            "cp",
            &format!("{container}:/opt/pickrate/pickrate"),
            copy.to_str().unwrap(),
        ])
        .unwrap();
        engine::docker(&["rm", container]).unwrap();
        fs::read(copy).unwrap()
    };
    assert!(relay_of_a_run(EXECUTABLE.as_ref()) == fs::read(RELAY).unwrap());
    let alone = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    fs::hard_link(EXECUTABLE, alone.path().join("pickrate")).unwrap();
    assert!(relay_of_a_run(&alone.path().join("pickrate")) == fs::read(EXECUTABLE).unwrap());
}

/// Starts `builtin` in a container, for a `pickrate` that is no Linux program and has `relay` beside it.
fn see_from_a_mac(relay: &[u8]) {
    if !is_a_copy() {
        return Project::new().run_this_test();
    }
    fs::write("pickrate", MACH_O).unwrap();
    fs::write("pickrate-relay", relay).unwrap();
    fs::set_permissions("pickrate-relay", fs::metadata(RELAY).unwrap().permissions()).unwrap();
    let server = Server::from_json("acme", &fs::read_to_string("acme.json").unwrap()).unwrap();
    let seen = Study::new(server).harness("builtin").executable("pickrate").see().unwrap();
    assert_eq!(seen.sights[0].tools[0].visible, Visible::Whole);
}

#[test(Docker)]
fn a_host_that_is_not_linux_uses_the_linux_relay_beside_it() {
    see_from_a_mac(&fs::read(RELAY).unwrap());
}

#[test(Release, Docker, RustImage)]
fn a_host_with_no_linux_relay_builds_one_in_the_engine() {
    see_from_a_mac(MACH_O);
}
