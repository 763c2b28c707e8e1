//! Headless Chromium and Firefox, driven through WebDriver.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::{Project, Running, wait_until};

const PATIENCE: Duration = Duration::from_secs(90);
pub(crate) const ESCAPE: &str = "\u{e00c}";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Make {
    Chromium,
    Firefox,
}

pub(crate) fn firefox() -> Option<PathBuf> {
    which::which("firefox-esr").or_else(|_| which::which("firefox")).ok()
}

pub(crate) struct Browser {
    make: Make,
    _home: TempDir,
    client: Client,
    runtime: Runtime,
    driver: Running,
}

impl Browser {
    pub(crate) fn start(project: &Project, make: Make) -> Self {
        let home = TempDir::new().unwrap();
        let (command, before_the_port) = match make {
            Make::Chromium => ("chromedriver --port=0", "successfully on port "),
            Make::Firefox => ("geckodriver --port 0 --websocket-port 0", "Listening on 127.0.0.1:"),
        };
        let line = format!("HOME={0} TMPDIR={0} exec {command} >&2", home.path().display());
        let driver = project.spawn(Path::new("/bin/sh"), &["-c", &line]);
        wait_until("the driver names its port", || driver.wait_for(before_the_port).contains('\n'));
        let port = String::from_iter(
            driver.wait_for(before_the_port).chars().take_while(char::is_ascii_digit),
        );
        // Chromium's own sandbox cannot start as root, which CI is. No name resolves, so nothing leaves the machine.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let preferences = json!({"network.dns.disabled": true, "network.proxy.type": 0, "fission.autostart": false, "dom.ipc.processPrelaunch.enabled": false});
        let mut capabilities = match make {
            Make::Chromium => {
                json!({"goog:chromeOptions": {"args": args}, "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"}})
            }
            Make::Firefox => {
                json!({"moz:firefoxOptions": {"binary": firefox(), "args": ["-headless"], "prefs": preferences}})
            }
        };
        capabilities["acceptInsecureCerts"] = true.into();
        let runtime = Runtime::new().unwrap();
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(capabilities.as_object().unwrap().clone());
        let client =
            runtime.block_on(builder.connect(&format!("http://127.0.0.1:{port}"))).unwrap();
        runtime.block_on(client.set_window_size(1280, 900)).unwrap();
        Self { make, _home: home, client, runtime, driver }
    }

    /// 360 pixels wide, or in Firefox the narrowest that its window can be.
    pub(crate) fn as_a_phone(&self) {
        let size = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        let body = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        match self.make {
            Make::Chromium => drop(
                self.runtime
                    .block_on(self.client.issue_cmd(Extension("goog/cdp/execute", body)))
                    .unwrap(),
            ),
            Make::Firefox => self.runtime.block_on(self.client.set_window_size(360, 740)).unwrap(),
        }
        self.until("innerWidth < 640");
    }

    pub(crate) fn back(&self) -> &Self {
        self.runtime.block_on(self.client.back()).unwrap();
        self
    }

    /// Presses a key, wherever the focus is.
    pub(crate) fn press(&self, key: &str) -> &Self {
        let value = key.chars().next().unwrap();
        let keys = KeyActions::new("keys".into())
            .then(KeyAction::Down { value })
            .then(KeyAction::Up { value });
        self.runtime.block_on(self.client.perform_actions(keys)).unwrap();
        self
    }

    /// Waits until a JavaScript expression is true, in whichever page is open by then.
    #[track_caller]
    pub(crate) fn until(&self, expression: &str) -> &Self {
        let started = Instant::now();
        let script = format!("return Boolean({expression})");
        while self.runtime.block_on(self.client.execute(&script, Vec::new())).ok()
            != Some(json!(true))
        {
            assert!(
                started.elapsed() < PATIENCE,
                "{expression} is false at {} in:\n{}",
                self.value("location.href"),
                self.texts("body").concat()
            );
            std::thread::sleep(Duration::from_millis(20));
        }
        self
    }

    pub(crate) fn open(&self, url: &str) {
        self.runtime.block_on(self.client.goto(url)).unwrap();
    }

    /// The value of a JavaScript expression, or of its promise.
    #[track_caller]
    pub(crate) fn value(&self, expression: &str) -> Value {
        self.runtime
            .block_on(self.client.execute(&format!("return {expression}"), Vec::new()))
            .unwrap()
    }

    /// The text of each visible element that `selector` finds.
    pub(crate) fn texts(&self, selector: &str) -> Vec<String> {
        let found = format!("[...document.querySelectorAll({})]", json!(selector));
        serde_json::from_value(
            self.value(&format!("{found}.filter(e => e.checkVisibility()).map(e => e.innerText)")),
        )
        .unwrap()
    }

    /// Waits until `text` can be seen on the page.
    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> &Self {
        self.until(&format!("document.body.innerText.includes({})", json!(text)))
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) -> &Self {
        self.runtime
            .block_on(async { self.client.find(Locator::Css(selector)).await?.click().await })
            .unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn type_in(&self, selector: &str, keys: &str) -> &Self {
        self.runtime
            .block_on(async {
                self.client.find(Locator::Css(selector)).await?.send_keys(keys).await
            })
            .unwrap();
        self
    }

    /// Fails on any console message, and on any request for an address that does not start with `own`. Firefox's
    /// driver keeps no logs, so there it checks only what the open page has fetched.
    #[track_caller]
    pub(crate) fn was_quiet(&self, own: &str) {
        if self.make == Make::Firefox {
            let fetched = self.value(
                "[location.href, ...performance.getEntriesByType('resource').map(entry => \
                 entry.name)]",
            );
            return assert!(
                fetched
                    .as_array()
                    .unwrap()
                    .iter()
                    .all(|url| url.as_str().unwrap().starts_with(own)),
                "{fetched}"
            );
        }
        assert_eq!(self.log("browser"), Vec::<String>::new());
        let events = self
            .log("performance")
            .into_iter()
            .map(|event| serde_json::from_str::<Value>(&event).unwrap());
        let requests = events.map(|mut event| event["message"]["params"].take());
        let ours = requests.filter(|request| {
            request["documentURL"].as_str().is_some_and(|page| page.starts_with(own))
        });
        let urls: Vec<String> = ours
            .filter_map(|request| Some(request["request"]["url"].as_str()?.to_owned()))
            .collect();
        assert!(
            !urls.is_empty()
                && urls.iter().all(|url| url.starts_with(own) || url.starts_with("data:")),
            "{urls:?}"
        );
    }

    fn log(&self, kind: &str) -> Vec<String> {
        let entries = self
            .runtime
            .block_on(self.client.issue_cmd(Extension("se/log", json!({"type": kind}))))
            .unwrap();
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["message"].as_str().unwrap().to_owned())
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.runtime.block_on(self.client.clone().close()));
        self.driver.signal(Signal::KILL);
    }
}

/// One of `chromedriver`'s own commands: its path within the session, and its body.
#[derive(Debug)]
struct Extension(&'static str, Value);

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(
        &self,
        base: &url::Url,
        session: Option<&str>,
    ) -> Result<url::Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.0))
    }

    fn method_and_body(&self, _: &url::Url) -> (hyper::Method, Option<String>) {
        (hyper::Method::POST, Some(self.1.to_string()))
    }
}
