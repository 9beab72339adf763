mod bodies;
mod clients;
mod graphql;
mod keys;
mod names;
mod properties;
mod routes;
mod sources;

use super::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=XyZ";
const ALL_FORMATS: &str = r#"formats = ["json", "form", "multipart"]"#;

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|item| (*item).to_owned()).collect()
}

fn headers<'a>(pairs: &[(&'a str, &'a str)]) -> Headers<'a> {
    Headers(
        pairs
            .iter()
            .map(|(name, value)| (name.as_bytes(), value.as_bytes()))
            .collect(),
    )
}

fn post<'a>(path: &'a str, pairs: &[(&'a str, &'a str)], body: &'a [u8]) -> Request<'a> {
    Request {
        method: b"POST",
        path: path.as_bytes(),
        host: b"a.example.com",
        https: true,
        headers: headers(pairs),
        body,
    }
}

/// Parts as (headers, value), between the boundaries of [`MULTIPART`].
fn multipart(parts: &[(&str, &str)]) -> String {
    let parts = parts
        .iter()
        .map(|(head, value)| format!("--XyZ\r\n{head}\r\n\r\n{value}\r\n"));
    format!("{}--XyZ--\r\n", parts.collect::<String>())
}

#[derive(Debug)]
struct Gate {
    route: Route,
    reader: Reader,
}

impl Gate {
    fn new(settings: &str) -> Self {
        Self::at("/login", &[], settings).unwrap()
    }

    fn at(path: &str, hosts: &[&str], settings: &str) -> Result<Self, Invalid> {
        let route = Route::new(path, &strings(&["POST"]), &strings(hosts), false)?;
        let reader = Reader::new(toml::from_str(settings).unwrap(), &route)?;
        Ok(Self { route, reader })
    }

    fn read(&self, request: &Request) -> Result<Option<Attempt>, Refusal> {
        let target = Target::new(request);
        self.reader
            .read(request, &target, &self.route.matches(&target).unwrap())
    }

    fn attempt(
        &self,
        path: &str,
        content_type: &str,
        body: &str,
    ) -> Result<Option<Attempt>, Refusal> {
        self.read(&post(
            path,
            &[("content-type", content_type)],
            body.as_bytes(),
        ))
    }

    fn name(&self, content_type: &str, body: &str) -> Result<String, Refusal> {
        self.attempt("/login", content_type, body).map(name_of)
    }
}

fn name_of(attempt: Option<Attempt>) -> String {
    attempt.unwrap().account.name().to_owned()
}
