//! The keys of an agent and of a variant.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{Cli, FromFile, List, Plugin, Replies, Server, SubjectKeys, TextOr};
use crate::harness::{Discovery, Transport};
use crate::wire::model::Api;

/// Declares a struct with the keys that agents and variants share, which `flatten` could not check.
macro_rules! with_setup {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub(in crate::suite) struct $name {
            $($fields)*
            discovery: Option<Discovery>,
            transport: Option<Transport>,
            #[serde(default)]
            #[schemars(with = "IndexMap<String, Value>")]
            env: IndexMap<String, String>,
            #[serde(default)]
            #[schemars(with = "Vec<Value>")]
            args: Vec<String>,
            #[serde(default)]
            settings: Map<String, Value>,
            #[serde(default)]
            files: IndexMap<String, TextOr<FromFile>>,
            #[serde(default)]
            skills: List<String>,
        }

        impl $name {
            pub(in crate::suite) fn setup(&self) -> Setup<'_> {
                let Self { discovery, transport, env, args, settings, files, skills, .. } = self;
                Setup { discovery: *discovery, transport: *transport, env, args, settings, files, skills: &skills.0 }
            }
        }
    };
}

pub(in crate::suite) struct Setup<'a> {
    pub discovery: Option<Discovery>,
    pub transport: Option<Transport>,
    pub env: &'a IndexMap<String, String>,
    pub args: &'a [String],
    pub settings: &'a Map<String, Value>,
    pub files: &'a IndexMap<String, TextOr<FromFile>>,
    pub skills: &'a [String],
}

with_setup! {
    #[serde(expecting = "an agent, such as {harness: builtin, model: sim}")]
    struct Agent {
        pub name: Option<String>,
        /// `builtin`, or a harness at an exact version, as in claude-code@2.1.358.
        pub harness: String,
        /// PROVIDER/MODEL, or `sim`, which needs no key.
        pub model: String,
        /// Which of the provider's APIs to use, where the harness speaks several.
        pub api: Option<Api>,
        #[serde(default)]
        pub shuffle: bool,
        pub stop: Option<crate::harness::Stop>,
        pub tier: Option<crate::harness::ServiceTier>,
    }
}

with_setup! {
    #[serde(expecting = "a variant's changes, or {} for none")]
    struct Variant {
        /// With `true`, the subject is not installed, nor is any copy of it in the workspace.
        #[serde(default)]
        pub without: bool,
        /// Its own rivals, in place of the suite's.
        pub decoys: Option<List<TextOr<Server>>>,
        /// These five put another subject in the suite's place.
        pub server: Option<TextOr<Server>>,
        pub skill: Option<String>,
        pub plugin: Option<TextOr<Plugin>>,
        pub cli: Option<Cli>,
        pub agents_md: Option<String>,
        /// A skill's description.
        pub description: Option<TextOr<FromFile>>,
        /// A command-line tool's help, and its note. `null` removes the note.
        pub help: Option<TextOr<FromFile>>,
        #[serde(default, deserialize_with = "present")]
        pub note: Option<Option<TextOr<FromFile>>>,
        /// `null` removes them.
        #[serde(default, deserialize_with = "present")]
        pub instructions: Option<Option<TextOr<FromFile>>>,
        #[serde(default)]
        pub tools: IndexMap<String, Option<Map<String, Value>>>,
        pub catalog: Option<String>,
        #[serde(default)]
        pub renamed: IndexMap<String, Option<String>>,
        pub server_name: Option<String>,
        pub order: Option<List<String>>,
        pub replies: Option<TextOr<Replies>>,
    }
}

impl Variant {
    pub(in crate::suite) fn subject_keys(&self) -> SubjectKeys<'_> {
        let Self { server, skill, plugin, cli, agents_md, .. } = self;
        SubjectKeys {
            server: server.as_ref(),
            skill: skill.as_ref(),
            plugin: plugin.as_ref(),
            cli: cli.as_ref(),
            agents_md: agents_md.as_ref(),
        }
    }

    /// Whether it brings tools of its own, in place of the subject's.
    pub(in crate::suite) fn replaces_the_tools(&self) -> bool {
        self.catalog.is_some()
            || self.server.is_some()
            || self.skill.is_some()
            || self.plugin.is_some()
            || self.cli.is_some()
            || self.agents_md.is_some()
    }
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
