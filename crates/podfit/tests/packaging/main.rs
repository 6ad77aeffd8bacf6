//! podfit inside other tools: shells, man, pre-commit, GitHub Actions and JSON Schema validators.
//!
//!     cargo test --workspace --test packaging -- --ignored
#![cfg(unix)]

mod action;
mod hook;
#[allow(dead_code, reason = "the command-line tests use the rest")]
#[path = "../cli/project.rs"]
mod project;
mod schemas;
mod shell;
mod tools;
