//! One operation of a script, and its answer. `lua/batch.lua` is the other end.

use redis::{FromRedisValue, Value};

use super::{Fault, SubjectId, script::Script};

#[derive(Clone)]
pub struct Call {
    pub script: Script,
    pub operation: &'static str,
    /// The keys and then the arguments, end to end.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    key_count: usize,
}

pub struct Answer {
    /// The store's time when the operation ran, in ms.
    pub now: u64,
    pub value: Value,
}

impl Call {
    pub fn new(script: Script, operation: &'static str) -> Self {
        Self {
            script,
            operation,
            bytes: Vec::with_capacity(256),
            ends: Vec::with_capacity(12),
            key_count: 0,
        }
    }

    /// Keys come before arguments. On Cluster, a call's keys need the same hash tag.
    pub fn key(self, name: &str) -> Self {
        self.key_of_parts(&[name.as_bytes()])
    }

    /// The key `NAMESPACE:KIND:{TAG}`, and then `suffix`.
    pub fn subject_key(self, subject: &SubjectId, kind: &str, suffix: &str) -> Self {
        let parts = [
            subject.namespace(),
            ":",
            kind,
            ":{",
            subject.tag(),
            "}",
            suffix,
        ];
        self.key_of_parts(&parts.map(str::as_bytes))
    }

    pub fn lock_key(self, subject: &SubjectId) -> Self {
        self.subject_key(subject, "lockout", "")
    }

    fn key_of_parts(mut self, parts: &[&[u8]]) -> Self {
        parts
            .iter()
            .for_each(|part| self.bytes.extend_from_slice(part));
        self.ends.push(self.bytes.len());
        self.key_count += 1;
        self
    }

    pub fn arg(mut self, argument: impl AsRef<[u8]>) -> Self {
        self.bytes.extend_from_slice(argument.as_ref());
        self.ends.push(self.bytes.len());
        self
    }

    pub fn number(self, number: u64) -> Self {
        self.arg(itoa::Buffer::new().format(number))
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.key_count).map(|at| self.part(at))
    }

    /// The operation's name, then its arguments.
    pub fn arguments(&self) -> impl Iterator<Item = &[u8]> {
        let arguments = (self.key_count..self.ends.len()).map(|at| self.part(at));
        std::iter::once(self.operation.as_bytes()).chain(arguments)
    }

    fn part(&self, at: usize) -> &[u8] {
        let start = at.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start..self.ends[at]]
    }
}

impl Answer {
    /// Splits a script's reply into the answers to its `count` operations.
    pub fn split(reply: Value, count: usize) -> Result<impl Iterator<Item = Self>, Fault> {
        match reply {
            Value::Array(values) if values.len() == count + 1 => {
                let mut values = values.into_iter();
                let now = parse(values.next().unwrap_or_default())?;
                Ok(values.map(move |value| Self { now, value }))
            }
            _ => Err(Fault::Failed("a script's reply has the wrong shape".into())),
        }
    }

    pub fn parse<T: FromRedisValue>(self) -> Result<T, Fault> {
        parse(self.value)
    }
}

pub fn parse<T: FromRedisValue>(value: Value) -> Result<T, Fault> {
    // The parser's own message quotes the value.
    T::from_redis_value(value).map_err(|_| Fault::Failed("a reply has the wrong type".into()))
}

/// Scripts send 0 for nothing.
pub fn optional<T: FromRedisValue>(value: Value) -> Result<Option<T>, Fault> {
    match value {
        Value::Int(0) => Ok(None),
        value => parse(value).map(Some),
    }
}
