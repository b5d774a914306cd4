//! Builds the values, with limits on size and depth that count everything an alias repeats.

use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};
use serde_json::map::Entry;
use serde_json::{Map, Number, Value};

pub const MAX_VALUES: usize = 3_000_000;
pub const MAX_DEPTH: usize = 64;
/// How many values a file may have beyond one for each of its bytes.
const ALIASED_VALUES: usize = 500_000;
const MAX_TEXT_BYTES: usize = 64 << 20;
/// An empty map takes about as much memory as this many other values.
const MAP_COST: usize = 4;

#[derive(Default)]
pub struct Tree {
    pub value: Value,
    /// The positions, in reading order, of the numbers and booleans.
    pub typed_positions: Vec<usize>,
    /// The first key that a map has twice.
    pub duplicate: Option<String>,
    /// The bytes of each unquoted text that a comment such as ` #123` cuts short.
    pub cut_by_comment: Vec<Range<usize>>,
}

pub struct ParseError {
    pub error: serde_yaml::Error,
    /// Set when fleet rejected the document, and `None` for a syntax error.
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Copy)]
pub enum Rejection {
    TooMany,
    TooDeep,
    Tag,
    BadMerge,
}

/// Parses a document. The scalars at `raw_positions`, in reading order, are kept as source text.
pub fn read(text: &str, raw_positions: &[usize]) -> Result<Tree, ParseError> {
    let mut builder = TreeBuilder {
        text,
        raw_positions,
        values_left: (ALIASED_VALUES + text.len()).min(MAX_VALUES),
        bytes_left: MAX_TEXT_BYTES,
        ..TreeBuilder::default()
    };
    let parsed = (&mut builder).deserialize(serde_yaml::Deserializer::from_str(text));
    let rejection = builder.rejection;
    builder.tree.value = parsed.map_err(|error| ParseError { error, rejection })?;
    Ok(builder.tree)
}

#[derive(Default)]
struct TreeBuilder<'a> {
    text: &'a str,
    raw_positions: &'a [usize],
    tree: Tree,
    count: usize,
    depth: usize,
    values_left: usize,
    bytes_left: usize,
    rejection: Option<Rejection>,
}

impl TreeBuilder<'_> {
    fn reject<E: de::Error>(&mut self, rejection: Rejection) -> E {
        self.rejection = Some(rejection);
        E::custom("refused")
    }

    fn spend<E: de::Error>(&mut self, values: usize, bytes: usize) -> Result<(), E> {
        if values > self.values_left || bytes > self.bytes_left {
            return Err(self.reject(Rejection::TooMany));
        }
        self.values_left -= values;
        self.bytes_left -= bytes;
        Ok(())
    }

    fn typed_scalar<E>(&mut self, value: impl Into<Value>) -> Result<Value, E> {
        self.tree.typed_positions.push(self.count);
        Ok(value.into())
    }
}

impl<'de> DeserializeSeed<'de> for &mut TreeBuilder<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        self.spend(1, 0)?;
        if self.depth > MAX_DEPTH {
            return Err(self.reject(Rejection::TooDeep));
        }
        self.count += 1;
        self.depth += 1;
        let value = match self.raw_positions.binary_search(&self.count) {
            Ok(_) => deserializer.deserialize_str(&mut *self),
            Err(_) => deserializer.deserialize_any(&mut *self),
        };
        self.depth -= 1;
        value
    }
}

impl<'de> Visitor<'de> for &mut TreeBuilder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        self.typed_scalar(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        self.typed_scalar(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        self.typed_scalar(value)
    }

    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        match Number::from_f64(value) {
            Some(number) => self.typed_scalar(number),
            None if value.is_nan() => Ok(".nan".into()),
            None => Ok(value.to_string().replace("inf", ".inf").into()),
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Value, E> {
        self.spend(0, value.len())?;
        Ok(value.into())
    }

    /// A borrowed string is a slice of the file, so its address gives its offset there.
    fn visit_borrowed_str<E: de::Error>(self, value: &'de str) -> Result<Value, E> {
        let address = |text: &str| text.as_ptr().addr();
        let start = address(value).wrapping_sub(address(self.text));
        let end = start.saturating_add(value.len());
        if let Some([b' ', b'#', b'0'..=b'9', ..]) = self.text.as_bytes().get(end..) {
            self.tree.cut_by_comment.push(start..end);
        }
        self.visit_str(value)
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Value, A::Error> {
        Err(self.reject(Rejection::Tag))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(&mut *self)? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        self.spend(MAP_COST, 0)?;
        let (mut entries, mut merged) = (Map::new(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            self.spend(1, key.len())?;
            match (key.as_str(), map.next_value_seed(&mut *self)?) {
                ("<<", Value::Array(several)) => merged.extend(several),
                ("<<", one) => merged.push(one),
                (_, value) => match entries.entry(key) {
                    Entry::Vacant(free) => drop(free.insert(value)),
                    Entry::Occupied(taken) => {
                        self.tree.duplicate.get_or_insert(taken.key().clone());
                    }
                },
            }
        }
        // Merged maps were built by this function too, so their own `<<` keys are already resolved.
        for other in merged {
            let Value::Object(other) = other else {
                return Err(self.reject(Rejection::BadMerge));
            };
            for (key, value) in other {
                entries.entry(key).or_insert(value);
            }
        }
        Ok(Value::Object(entries))
    }
}
