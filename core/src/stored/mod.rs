//! The forms in which jobs, transcripts, scores and baselines are kept.
//!
//! Users' databases and baseline files hold these names, so none may change. Each form is declared
//! apart from its working type, and the compiler refuses a form that no longer fits. When you rename a
//! working field, write `stored_name = new_name: Type` here. A new field needs `#[serde(default)]`.

#[macro_use]
mod declare;

mod baseline;
mod folder;
mod job;
mod score;
mod suite;
mod transcript;

pub use baseline::{BASELINE_START, BaselineError};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A working type that can be stored.
pub trait Stored {
    type Form: Serialize + DeserializeOwned;

    fn to_form(&self) -> Self::Form;

    fn from_form(form: Self::Form) -> Self;
}
