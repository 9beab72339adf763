//! What a browser would carry from a login page to its POST: cookies and CSRF tokens.

use cookie::Cookie;
use regex::Regex;

const MAX_PAGE: usize = 512 * 1024;
const MAX_HIDDEN_FIELDS: usize = 32;

#[derive(Default)]
pub struct FormPage {
    pub cookies: Vec<String>,
    pub hidden_fields: Vec<(String, String)>,
}

impl FormPage {
    pub async fn read(mut reply: reqwest::Response) -> anyhow::Result<Self> {
        let cookies = (reply.headers().get_all("set-cookie").iter())
            .filter_map(|line| Cookie::parse(line.to_str().ok()?).ok())
            .map(|cookie| cookie.stripped().to_string())
            .collect();
        let mut page = Vec::new();
        while page.len() < MAX_PAGE
            && let Some(chunk) = reply.chunk().await?
        {
            page.extend_from_slice(&chunk);
        }
        Ok(Self {
            cookies,
            hidden_fields: hidden_fields(&String::from_utf8_lossy(&page))?,
        })
    }
}

/// Frameworks write these inputs in one plain form, which does not call for an HTML parser.
fn hidden_fields(page: &str) -> Result<Vec<(String, String)>, regex::Error> {
    let input = Regex::new(r#"(?i)<input\b[^>]*\btype=["']?hidden[^>]*>"#)?;
    let attribute = |name: &str| Regex::new(&format!(r#"\s{name}=["']([^"']*)"#));
    let (name, value) = (attribute("name")?, attribute("value")?);
    let read =
        |pattern: &Regex, tag: &str| Some(pattern.captures(tag)?.get(1)?.as_str().to_owned());
    let fields = input
        .find_iter(page)
        .filter_map(|tag| read(&name, tag.as_str()).zip(read(&value, tag.as_str())));
    Ok(fields.take(MAX_HIDDEN_FIELDS).collect())
}
