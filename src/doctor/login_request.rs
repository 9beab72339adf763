//! Builds the request that a gate reads: the reverse of `attempt::Reader`.

use std::collections::BTreeMap;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::admin::wire::Login;
use crate::attempt::{AccountSource, Format};

const BOUNDARY: &str = "portcullis-doctor";

pub struct Guess<'a> {
    pub name: &'a str,
    pub password: &'a str,
    pub scope: &'a str,
    /// Later ones replace earlier ones.
    pub extra_fields: Vec<(String, String)>,
}

pub fn fill(mut request: RequestBuilder, login: &Login, guess: Guess<'_>) -> RequestBuilder {
    let Guess {
        name,
        password,
        scope,
        extra_fields,
    } = guess;
    let mut fields = BTreeMap::from_iter(extra_fields);
    fields.extend(login.fields.clone());
    if let Some(source) = &login.scope {
        fields.extend(source.field.clone().map(|field| (field, scope.to_owned())));
        request = request.query(&Vec::from_iter(
            source.query.as_ref().map(|key| (key, scope)),
        ));
        if let Some(header) = &source.header {
            request = request.header(header, scope);
        }
    }
    let mut password_field = "password".to_owned();
    match &login.account {
        AccountSource::Field(field) => {
            password_field = sibling(field, "password");
            fields.insert(field.clone(), name.to_owned());
        }
        AccountSource::Query(key) => request = request.query(&[(key, name)]),
        AccountSource::Header(header) => request = request.header(header, name),
        AccountSource::Basic => {
            request = request.basic_auth(name, Some(password));
            if fields.is_empty() {
                return request;
            }
        }
        AccountSource::Graphql { field, argument } => {
            return request.json(&mutation(field, argument, name, password));
        }
    }
    fields
        .entry(password_field)
        .or_insert_with(|| password.to_owned());
    with_body(request, login.format, fields)
}

fn steps(field: &str) -> impl DoubleEndedIterator<Item = &str> {
    field.split(['.', '[', ']']).filter(|step| !step.is_empty())
}

/// `user[email]` has its password in `user[password]`.
fn sibling(field: &str, name: &str) -> String {
    let start = field.rfind(['.', '[']).map_or(0, |at| at + 1);
    let close = if field.ends_with(']') { "]" } else { "" };
    format!("{}{name}{close}", &field[..start])
}

fn with_body(
    request: RequestBuilder,
    format: Format,
    fields: BTreeMap<String, String>,
) -> RequestBuilder {
    match format {
        Format::Json => {
            let mut document = json!({});
            for (field, value) in fields {
                *steps(&field).fold(&mut document, member) = value.into();
            }
            request.header("accept", "application/json").json(&document)
        }
        Format::Form => request
            .header("content-type", "application/x-www-form-urlencoded")
            .body(
                form_urlencoded::Serializer::new(String::new())
                    .extend_pairs(fields)
                    .finish(),
            ),
        Format::Multipart => {
            let part = |(name, value)| {
                format!(
                    "--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n"
                )
            };
            let parts: String = fields.into_iter().map(part).collect();
            request
                .header(
                    "content-type",
                    format!("multipart/form-data; boundary={BOUNDARY}"),
                )
                .body(format!("{parts}--{BOUNDARY}--\r\n"))
        }
    }
}

fn member<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = json!({});
    }
    &mut parent[key]
}

fn mutation(field: &str, argument: &str, name: &str, password: &str) -> Value {
    let mut inside_out = steps(argument).rev();
    let innermost = format!(
        "{}: \"{name}\", password: \"{password}\"",
        inside_out.next().unwrap_or(argument)
    );
    let arguments = inside_out.fold(innermost, |inner, key| format!("{key}: {{ {inner} }}"));
    json!({ "query": format!("mutation {{ {field}({arguments}) {{ __typename }} }}") })
}
