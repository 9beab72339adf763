//! The HTTP requests of the simulated browsers and bots.

use crate::template::{ACCOUNT, SERIAL};

pub const HOST: &str = "www.example.com";
const BOUNDARY: &str = "----WebKitFormBoundary7MA4YWxkTrZu0gW";
const LARGEST_BODY: usize = 64 << 10;

type Headers = &'static [(&'static str, &'static str)];

const CHROME: Headers = &[
    (
        "user-agent",
        "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36",
    ),
    ("accept", "application/json, text/plain, */*"),
    ("accept-encoding", "gzip, deflate, br, zstd"),
    ("accept-language", "en-US,en;q=0.9"),
    ("origin", "https://www.example.com"),
    ("referer", "https://www.example.com/signin?next=%2Faccount"),
    (
        "sec-ch-ua",
        r#""Google Chrome";v="141", "Not?A_Brand";v="8", "Chromium";v="141""#,
    ),
    ("sec-ch-ua-mobile", "?0"),
    ("sec-ch-ua-platform", r#""Windows""#),
    ("sec-fetch-dest", "empty"),
    ("sec-fetch-mode", "cors"),
    ("sec-fetch-site", "same-origin"),
    ("priority", "u=1, i"),
    (
        "cookie",
        "_ga=GA1.1.1234567890.1760000000; csrftoken=Jq3vX0b8mN2kP5sT7wY9aC1dF4gH6jL8; theme=dark",
    ),
];
const SAFARI: Headers = &[
    (
        "user-agent",
        "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
    ),
    ("accept", "*/*"),
    ("accept-encoding", "gzip, deflate, br"),
    ("accept-language", "de-DE,de;q=0.9"),
    ("origin", "https://www.example.com"),
    ("referer", "https://www.example.com/signin"),
    ("sec-fetch-dest", "empty"),
    ("sec-fetch-mode", "cors"),
    ("sec-fetch-site", "same-origin"),
];
const PYTHON: Headers = &[
    ("user-agent", "python-requests/2.32.5"),
    ("accept", "*/*"),
    ("accept-encoding", "gzip, deflate"),
];
const ANDROID: Headers = &[("user-agent", "okhttp/4.12.0"), ("accept-encoding", "gzip")];

/// An account always comes with the same client, which also gives its name a form.
const CLIENTS: [(Headers, &str, &str); 4] = [
    (CHROME, "maria.garcia", "mail.example.com"),
    (SAFARI, "jw", "example.org"),
    (PYTHON, "Alex_Smith", "example.net"),
    (ANDROID, "chen", "students.university.example"),
];

#[derive(Clone, Copy)]
pub enum Shape {
    Json,
    LargeJson,
    NonAscii,
    Form,
    LargeForm,
    Multipart,
    ApiKey,
}

pub struct HttpRequest {
    pub method: &'static str,
    pub path: &'static str,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
}

impl Shape {
    /// One request for each kind of client, with blanks for the account.
    pub fn requests(self) -> impl Iterator<Item = HttpRequest> {
        CLIENTS.into_iter().map(move |(client, name, domain)| {
            let mut headers: Vec<_> = client.iter().map(|&(k, v)| (k, v.to_owned())).collect();
            let (method, path, body) = match self.content(&format!("{name}{ACCOUNT}@{domain}")) {
                Some((media_type, body)) => {
                    headers.push(("content-type", media_type));
                    headers.push(("content-length", body.len().to_string()));
                    ("POST", "/login", body)
                }
                None => {
                    let key = format!("Bearer sk_4f9c2b7e1a8d3c6b5e0f9a{ACCOUNT}");
                    headers.push(("authorization", key));
                    ("GET", "/v1/thing?expand=owner", String::new())
                }
            };
            HttpRequest {
                method,
                path,
                headers,
                body,
            }
        })
    }

    fn content(self, email: &str) -> Option<(String, String)> {
        let json = |email: &str, more: &str| {
            let body = format!(r#"{{{more}"email":"{email}","password":"pw{SERIAL}"}}"#);
            ("application/json".to_owned(), body)
        };
        let form = |more: &str| {
            let email = email.replace('@', "%40");
            let body = format!("{more}email={email}&password=pw{SERIAL}&remember=on");
            ("application/x-www-form-urlencoded".to_owned(), body)
        };
        // Many small fields cost a reader more than one long one. A form may have 500.
        let filler = |field: fn(usize) -> String| -> String {
            (0..(LARGEST_BODY - 256) / field(0).len())
                .map(field)
                .collect()
        };
        Some(match self {
            Self::Json => json(email, ""),
            Self::LargeJson => json(email, &filler(|n| format!(r#""f{n:04}":["value",1],"#))),
            Self::NonAscii => json(&format!("Zoë.Ångström.Ｗ山田.{email}"), ""),
            Self::Form => form(""),
            Self::LargeForm => form(&filler(|n| {
                format!("f{n:04}={}&", "some+value%21".repeat(11))
            })),
            Self::Multipart => {
                let part = |name: &str, value: &str| {
                    let disposition = format!(r#"Content-Disposition: form-data; name="{name}""#);
                    format!("--{BOUNDARY}\r\n{disposition}\r\n\r\n{value}\r\n")
                };
                let parts = part("email", email) + &part("password", SERIAL);
                let media_type = format!("multipart/form-data; boundary={BOUNDARY}");
                (media_type, format!("{parts}--{BOUNDARY}--\r\n"))
            }
            Self::ApiKey => return None,
        })
    }
}
