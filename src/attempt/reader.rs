//! Turns a request on a login route into the one account that it tries.

use std::borrow::Cow;

use super::{
    Account, AccountSource, Conditions, Fold, Format, Invalid, Match, ReaderSettings, Refusal,
    Request, Route, Target, basic, body,
    field::{Field, Found, MAX_FIELDS},
    form,
    graphql::Mutation,
    invalid::header_name,
    scope::Scope,
};

/// As long as a DNS name can be. Each lock stores its host.
const MAX_HOST: usize = 255;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub account: Account,
    /// False if the application could answer with a success without checking this name's password.
    pub provable: bool,
}

#[derive(Clone, Debug)]
pub struct Reader {
    source: Source,
    /// All that is looked for in the body and the query. An account's field comes first.
    fields: Vec<Field>,
    formats: Vec<Format>,
    scope: Option<Scope>,
    case_sensitive: bool,
    fold: Fold,
    checked_if: Vec<Condition>,
    exempt_if: Vec<Condition>,
}

#[derive(Clone, Debug)]
enum Source {
    Body,
    Query,
    Header(String),
    Basic,
    Graphql(Mutation),
}

#[derive(Clone, Debug)]
struct Condition {
    field: usize,
    values: Vec<String>,
}

/// What the request holds of a reader's fields. Where both places have a field, they agree.
#[derive(Default)]
pub(super) struct Fields<'a> {
    pub body: Found<'a>,
    pub query: Found<'a>,
}

impl Reader {
    pub fn new(settings: ReaderSettings, route: &Route) -> Result<Self, Invalid> {
        let (source, field) = match &settings.account {
            AccountSource::Field(name) => (Source::Body, Some(Field::new("account", name)?)),
            AccountSource::Query(name) => (Source::Query, Some(Field::new("account", name)?)),
            AccountSource::Header(name) => (Source::Header(header_name("account", name)?), None),
            AccountSource::Basic => (Source::Basic, None),
            AccountSource::Graphql { field, argument } => {
                (Source::Graphql(Mutation::new(field, argument)?), None)
            }
        };
        let mut fields = Vec::from_iter(field);
        let scope = settings
            .scope
            .map(|scope| Scope::new(&scope, route, &mut fields))
            .transpose()?;
        let checked_if = conditions("checked_if", settings.checked_if, &mut fields)?;
        let exempt_if = conditions("exempt_if", settings.exempt_if, &mut fields)?;
        let formats = if settings.formats.is_empty() {
            vec![Format::Json]
        } else {
            settings.formats
        };
        if matches!(source, Source::Graphql(_)) && (!fields.is_empty() || formats != [Format::Json])
        {
            let problem = "a GraphQL gate reads only its argument, from JSON; remove `formats`, \
                           `checked_if`, `exempt_if` and any scope from a field or the query";
            return Err(Invalid::new("account", problem));
        }
        Ok(Self {
            source,
            fields,
            formats,
            scope,
            case_sensitive: settings.case_sensitive,
            fold: settings.fold,
            checked_if,
            exempt_if,
        })
    }

    pub fn case_sensitive(&self) -> bool {
        self.case_sensitive
    }

    pub fn fold(&self) -> Fold {
        self.fold
    }

    pub fn scoped(&self) -> bool {
        self.scope.is_some()
    }

    pub fn takes_forms(&self) -> bool {
        self.formats.iter().any(|format| *format != Format::Json)
    }

    /// Whether it reads the name from a Basic credential, and the request may hold one.
    pub fn finds_basic(&self, request: &Request) -> bool {
        matches!(self.source, Source::Basic) && basic::user_name(&request.headers) != Ok(None)
    }

    /// The account that a request with this name and scope would try.
    pub fn account(&self, name: &str, scope: &str) -> Result<Account, Refusal> {
        match &self.scope {
            Some(source) => Account::under(self.fold, name, &source.accept(scope)?),
            None if scope.is_empty() => Account::under(self.fold, name, ""),
            None => Err(Refusal::Scope),
        }
    }

    /// `None` if the request is provably not a password attempt.
    pub fn read(
        &self,
        request: &Request,
        target: &Target,
        matched: &Match,
    ) -> Result<Option<Attempt>, Refusal> {
        let fields = self.scan(request, target)?;
        let mut provable = matched.exact
            && !fields.body.overrides_method
            && !fields.query.overrides_method
            && fields.meet(&self.checked_if);
        let name: Option<Cow<str>> = match &self.source {
            // An application that ignores the place where the name stands would see no name.
            Source::Body | Source::Query if fields.either(0).is_none() => None,
            Source::Body => Some(fields.body.get(0).ok_or(Refusal::NoName)?.into()),
            Source::Query => Some(fields.query.get(0).ok_or(Refusal::NoName)?.into()),
            Source::Header(name) => {
                let text = request.headers.only(name)?.map(str::from_utf8).transpose();
                text.map_err(|_| Refusal::NotText)?.map(Cow::from)
            }
            Source::Basic => match basic::user_name(&request.headers)? {
                Some(name) => Some(name.into()),
                None => return Ok(None),
            },
            Source::Graphql(mutation) => match mutation.read(request, target)? {
                Some(login) => {
                    provable &= login.provable;
                    Some(login.name.into())
                }
                None => return Ok(None),
            },
        };
        let Some(name) = name else {
            let is_exempt = !self.exempt_if.is_empty() && fields.meet(&self.exempt_if);
            return if is_exempt {
                Ok(None)
            } else {
                Err(Refusal::NoName)
            };
        };
        if target.host().len() > MAX_HOST {
            return Err(Refusal::HostTooLong);
        }
        let scope = match &self.scope {
            Some(scope) => scope.read(&request.headers, target, &fields)?,
            None => Cow::Borrowed(""),
        };
        let account = Account::under(self.fold, &name, &scope)?;
        Ok(Some(Attempt { account, provable }))
    }

    fn scan<'a>(&self, request: &Request<'a>, target: &Target<'a>) -> Result<Fields<'a>, Refusal> {
        if self.fields.is_empty() {
            return Ok(Fields::default());
        }
        let body = body::scan(request, &self.formats, &self.fields)?;
        let query = form::scan(target.query, &self.fields)?;
        let mut pairs = body.values.iter().zip(&query.values);
        if pairs.any(|pair| matches!(pair, (Some(one), Some(other)) if one != other)) {
            return Err(Refusal::QueryDisagrees);
        }
        Ok(Fields { body, query })
    }
}

impl Fields<'_> {
    fn either(&self, index: usize) -> Option<&str> {
        self.body.get(index).or(self.query.get(index))
    }

    fn meet(&self, conditions: &[Condition]) -> bool {
        conditions.iter().all(|Condition { field, values }| {
            self.either(*field)
                .is_some_and(|given| values.iter().any(|value| value == given))
        })
    }
}

fn conditions(
    key: &'static str,
    written: Conditions,
    fields: &mut Vec<Field>,
) -> Result<Vec<Condition>, Invalid> {
    let condition = |(name, values): (String, super::OneOrMany<String>)| {
        if fields.len() == MAX_FIELDS {
            let problem = format!("a gate reads at most {MAX_FIELDS} fields in all; name fewer");
            return Err(Invalid::new(key, problem));
        }
        fields.push(Field::new(key, &name)?);
        Ok(Condition {
            field: fields.len() - 1,
            values: values.0,
        })
    };
    written.into_iter().map(condition).collect()
}
