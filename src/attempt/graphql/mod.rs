//! Logins over GraphQL. The name is the value that the login's argument really receives, so a
//! variable that merely has the expected name is no decoy.

mod document;
mod lexer;

use serde::{Deserialize, de::IgnoredAny};

use self::document::{Argument, Call};
use super::{
    Format, Invalid, Refusal, Request, Target, body,
    field::{Field, Key},
    form,
    json::{self, Text},
};

/// Parameters in the URL that some servers prefer to those in the body.
const URL_PARAMETERS: [&str; 6] = [
    "query",
    "variables",
    "extensions",
    "id",
    "documentId",
    "queryId",
];

#[derive(Clone, Debug)]
pub(super) struct Mutation {
    field: String,
    argument: Vec<Key>,
    url_parameters: Vec<Field>,
}

pub(super) struct Login {
    pub name: String,
    pub provable: bool,
}

/// An unknown key may name a stored query that the server runs instead of this one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operation<'a> {
    #[serde(borrow)]
    query: Text<'a>,
    extensions: Option<Extensions>,
    #[serde(rename = "variables")]
    _variables: Option<IgnoredAny>,
    #[serde(rename = "operationName")]
    _name: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Extensions {
    persisted_query: Option<IgnoredAny>,
}

impl Mutation {
    pub fn new(field: &str, argument: &str) -> Result<Self, Invalid> {
        if field.is_empty() || !field.chars().all(lexer::is_word_character) {
            let problem = format!("{field:?} is not a GraphQL field; write one such as \"login\"");
            return Err(Invalid::new("account", problem));
        }
        Ok(Self {
            field: field.to_owned(),
            argument: Field::new("account", argument)?.nested,
            url_parameters: URL_PARAMETERS.map(Field::named).into(),
        })
    }

    /// `None` if the request holds no login.
    pub fn read(&self, request: &Request, target: &Target) -> Result<Option<Login>, Refusal> {
        body::scan(request, &[Format::Json], &[])?;
        if form::scan(target.query, &self.url_parameters)?
            .values
            .iter()
            .any(Option::is_some)
        {
            return Err(Refusal::HiddenQuery);
        }
        let is_batch = request.body.trim_ascii_start().starts_with(b"[");
        let operations: Vec<Operation> = if is_batch {
            serde_json::from_slice(request.body)
        } else {
            serde_json::from_slice(request.body).map(|operation| vec![operation])
        }
        .map_err(|_| Refusal::HiddenQuery)?;

        for Operation {
            query: Text(query),
            extensions,
            ..
        } in &operations
        {
            if extensions
                .as_ref()
                .is_some_and(|given| given.persisted_query.is_some())
            {
                return Err(Refusal::HiddenQuery);
            }
            // Names have no escapes, so other documents need not meet the lexer's strictness.
            if !query
                .to_ascii_lowercase()
                .contains(&self.field.to_ascii_lowercase())
            {
                continue;
            }
            let tokens = lexer::tokens(query)?;
            match document::only_call(&tokens, &self.field)? {
                Some(_) if is_batch => return Err(Refusal::ManyLogins),
                Some(call) => return self.login(&call, request.body).map(Some),
                None => {}
            }
        }
        Ok(None)
    }

    fn login(&self, call: &Call, body: &[u8]) -> Result<Login, Refusal> {
        let name = match document::argument(call.arguments, &self.argument)? {
            Argument::Literal(name) => name.to_owned(),
            Argument::Variable(variable, steps) => {
                let mut field = Field::named(&format!("variables.{variable}"));
                field.nested.extend_from_slice(&self.argument[steps..]);
                json::scan(body, &[field])?
                    .get(0)
                    .ok_or(Refusal::NoName)?
                    .to_owned()
            }
        };
        Ok(Login {
            name,
            provable: call.provable,
        })
    }
}
