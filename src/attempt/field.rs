//! The fields that a gate reads, and the other spellings by which a parser might know them.

use std::borrow::Cow;

use super::{Invalid, Refusal, fold};

/// The account, the scope and the fields of `checked_if` and `exempt_if`.
pub(super) const MAX_FIELDS: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Field {
    /// The name in a form or a query.
    pub flat: Key,
    /// The keys that lead to it in JSON.
    pub nested: Vec<Key>,
    /// Whether a JSON integer stands for its digits.
    pub takes_integers: bool,
}

impl Field {
    pub fn new(setting: &'static str, name: &str) -> Result<Self, Invalid> {
        let field = Self::named(name);
        if field.nested.is_empty() || field.nested.iter().any(|key| key.skeleton.is_empty()) {
            let problem = format!(
                "{name:?} is not a field name; write one such as \"email\", \"user.email\" or \"user[email]\""
            );
            return Err(Invalid::new(setting, problem));
        }
        Ok(field)
    }

    pub fn named(name: &str) -> Self {
        let steps = name.split(['.', '[', ']']).filter(|step| !step.is_empty());
        Self {
            flat: Key::new(name),
            nested: steps.map(Key::new).collect(),
            takes_integers: false,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Key {
    exact: String,
    /// Its letters and digits, folded.
    skeleton: Vec<u8>,
}

impl Key {
    pub fn new(exact: &str) -> Self {
        Self {
            exact: exact.to_owned(),
            skeleton: fold::caseless(exact)
                .bytes()
                .filter(is_significant)
                .collect(),
        }
    }

    /// Whether `given` is this key. One that only some parsers would take for it is refused.
    pub fn is(&self, given: &Given) -> Result<bool, Refusal> {
        if given.text == self.exact {
            Ok(true)
        } else if given.resembles(&self.skeleton) {
            Err(Refusal::AmbiguousField)
        } else {
            Ok(false)
        }
    }
}

/// A key that the client sent, folded at most once however many fields it is compared with.
pub(super) struct Given<'a> {
    text: &'a str,
    folded: Option<Cow<'a, str>>,
}

impl<'a> Given<'a> {
    pub fn new(text: &'a str) -> Self {
        // PHP ends a name at its first NUL.
        let folded = (!text.is_ascii())
            .then(|| fold::caseless(text.split_once('\0').map_or(text, |(start, _)| start)));
        Self { text, folded }
    }

    /// Go and ASP.NET ignore case; PHP turns dots and spaces into `_`; protobuf's JSON takes
    /// `userName` for `user_name`; Rack and qs drop stray brackets and read `name[x]` as `name`.
    fn resembles(&self, skeleton: &[u8]) -> bool {
        let mut rest = self.folded.as_deref().unwrap_or(self.text).bytes();
        let starts_alike = skeleton.iter().all(|wanted| {
            rest.find(is_significant)
                .is_some_and(|byte| byte.eq_ignore_ascii_case(wanted))
        });
        let ends_name = |byte: &u8| matches!(byte, b'[' | b']' | 0);
        starts_alike
            && rest
                .find(|byte| is_significant(byte) || ends_name(byte))
                .is_none_or(|byte| ends_name(&byte))
    }

    /// `_method`, by which Rails, Laravel and others route a POST to another handler.
    pub fn is_method_override(&self) -> bool {
        !self
            .text
            .starts_with(|first: char| first.is_ascii_alphanumeric())
            && self.resembles(b"method")
    }
}

fn is_significant(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || !byte.is_ascii()
}

/// What one body or query holds, by each field's position in the gate's list.
#[derive(Default)]
pub(super) struct Found<'a> {
    pub values: [Option<Cow<'a, str>>; MAX_FIELDS],
    pub overrides_method: bool,
}

impl<'a> Found<'a> {
    pub fn get(&self, index: usize) -> Option<&str> {
        self.values.get(index)?.as_deref()
    }

    /// Takes in one pair of a form, a query or a multipart body.
    pub fn offer(
        &mut self,
        fields: &[Field],
        key: &str,
        value: impl Fn() -> Result<Cow<'a, str>, Refusal>,
    ) -> Result<(), Refusal> {
        let key = Given::new(key);
        if key.is_method_override() {
            self.overrides_method |= !value()?.eq_ignore_ascii_case("post");
        }
        for (field, slot) in fields.iter().zip(&mut self.values) {
            if field.flat.is(&key)? && slot.replace(value()?).is_some() {
                return Err(Refusal::AmbiguousField);
            }
        }
        Ok(())
    }
}
