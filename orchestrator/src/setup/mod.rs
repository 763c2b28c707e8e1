//! What a process needs before it can make a job's runs: checks, keys and images. Coordinators and workers both use it.

mod drift;
mod guards;
mod images;
mod models;
mod sweep;

pub(crate) use drift::{check_drift, check_live};
pub(crate) use guards::{
    check_budget, check_host, check_price, check_results, check_secrets, special_prompts,
};
pub(crate) use images::{AgentImages, images, is_of_harbor_tasks, own_executable};
pub(crate) use models::Models;
pub(crate) use sweep::sweep;
