//! The several ways in which a value may be written.
//!
//! Each schema lists its types in place of serde's `anyOf`, so that a bad value gives one error.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Text, which YAML may have taken for a number or a boolean.
pub enum Text {
    Plain(String),
    Typed(Box<Value>),
}

/// A list, or a single value in place of one.
pub enum List<T> {
    One(T),
    Many(Vec<T>),
}

/// A struct that must be written as a map. Plain serde would also accept a list.
pub struct Keys<T>(pub T);

/// A short form, or a map.
pub enum TextOr<T> {
    Text(Text),
    Keys(Box<T>),
}

/// A list of any values, a single string, or a map.
pub enum ListOr<T> {
    List(List<Value>),
    Keys(Box<T>),
}

impl<T> List<T> {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Many(many) if many.is_empty())
    }
}

fn convert<T: DeserializeOwned, E: Error>(value: Value) -> Result<T, E> {
    T::deserialize(value).map_err(E::custom)
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self::Plain(text)),
            typed @ (Value::Number(_) | Value::Bool(_)) => Ok(Self::Typed(Box::new(typed))),
            _ => Err(Error::custom("expected text")),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            many @ Value::Array(_) => convert(many).map(Self::Many),
            one => convert(one).map(Self::One),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            keys @ Value::Object(_) => convert(keys).map(Self::Keys),
            text => convert(text).map(Self::Text),
        }
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for ListOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            keys @ Value::Object(_) => convert(keys).map(Self::Keys),
            Value::Array(many) => Ok(Self::List(List::Many(many))),
            one @ Value::String(_) => Ok(Self::List(List::One(one))),
            _ => Err(Error::custom("expected a list or a map")),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Keys<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OnlyMap<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for OnlyMap<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map")
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_map(OnlyMap(PhantomData)).map(Self)
    }
}

/// Adds `more` to the types that `schema` accepts.
fn widened(mut schema: Schema, more: &[&str]) -> Schema {
    let mut types = match schema.remove("type") {
        Some(Value::Array(types)) => types,
        one => one.into_iter().collect(),
    };
    types.extend(more.iter().map(|name| Value::from(*name)));
    schema.insert("type".to_owned(), types.into());
    schema
}

macro_rules! inline_schema {
    ($name:ident $(<$inner:ident>)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$inner: JsonSchema>)? JsonSchema for $name$(<$inner>)? {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

inline_schema!(
    Text,
    |_| json_schema!({ "type": ["string", "number", "boolean"] })
);
inline_schema!(Keys<T>, |generator| generator.subschema_for::<T>());
inline_schema!(TextOr<T>, |generator| widened(
    T::json_schema(generator),
    &["string", "number", "boolean"]
));
inline_schema!(ListOr<T>, |generator| widened(
    T::json_schema(generator),
    &["array", "string"]
));
inline_schema!(List<T>, |generator| {
    let mut list = widened(T::json_schema(generator), &["array"]);
    list.insert("items".to_owned(), T::json_schema(generator).to_value());
    list
});
