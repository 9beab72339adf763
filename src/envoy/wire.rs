//! The messages that Envoy sends, and small conversions to and from them.

use envoy_types::pb::{
    envoy::config::core::v3::{HeaderValue, HeaderValueOption},
    google::protobuf::BoolValue,
};

pub use self::generated::{
    envoy::service::{accesslog::v3 as access_log, auth::v3 as check, ext_proc::v3 as guard},
    portcullis::wire::{Header, Metadata, Namespace, Value},
};
use crate::attempt::Headers;

#[allow(
    clippy::all,
    clippy::unwrap_used,
    clippy::unimplemented,
    reason = "generated"
)]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/schema.rs"));
}

/// Where Envoy files what Check returns.
const CHECK_NAMESPACE: &str = "envoy.filters.http.ext_authz";
pub const TICKET_KEY: &str = "ticket";
/// What Envoy's `response_code_details` says of the application's own replies.
pub const FROM_APPLICATION: &[u8] = b"via_upstream";

pub fn headers<'a>(entries: impl IntoIterator<Item = &'a Header>) -> Headers<'a> {
    let pair = |header: &'a Header| (&*header.key, either(&header.raw_value, &header.value));
    Headers(entries.into_iter().map(pair).collect())
}

/// Envoy fills one of two fields, depending on its settings.
pub fn either<'a>(raw: &'a [u8], text: &'a [u8]) -> &'a [u8] {
    if raw.is_empty() { text } else { raw }
}

/// The value at a namespace and then one or more keys.
pub fn lookup<'a>(namespaces: &'a [Namespace], path: &[impl AsRef<str>]) -> Option<&'a Value> {
    let (name, keys) = path.split_first()?;
    let namespace = namespaces
        .iter()
        .find(|namespace| namespace.name == name.as_ref())?;
    let (mut fields, mut value) = (namespace.fields.as_ref(), None);
    for key in keys {
        value = fields?
            .fields
            .iter()
            .find(|field| field.key == key.as_ref())?
            .value
            .as_ref();
        fields = value?.struct_value.as_ref();
    }
    value
}

pub fn text<'a>(namespaces: &'a [Namespace], path: [&str; 2]) -> Option<&'a [u8]> {
    lookup(namespaces, &path)?.string_value.as_deref()
}

pub fn namespaces(metadata: &Option<Metadata>) -> &[Namespace] {
    metadata
        .as_ref()
        .map_or(&[], |metadata| &metadata.filter_metadata)
}

pub fn ticket(namespaces: &[Namespace]) -> Option<&[u8]> {
    text(namespaces, [CHECK_NAMESPACE, TICKET_KEY])
}

/// The application's outcome header, which Envoy has moved into metadata.
pub fn declared_outcome(namespaces: &[Namespace]) -> Option<&[u8]> {
    text(namespaces, ["portcullis", "outcome"])
}

/// ext_authz reads `value`, and overwrites or adds depending on where the option is used.
pub fn check_header((name, value): crate::gate::Header) -> HeaderValueOption {
    let header = HeaderValue {
        key: name.into(),
        value: value.into_owned(),
        raw_value: Vec::new(),
    };
    HeaderValueOption {
        header: Some(header),
        ..Default::default()
    }
}

/// ext_proc reads `raw_value`, and replaces the application's header unless told to append.
#[expect(
    deprecated,
    reason = "ext_proc still reads `append` rather than `append_action`"
)]
pub fn guard_header((name, value): crate::gate::Header, append: bool) -> HeaderValueOption {
    let header = HeaderValue {
        key: name.into(),
        value: String::new(),
        raw_value: value.into_owned().into(),
    };
    HeaderValueOption {
        header: Some(header),
        append: Some(BoolValue { value: append }),
        ..Default::default()
    }
}
