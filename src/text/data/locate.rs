//! The line of a value, found by parsing again: only findings need it.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use super::{Format, find_line_number, front_matter, yaml_options};

/// The line of the value at a JSON pointer.
pub(crate) fn find_pointer_line(format: Format, text: &str, json_pointer: &str) -> Option<usize> {
    let unescape = |step: &str| step.replace("~1", "/").replace("~0", "~");
    let steps: Vec<String> = json_pointer.split('/').skip(1).map(unescape).collect();
    match format {
        _ if steps.is_empty() => Some(1),
        Format::Json => {
            let mut parser = serde_json::Deserializer::from_str(text);
            let error = PointerSeed::<FailAtTarget>::new(&steps).deserialize(&mut parser).err()?;
            error.to_string().starts_with(TARGET_REACHED).then(|| error.line())
        }
        Format::Toml => {
            let parser = toml::Deserializer::parse(text).ok()?;
            let found = PointerSeed::<toml::Spanned<IgnoredAny>>::new(&steps)
                .deserialize(parser)
                .ok()??;
            Some(find_line_number(text, found.span().start))
        }
        Format::Yaml => {
            let seed = PointerSeed::<serde_saphyr::Spanned<IgnoredAny>>::new(&steps);
            let found = serde_saphyr::with_deserializer_from_str_with_options(
                text,
                yaml_options(),
                |parser| seed.deserialize(parser),
            );
            Some(found.ok()??.referenced.line() as usize)
        }
        Format::FrontMatter => front_matter::find_front_matter(text).and_then(|found| {
            find_pointer_line(found.format, &found.to_padded_data(), json_pointer)
        }),
    }
}

const TARGET_REACHED: &str = "arrived";

/// Always fails to deserialize, because `serde_json` reports its position only in an error.
struct FailAtTarget;

impl<'de> Deserialize<'de> for FailAtTarget {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(Error::custom(TARGET_REACHED))
    }
}

/// Follows the steps of a JSON pointer, and deserializes the value there as a `Target`.
struct PointerSeed<'a, Target>(&'a [String], PhantomData<Target>);

impl<'a, Target> PointerSeed<'a, Target> {
    fn new(steps: &'a [String]) -> Self {
        PointerSeed(steps, PhantomData)
    }
}

impl<'de, Target: Deserialize<'de>> DeserializeSeed<'de> for PointerSeed<'_, Target> {
    type Value = Option<Target>;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() {
            Target::deserialize(parser).map(Some)
        } else {
            parser.deserialize_any(self)
        }
    }
}

impl<'de, Target: Deserialize<'de>> Visitor<'de> for PointerSeed<'_, Target> {
    type Value = Option<Target>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
        for _ in 0..self.0[0].parse::<usize>().map_err(Error::custom)? {
            if elements.next_element::<IgnoredAny>()?.is_none() {
                return Ok(None);
            }
        }
        let found = elements.next_element_seed(PointerSeed::new(&self.0[1..]))?;
        while found.is_some() && elements.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found.flatten())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = entries.next_key::<String>()? {
            if key == self.0[0] {
                found = entries.next_value_seed(PointerSeed::new(&self.0[1..]))?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::{Format, find_pointer_line};

    #[test]
    fn a_pointer_has_a_line_in_every_format() {
        for (format, text) in [
            (Format::Json, "{\"x\": 0,\n\"a/b\": [\n{\"c\": 1},\n{\n\"c\": 2}\n]}"),
            (Format::Toml, "x = 0\n[['a/b']]\nc = 1\n[['a/b']]\nc = 2"),
            (Format::Yaml, "x: 0\na/b:\n- c: 1\n- d: 0\n  c: 2"),
            (Format::FrontMatter, "---\na/b:\n- c: 1\n- d: 0\n  c: 2\n---\n"),
        ] {
            let lines = ["/a~1b/0/c", "/a~1b/1", "/a~1b/1/c", "/a~1b/2", "/x/y"];
            let lines = lines.map(|pointer| find_pointer_line(format, text, pointer));
            assert_eq!(lines, [Some(3), Some(4), Some(5), None, None], "{format:?}");
        }
    }
}
