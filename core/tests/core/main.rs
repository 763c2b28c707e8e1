//! The core's rules, tested with data in and data out.
#![cfg(test)]

mod support;

mod adoption;
mod amounts;
mod bisect;
mod gate;
mod lint;
mod pages;
mod programs;
mod rankings;
mod scoring;
mod search;
mod simulation;
mod suites;
mod tuning;
mod twins;
mod vectors;
mod wire;
