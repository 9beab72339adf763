//! Why a request could not be read. No variant carries a client's text, so all are safe to log.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Refusal {
    #[error("the request names no account")]
    NoName,
    #[error("a field that the gate reads is not a UTF-8 string")]
    NotText,
    #[error("the account name or scope is longer than 320 bytes")]
    NameTooLong,
    #[error("the host is longer than 255 bytes")]
    HostTooLong,
    #[error("the account name has characters that applications read in different ways")]
    AmbiguousName,
    #[error(
        "a field that the gate reads is repeated, or spelled in a way that only some parsers accept"
    )]
    AmbiguousField,
    #[error("the query and the body disagree")]
    QueryDisagrees,
    #[error("a header that the gate reads is repeated")]
    RepeatedHeader,
    #[error("the body is larger than 64 KiB")]
    BodyTooLarge,
    #[error("the body is incomplete; Envoy must send it whole")]
    TruncatedBody,
    #[error("the body is compressed")]
    CompressedBody,
    #[error("the gate is not set to read this media type")]
    MediaType,
    #[error("the charset is not UTF-8")]
    Charset,
    #[error("the body is not one well-formed document of its media type")]
    MalformedBody,
    #[error("the JSON is nested deeper than 32 levels")]
    TooDeep,
    #[error("the form or query has more than 500 fields")]
    TooManyFields,
    #[error("the request holds a login in a batch, or more than one login")]
    ManyLogins,
    #[error("the GraphQL request does not show its query")]
    HiddenQuery,
    #[error("the Basic credential is malformed")]
    MalformedCredential,
    #[error("the request carries two different credentials")]
    AmbiguousCredential,
    #[error("the scope is missing, ambiguous or not in the gate's format")]
    Scope,
    #[error("a trusted proxy sent an X-Forwarded-For entry that is not an address")]
    ForwardedFor,
}

impl Refusal {
    pub fn label(self) -> &'static str {
        match self {
            Self::NoName => "no_name",
            Self::NotText => "not_text",
            Self::NameTooLong => "name_too_long",
            Self::HostTooLong => "host_too_long",
            Self::AmbiguousName => "ambiguous_name",
            Self::AmbiguousField => "ambiguous_field",
            Self::QueryDisagrees => "query_disagrees",
            Self::RepeatedHeader => "repeated_header",
            Self::BodyTooLarge => "body_too_large",
            Self::TruncatedBody => "truncated_body",
            Self::CompressedBody => "compressed_body",
            Self::MediaType => "media_type",
            Self::Charset => "charset",
            Self::MalformedBody => "malformed_body",
            Self::TooDeep => "too_deep",
            Self::TooManyFields => "too_many_fields",
            Self::ManyLogins => "many_logins",
            Self::HiddenQuery => "hidden_query",
            Self::MalformedCredential => "malformed_credential",
            Self::AmbiguousCredential => "ambiguous_credential",
            Self::Scope => "scope",
            Self::ForwardedFor => "forwarded_for",
        }
    }
}
