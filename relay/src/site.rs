//! Where the agent works, and as whom: pickrate's own user and folder, or for a Harbor task those of its image.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use pickrate_core::task::harbor::{self, Environment, Variables};

use crate::platform;
use crate::tunnel::{ORIGIN_FILE, Origin};

#[derive(Clone)]
pub(crate) struct Site {
    pub home: PathBuf,
    pub folder: PathBuf,
    variables: Variables,
    /// Present for a Harbor task, whose relay starts as root.
    image: Option<Origin>,
    user: User,
}

#[derive(Clone, Default)]
struct User {
    id: u32,
    group: u32,
    other_groups: Vec<u32>,
    home: Option<PathBuf>,
}

impl Site {
    pub(crate) fn new(environment: Option<Environment>) -> io::Result<Self> {
        let home = PathBuf::from(
            std::env::var_os("HOME").ok_or_else(|| io::Error::other("HOME is not set"))?,
        );
        let usual = Self {
            folder: home.join("project"),
            home,
            variables: Variables::new(),
            image: None,
            user: User::default(),
        };
        let Some(Environment { user, folder, variables, .. }) = environment else {
            return Ok(usual);
        };
        let image: Origin = serde_json::from_slice(&fs::read(ORIGIN_FILE)?)?;
        let folder = Path::new("/").join(folder.as_ref().unwrap_or(&image.folder));
        Self { folder, variables: image.variables.clone(), image: Some(image), ..usual }
            .with(user.as_deref(), &variables)
    }

    pub(crate) fn is_of_a_harbor_task(&self) -> bool {
        self.image.is_some()
    }

    /// The same place for `user`, or with none for the image's, and with more `variables`.
    pub(crate) fn with(&self, user: Option<&str>, variables: &Variables) -> io::Result<Self> {
        let user = User::named(
            user.or(self.image.as_ref().map(|image| &*image.user)).unwrap_or_default(),
        )?;
        let variables =
            Variables::from_iter(self.variables.clone().into_iter().chain(variables.clone()));
        let named = variables.get("HOME").map(PathBuf::from).filter(|home| home.parent().is_some());
        Ok(Self {
            home: named.or(user.home.clone()).unwrap_or(self.home.clone()),
            user,
            variables,
            ..self.clone()
        })
    }

    /// Makes the folders, and starts the image's entry point as Harbor would.
    pub(crate) fn open(&self) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let Some(image) = &self.image else { return Ok(()) };
        for folder in [harbor::AGENT_LOGS, harbor::VERIFIER_LOGS, harbor::ARTIFACTS] {
            fs::create_dir_all(folder)?;
            fs::set_permissions(folder, fs::Permissions::from_mode(0o777))?;
        }
        let Some((program, words)) = image.entry_point.split_first() else { return Ok(()) };
        let mut command = self.command(program);
        command
            .args(words)
            .args(["sh", "-c", "sleep infinity"])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        self.with(None, &Variables::new())?.act_as_its_user()?;
        command.spawn().and_then(|_| self.act_as_root())
    }

    /// Gives the user these `paths`, which root wrote, with the folders that lead to them from its home or its folder.
    pub(crate) fn hand_over(&self, paths: impl Iterator<Item = PathBuf>) {
        for path in paths.filter(|_| self.user.id != 0) {
            let own = path.ancestors().take_while(|part| {
                ![&*self.home, &self.folder].iter().any(|top| top.starts_with(part))
            });
            own.for_each(|part| {
                drop(std::os::unix::fs::lchown(part, Some(self.user.id), Some(self.user.group)))
            });
        }
    }

    pub(crate) fn act_as_its_user(&self) -> io::Result<()> {
        self.image.iter().try_for_each(|_| {
            platform::act_as(self.user.id, self.user.group, &self.user.other_groups)
        })
    }

    pub(crate) fn act_as_root(&self) -> io::Result<()> {
        self.image.iter().try_for_each(|_| platform::act_as(0, 0, &[]))
    }

    /// A path of a launch: below the home folder if it starts with `~/`, and else from the working folder.
    pub(crate) fn place(&self, path: &str) -> PathBuf {
        path.strip_prefix("~/").map_or_else(|| self.folder.join(path), |path| self.home.join(path))
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .envs(&self.variables)
            .env("HOME", &self.home)
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn shell(&self, line: &str) -> tokio::process::Command {
        let mut command = self.command("sh");
        command.args(["-c", line]);
        command.into()
    }
}

impl User {
    /// `written` is as after `USER` in a Dockerfile: a name or a number, perhaps with a group. Empty is root.
    fn named(written: &str) -> io::Result<Self> {
        let (name, group) =
            written.split_once(':').map_or((written, None), |(name, group)| (name, Some(group)));
        let name = if name.is_empty() { "0" } else { name };
        let rows = |file| {
            let table = fs::read_to_string(file).unwrap_or_default();
            Vec::from_iter(
                table.lines().map(|line| Vec::from_iter(line.split(':').map(str::to_owned))),
            )
        };
        let row = |file, name: &str| {
            let is_it =
                |row: &Vec<String>| row[0] == name || row.get(2).is_some_and(|id| id == name);
            rows(file).into_iter().find(is_it).unwrap_or_default()
        };
        let id = |row: &[String], name: &str| {
            let id = row.get(2).map_or(name, String::as_str).parse();
            id.map_err(|_| io::Error::other(format!("the image has no user or group `{name}`")))
        };
        let own = row("/etc/passwd", name);
        let group = group.or(own.get(3).map(String::as_str)).unwrap_or("0");
        let home =
            own.get(5).map(PathBuf::from).filter(|home| home.is_dir() && home.parent().is_some());
        let has_it = |row: &Vec<String>| {
            let mut members = row.get(3).into_iter().flat_map(|members| members.split(','));
            members.any(|member| own.first().is_some_and(|name| name == member))
        };
        let other_groups = rows("/etc/group").into_iter().filter(has_it);
        Ok(Self {
            id: id(&own, name)?,
            group: id(&row("/etc/group", group), group)?,
            other_groups: other_groups.filter_map(|row| row[2].parse().ok()).collect(),
            home,
        })
    }
}
