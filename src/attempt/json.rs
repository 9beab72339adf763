//! Finds fields in a JSON body in one pass, without building the document.

use std::{borrow::Cow, fmt};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{
    MAX_JSON_DEPTH, Refusal,
    field::{Field, Found, Given},
};

pub(super) fn scan<'a>(body: &'a [u8], fields: &[Field]) -> Result<Found<'a>, Refusal> {
    let text = str::from_utf8(body).map_err(|_| Refusal::MalformedBody)?;
    let mut parser = serde_json::Deserializer::from_str(text);
    let mut scan = Scan {
        fields,
        found: Found::default(),
        refusal: Refusal::MalformedBody,
    };
    let root = Node {
        scan: &mut scan,
        depth: 0,
        wanted: FieldSet::MAX,
    };
    match root.deserialize(&mut parser).and_then(|()| parser.end()) {
        Ok(()) => Ok(scan.found),
        Err(_) => Err(scan.refusal),
    }
}

/// One bit for each position in the list of fields.
type FieldSet = u8;

struct Scan<'a, 'f> {
    fields: &'f [Field],
    found: Found<'a>,
    /// Serde's errors carry only text, so the reason for stopping is left here.
    refusal: Refusal,
}

/// A value, and the fields whose paths lead to or through it.
struct Node<'s, 'a, 'f> {
    scan: &'s mut Scan<'a, 'f>,
    depth: usize,
    wanted: FieldSet,
}

impl<'a, 'f> Node<'_, 'a, 'f> {
    fn refuse<E: de::Error>(&mut self, refusal: Refusal) -> E {
        self.scan.refusal = refusal;
        E::custom(refusal.label())
    }

    fn wanted(&self) -> impl Iterator<Item = (usize, &'f Field)> + use<'f> {
        let wanted = self.wanted;
        let fields = self.scan.fields.iter().enumerate();
        fields.filter(move |(index, _)| wanted & (1 << index) != 0)
    }

    /// Gives this value to the fields that end here. `text` says what it is to each.
    fn offer<E: de::Error>(
        &mut self,
        text: impl Fn(&Field) -> Option<Cow<'a, str>>,
    ) -> Result<(), E> {
        for (index, field) in self.wanted() {
            if field.nested.len() == self.depth {
                let text = text(field).ok_or_else(|| self.refuse(Refusal::NotText))?;
                self.scan.found.values[index] = Some(text);
            }
        }
        Ok(())
    }

    fn open<E: de::Error>(&mut self) -> Result<(), E> {
        if self.depth == MAX_JSON_DEPTH {
            return Err(self.refuse(Refusal::TooDeep));
        }
        self.offer(|_| None)
    }

    fn child(&mut self, wanted: FieldSet) -> Node<'_, 'a, 'f> {
        Node {
            scan: self.scan,
            depth: self.depth + 1,
            wanted,
        }
    }

    fn fields_under(&mut self, key: &str) -> Result<FieldSet, Refusal> {
        if self.wanted == 0 {
            return Ok(0);
        }
        let key = Given::new(key);
        let at_root = self.depth == 0;
        self.scan.found.overrides_method |= at_root && key.is_method_override();
        let mut under = 0;
        for (index, field) in self.wanted() {
            // Laravel prefers a literal "user.email" key to the nested one.
            if at_root && field.nested.len() > 1 && field.flat.is(&key)? {
                return Err(Refusal::AmbiguousField);
            }
            if let Some(step) = field.nested.get(self.depth)
                && step.is(&key)?
            {
                under |= 1 << index;
            }
        }
        Ok(under)
    }
}

impl<'a> DeserializeSeed<'a> for Node<'_, 'a, '_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Node<'_, 'a, '_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_borrowed_str<E: de::Error>(mut self, text: &'a str) -> Result<(), E> {
        self.offer(|_| Some(text.into()))
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        self.offer(|_| Some(text.to_owned().into()))
    }

    fn visit_u64<E: de::Error>(mut self, number: u64) -> Result<(), E> {
        self.offer(|field| field.takes_integers.then(|| number.to_string().into()))
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_bool<E: de::Error>(self, _: bool) -> Result<(), E> {
        self.visit_unit()
    }

    fn visit_unit<E: de::Error>(mut self) -> Result<(), E> {
        self.offer(|_| None)
    }

    fn visit_seq<S: SeqAccess<'a>>(mut self, mut items: S) -> Result<(), S::Error> {
        self.open()?;
        while items.next_element_seed(self.child(0))?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut entries: M) -> Result<(), M::Error> {
        self.open()?;
        let mut seen = 0;
        while let Some(Text(key)) = entries.next_key()? {
            let under = self
                .fields_under(&key)
                .map_err(|refusal| self.refuse(refusal))?;
            if seen & under != 0 {
                return Err(self.refuse(Refusal::AmbiguousField));
            }
            seen |= under;
            entries.next_value_seed(self.child(under))?;
        }
        Ok(())
    }
}

/// Borrowed unless it has escapes; a bare `Cow` would always be copied.
#[derive(serde::Deserialize)]
#[serde(transparent)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);
