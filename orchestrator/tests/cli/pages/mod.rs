//! The report and the viewer, in real browsers.

/// Makes two tests of each function that takes the make of a browser.
macro_rules! in_both_browsers {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test(Chromium)]
            fn in_chromium() {
                super::$name(crate::support::browser::Make::Chromium);
            }

            #[test(Release, Firefox)]
            fn in_firefox() {
                super::$name(crate::support::browser::Make::Firefox);
            }
        }
    )*};
}

mod comparing;
mod labelling;
mod reaching;
mod reading;
mod sharing;
mod staying_current;
mod truth;

use crate::support::Project;
use crate::support::viewer::Viewer;

fn file_url(project: &Project, name: &str) -> String {
    format!("file://{}", project.path(name).display())
}

/// The viewer's address of the latest job.
fn job_url(project: &Project, viewer: &Viewer) -> String {
    viewer.url(&format!("/jobs/{}", project.latest_job()["id"].as_str().unwrap()))
}
