//! Headless Chromium, driven through `chromedriver`.

use std::path::Path;

use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{Project, Running, wait_until};

pub(crate) struct Browser {
    client: Client,
    runtime: Runtime,
    driver: Running,
}

impl Browser {
    pub(crate) fn start(project: &Project) -> Self {
        let driver = project.spawn(Path::new("/bin/sh"), &["-c", "exec chromedriver --port=0 >&2"]);
        wait_until("chromedriver names its port", || {
            driver.wait_for("successfully on port ").contains('.')
        });
        let port = driver.wait_for("successfully on port ");
        let profile = format!("--user-data-dir={}", project.path("chromium").display());
        // Chromium's own sandbox cannot start as root, which CI is. No name resolves, so nothing leaves the machine.
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1280,900",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            &profile,
        ];
        let Value::Object(capabilities) = json!({
            "goog:chromeOptions": {"args": args},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        }) else {
            unreachable!()
        };
        let runtime = Runtime::new().unwrap();
        let url = format!("http://127.0.0.1:{}", port.split('.').next().unwrap());
        let client = runtime.block_on(
            ClientBuilder::new(HttpConnector::new()).capabilities(capabilities).connect(&url),
        );
        Self { client: client.unwrap(), runtime, driver }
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
        let started = std::time::Instant::now();
        wait_until(text, || {
            let shown = self.texts("main").concat();
            assert!(
                started.elapsed().as_secs() < 60,
                "`{text}` is not in:\n{shown}\n{:?}",
                self.log("browser")
            );
            shown.contains(text)
        });
        self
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

    /// A command of the DevTools protocol.
    pub(crate) fn devtools(&self, command: &str, parameters: Value) -> Value {
        let body = json!({"cmd": command, "params": parameters});
        self.runtime.block_on(self.client.issue_cmd(Extension("goog/cdp/execute", body))).unwrap()
    }

    /// Fails on any console message, and on any request for an address that does not start with `own`.
    #[track_caller]
    pub(crate) fn was_quiet(&self, own: &str) {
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
