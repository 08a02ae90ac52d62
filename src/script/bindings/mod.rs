//! The functions and types that scripts can call.

pub(crate) mod host;
pub(crate) mod text;
