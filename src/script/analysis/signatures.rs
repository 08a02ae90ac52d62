//! What the host's functions return, as far as type inference needs to know.

use std::any::TypeId;

use rhai::{Array, ImmutableString, Position};

use crate::script::bindings::text::Text;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    #[default]
    Unknown,
    Text,
    String,
    Number,
    Boolean,
    List(Box<Type>),
    /// It has this type here, and may be `()` or have another type in another evaluation.
    Uncertain(Box<Type>),
    /// The result of this function, which returns nothing, and the position of its call.
    Nothing(ImmutableString, Position),
}

/// These change their first argument or have another effect.
const PROCEDURES: &[&str] = &[
    "append",
    "chop",
    "clear",
    "crop",
    "debug",
    "dedup",
    "fill_with",
    "for_each",
    "insert",
    "make_lower",
    "make_upper",
    "mixin",
    "pad",
    "print",
    "push",
    "replace",
    "reverse",
    "set",
    "sort",
    "splice",
    "trim",
    "truncate",
    "write",
];

/// The properties of a text, by their type.
const TEXT_PROPERTIES: &[&str] = &["body", "prose", "without_code", "without_comments", "source"];
pub(super) const STRING_PROPERTIES: &[&str] = &["text", "trimmed", "plain", "path", "name", "stem"];
pub(super) const TEXT_LIST_PROPERTIES: &[&str] = &[
    "lines",
    "paragraphs",
    "sentences",
    "sections",
    "fields",
    "tables",
    "items",
    "boxes",
    "unticked",
];

const NUMBER_PROPERTIES: &[&str] = &["words", "chars"];
const BOOLEAN_PROPERTIES: &[&str] = &["exists", "is_blank", "parses"];

/// The functions that return true or false for any receiver.
pub(super) const BOOLEAN_FUNCTIONS: &[&str] =
    &["!", "all", "contains", "ends_with", "is_empty", "is_match", "some", "starts_with"];
pub(super) const COMPARISON_OPERATORS: &[&str] = &["==", "!=", "<", "<=", ">", ">="];

/// The functions whose second argument is a regex.
pub(super) const REGEX_FUNCTIONS: &[&str] =
    &["search", "split_at", "is_match", "captures", "replace_regex"];

impl Type {
    pub(crate) fn list_of(item: Self) -> Self {
        Self::List(item.into())
    }

    pub(super) fn into_uncertain(self) -> Self {
        match self {
            Self::Unknown | Self::Uncertain(_) | Self::Nothing(..) => self,
            _ => Self::Uncertain(self.into()),
        }
    }

    pub(super) fn strip_uncertainty(&self) -> &Self {
        if let Self::Uncertain(inner) = self { inner } else { self }
    }

    /// Returns its name in a message, if it is certain.
    pub(super) fn describe(&self) -> Option<&'static str> {
        match self {
            Self::Number => Some("a number"),
            Self::Boolean => Some("a boolean"),
            _ => Some(self.identify()?.1),
        }
    }

    /// Returns its Rust type and its name in a message, if its members are checked.
    pub(super) fn identify(&self) -> Option<(TypeId, &'static str)> {
        match self {
            Self::Text => Some((TypeId::of::<Text>(), "a text")),
            Self::String => Some((TypeId::of::<ImmutableString>(), "a string")),
            Self::List(_) => Some((TypeId::of::<Array>(), "a list")),
            _ => None,
        }
    }

    pub(super) fn with_call_position(self, position: Position) -> Self {
        if let Self::Nothing(function, _) = self { Self::Nothing(function, position) } else { self }
    }

    pub(super) fn get_item(&self) -> Self {
        if let Self::List(item) = self.strip_uncertainty() {
            (**item).clone()
        } else {
            Self::Unknown
        }
    }

    pub(super) fn get_property(&self, name: &str) -> Self {
        match self {
            Self::Text if TEXT_PROPERTIES.contains(&name) => Self::Text,
            Self::Text if STRING_PROPERTIES.contains(&name) => Self::String,
            Self::Text if TEXT_LIST_PROPERTIES.contains(&name) => Self::list_of(Self::Text),
            Self::Text if name == "rows" => Self::list_of(Self::Text).into_uncertain(),
            Self::Text if NUMBER_PROPERTIES.contains(&name) => Self::Number,
            Self::Text if BOOLEAN_PROPERTIES.contains(&name) => Self::Boolean,
            Self::String | Self::List(_) if name == "len" => Self::Number,
            _ => Self::Unknown,
        }
    }

    /// Returns the type of a call of `function` with `self` as its first argument.
    pub(super) fn get_result(&self, function: &ImmutableString, position: Position) -> Self {
        match (self, function.as_str()) {
            (_, name) if PROCEDURES.contains(&name) => Self::Nothing(function.clone(), position),
            (Self::String, "remove") => Self::Nothing(function.clone(), position),
            (Self::List(_), "filter" | "extract") => self.clone(),
            (Self::List(_), "find" | "get" | "pop" | "shift") => self.get_item().into_uncertain(),
            (_, "len" | "index_of") => Self::Number,
            (_, name)
                if BOOLEAN_FUNCTIONS.contains(&name) || COMPARISON_OPERATORS.contains(&name) =>
            {
                Self::Boolean
            }
            (_, "text" | "section" | "field" | "item" | "at" | "group" | "slice_lines")
            | (Self::Text, "slice") => Self::Text,
            (_, "sections" | "fields" | "search" | "split_at" | "chunks")
            | (Self::Text, "find") => Self::list_of(Self::Text),
            (_, "captures") | (Self::String, "split") => Self::list_of(Self::String),
            (
                _,
                "replace_regex" | "fold" | "trimmed" | "join" | "sub_string" | "rule_text"
                | "to_json",
            )
            | (Self::String, "to_lower" | "to_upper") => Self::String,
            _ => Self::Unknown,
        }
    }
}
