//! The suite file as users write it. `docs/suites.md` describes each key.
//!
//! Values with two spellings have visitors of their own, since serde's `untagged` would replace
//! every mistake within them by one message that names nothing.

use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::check::Want;
use crate::harness::{Discovery, Transport};
use crate::model::{Api, Price};
use crate::prompt::Class;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a suite, with the keys `server`, `agents` and `prompts`")]
pub(super) struct Suite {
    pub name: Option<String>,
    pub server: TextOr<Server>,
    pub decoys: Option<List<TextOr<Server>>>,
    #[serde(default)]
    pub harnesses: List<String>,
    pub agents: List<Agent>,
    #[serde(default)]
    pub providers: IndexMap<String, Provider>,
    #[serde(default)]
    pub prices: IndexMap<String, Price>,
    pub repeats: Option<u32>,
    pub max_turns: Option<u32>,
    pub timeout: Option<String>,
    pub seed: Option<u64>,
    #[serde(default)]
    pub variants: IndexMap<String, Option<Variant>>,
    pub judge: Option<TextOr<Judge>>,
    #[serde(default)]
    pub metrics: IndexMap<String, Check>,
    #[serde(default)]
    pub thresholds: List<Threshold>,
    pub prompts: TextOr<Prompts>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a threshold, such as {class: direct, floor: 0.9}")]
pub(super) struct Threshold {
    pub class: Class,
    pub metric: Option<String>,
    pub variant: Option<String>,
    pub floor: Option<f64>,
    pub ceiling: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Server {
    pub name: Option<String>,
    pub catalog: String,
}

/// Declares a struct with the keys that agents and variants share, which `flatten` could not check.
macro_rules! with_setup {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(deny_unknown_fields)]
        $(#[$meta])*
        pub(super) struct $name {
            $($fields)*
            discovery: Option<Discovery>,
            transport: Option<Transport>,
            #[serde(default)]
            env: IndexMap<String, String>,
            #[serde(default)]
            args: Vec<String>,
            #[serde(default)]
            settings: Map<String, Value>,
            #[serde(default)]
            files: IndexMap<String, TextOr<FromFile>>,
            #[serde(default)]
            skills: List<String>,
        }

        impl $name {
            pub(super) fn setup(&self) -> Setup<'_> {
                let Self { discovery, transport, env, args, settings, files, skills, .. } = self;
                Setup { discovery: *discovery, transport: *transport, env, args, settings, files, skills: &skills.0 }
            }
        }
    };
}

pub(super) struct Setup<'a> {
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
        pub harness: String,
        pub model: String,
#[serde(default)]
pub shuffle: bool,
pub stop: Option<super::Stop>,
    }
}

with_setup! {
    #[serde(expecting = "a variant's changes, or {} for none")]
    struct Variant {
        /// `Some(None)` is `null`, which removes them.
        #[serde(default, deserialize_with = "present")]
        pub instructions: Option<Option<TextOr<FromFile>>>,
        #[serde(default)]
        pub tools: IndexMap<String, Option<Map<String, Value>>>,
        pub catalog: Option<String>,
        #[serde(default)]
        pub renamed: IndexMap<String, Option<String>>,
        pub server_name: Option<String>,
        pub order: Option<List<String>>,
    }
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FromFile {
    pub file: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a provider, with the keys `api` and `base_url`")]
pub(super) struct Provider {
    pub api: List<Api>,
    pub base_url: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Judge {
    pub model: Option<String>,
    pub command: Option<Command>,
    pub threshold: Option<f64>,
}

/// A line for the shell, or a program and its arguments.
pub(super) type Command = TextOr<Vec<String>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a check, such as {called: [a_tool]}")]
pub(super) struct Check {
    pub called: Option<List<String>>,
    pub reply: Option<Reply>,
    pub judge: Option<String>,
    pub not: Option<Box<Check>>,
    pub all: Option<Vec<Check>>,
    pub any: Option<Vec<Check>>,
    pub metric: Option<String>,
    pub want: Option<Want>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{contains: TEXT} or {regex: PATTERN}")]
pub(super) struct Reply {
    pub contains: Option<String>,
    pub regex: Option<String>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "the keys `direct`, `indirect` and `negative`, or the name of a file"
)]
pub(super) struct Prompts {
    pub direct: Option<Vec<PromptEntry>>,
    pub indirect: Option<Vec<PromptEntry>>,
    pub negative: Option<Vec<PromptEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Prompt {
    pub id: Option<String>,
    pub text: String,
    #[serde(default)]
    pub tags: List<String>,
    #[serde(default)]
    pub tool: List<String>,
    #[serde(default)]
    pub expect: List<Check>,
    #[serde(default)]
    pub holdout: bool,
}

/// A prompt's text alone, or with its other keys.
pub(super) struct PromptEntry(pub Prompt);

impl<'de> Deserialize<'de> for PromptEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry;

        impl<'de> Visitor<'de> for Entry {
            type Value = Prompt;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a prompt; one that YAML would read as something else needs quotes")
            }

            fn visit_str<E>(self, text: &str) -> Result<Prompt, E> {
                Ok(Prompt { text: text.to_owned(), ..Prompt::default() })
            }

            /// `Reminder: pay` is a map to YAML, and its first words an unknown key.
            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Prompt, A::Error> {
                Prompt::deserialize(MapAccessDeserializer::new(entries)).map_err(|error| {
                    let message = super::yaml::explain(&error.to_string());
                    match message.split_once("; expected one of").filter(|_| message.starts_with("unknown key")) {
                        Some((unknown, choices)) if choices.contains("holdout") => de::Error::custom(format!(
                            "a prompt with `: ` in it needs quotes; without them this is a map with the {unknown}"
                        )),
                        _ => error,
                    }
                })
            }
        }

        deserializer.deserialize_any(Entry).map(Self)
    }
}

/// Text, which is usually the short way to say `T`.
pub(super) enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text, or keys and values")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(entries)).map(TextOr::Other)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                T::deserialize(ListOnly(items)).map(TextOr::Other)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A list that will not pass for a struct, which serde would otherwise fill by position.
struct ListOnly<A>(A);

impl<'de, A: SeqAccess<'de>> Deserializer<'de> for ListOnly<A> {
    type Error = A::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, A::Error> {
        visitor.visit_seq(self.0)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, A::Error> {
        Err(de::Error::custom(format!(
            "this is a list; expected text, or the keys {}",
            keys.join(", ")
        )))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A list, or its only item.
pub(super) struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Items<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
            type Value = Vec<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list")
            }

            fn visit_unit<E>(self) -> Result<Vec<T>, E> {
                Ok(Vec::new())
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
                T::deserialize(text.into_deserializer()).map(|item| vec![item])
            }

            fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Vec<T>, A::Error> {
                T::deserialize(MapAccessDeserializer::new(entries)).map(|item| vec![item])
            }

            fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items))
            }
        }

        deserializer.deserialize_any(Items(PhantomData)).map(Self)
    }
}
