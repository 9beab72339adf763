//! Which requests a gate counts, and which of those can succeed.

use super::{
    Invalid, Target, normal_host,
    request::strip_prefix_ignore_case,
    target::{normal_path, segments},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Match {
    /// The configured path and method, spelled as configured. Only such a request can succeed.
    pub exact: bool,
}

/// A login gate's path, methods and hosts.
#[derive(Clone, Debug)]
pub struct Route {
    path: String,
    normal: Vec<Vec<u8>>,
    methods: Vec<String>,
    hosts: Hosts,
    subpaths: bool,
}

impl Route {
    /// In `path`, `*` stands for one segment and a final `**` for any number.
    pub fn new(
        path: &str,
        methods: &[String],
        hosts: &[String],
        subpaths: bool,
    ) -> Result<Self, Invalid> {
        let stem = path.strip_suffix("**").filter(|stem| stem.ends_with('/'));
        let normal = normal_segments("path", stem.unwrap_or(path))?;
        if normal
            .iter()
            .any(|segment| segment.contains(&b'*') && segment != b"*")
        {
            let problem = "use `*` only for a whole segment, and `**` only for the last";
            return Err(Invalid::new("path", problem));
        }
        if methods.is_empty()
            || methods
                .iter()
                .any(|name| name.parse::<http::Method>().is_err())
        {
            let problem = r#"list at least one HTTP method, such as ["POST"], or ["*"] for all"#;
            return Err(Invalid::new("methods", problem));
        }
        Ok(Self {
            path: path.to_owned(),
            normal,
            methods: methods
                .iter()
                .map(|name| name.to_ascii_uppercase())
                .collect(),
            hosts: Hosts::new(hosts)?,
            subpaths: subpaths || stem.is_some(),
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn methods(&self) -> &[String] {
        &self.methods
    }

    pub fn hosts(&self) -> &[String] {
        &self.hosts.0
    }

    /// `host` is as [`normal_host`] gives it.
    pub fn serves(&self, host: &str) -> bool {
        self.hosts.include(host)
    }

    pub fn subpaths(&self) -> bool {
        self.subpaths
    }

    /// Whether the path ends in `**`.
    pub fn is_tree(&self) -> bool {
        self.path.ends_with("**")
    }

    pub fn matches(&self, target: &Target) -> Option<Match> {
        if !self.hosts.include(target.host()) || !target.readings().any(|path| self.covers(path)) {
            return None;
        }
        let listed = self
            .methods
            .iter()
            .any(|name| name == "*" || name.as_bytes() == target.method);
        let only_reads = matches!(target.method, b"GET" | b"HEAD" | b"OPTIONS");
        if only_reads && !listed && !target.method_overridden {
            return None;
        }
        // Servers answer these two without looking at credentials.
        let unchecked = matches!(target.method, b"OPTIONS" | b"TRACE");
        let exact = listed
            && !unchecked
            && !target.method_overridden
            && self.is_spelled(target.path)
            && target.readings().all(|path| self.covers(path));
        Some(Match { exact })
    }

    /// Whether the segment at this position, counted from 1, is a `*`.
    pub(super) fn varies_at(&self, position: usize) -> bool {
        let segment = position
            .checked_sub(1)
            .and_then(|index| self.normal.get(index));
        segment.is_some_and(|segment| segment == b"*")
    }

    fn covers(&self, path: &[u8]) -> bool {
        let mut given = segments(path);
        starts_with(&self.normal, &mut given, is_format_suffix)
            && (self.subpaths || given.next().is_none())
    }

    fn is_spelled(&self, path: &[u8]) -> bool {
        let mut given = path.split(|&byte| byte == b'/');
        for wanted in self.path.split('/') {
            match (wanted, given.next()) {
                ("**", _) => return true,
                ("*", Some([_, ..])) => {}
                (_, Some(segment)) if segment == wanted.as_bytes() => {}
                _ => return false,
            }
        }
        given.next().is_none()
    }
}

/// An API gate's path prefix and hosts.
#[derive(Clone, Debug)]
pub struct Prefix {
    path: String,
    normal: Vec<Vec<u8>>,
    hosts: Hosts,
}

impl Prefix {
    pub fn new(prefix: &str, hosts: &[String]) -> Result<Self, Invalid> {
        if prefix.contains('*') {
            let problem = "a prefix already covers all that follows it; remove the `*`";
            return Err(Invalid::new("prefix", problem));
        }
        Ok(Self {
            path: prefix.to_owned(),
            normal: normal_segments("prefix", prefix)?,
            hosts: Hosts::new(hosts)?,
        })
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn hosts(&self) -> &[String] {
        &self.hosts.0
    }

    pub fn matches(&self, target: &Target) -> Option<Match> {
        let may_follow = |rest: &[u8]| !self.path.ends_with('/') || is_format_suffix(rest);
        let covers = |path| starts_with(&self.normal, &mut segments(path), may_follow);
        (self.hosts.include(target.host()) && target.readings().any(covers)).then(|| Match {
            exact: target.path.starts_with(self.path.as_bytes()) && target.readings().all(covers),
        })
    }
}

/// Takes `wanted` off the front of `given`. `may_follow` judges what is left of the last segment.
fn starts_with<'a>(
    wanted: &[Vec<u8>],
    given: &mut impl Iterator<Item = &'a [u8]>,
    may_follow: impl Fn(&[u8]) -> bool,
) -> bool {
    wanted.iter().enumerate().all(|(index, name)| {
        given.next().is_some_and(|segment| {
            name == b"*"
                || strip_prefix_ignore_case(segment, name).is_some_and(|rest| {
                    rest.is_empty() || (index + 1 == wanted.len() && may_follow(rest))
                })
        })
    })
}

fn is_format_suffix(rest: &[u8]) -> bool {
    rest.starts_with(b".")
}

fn normal_segments(key: &'static str, path: &str) -> Result<Vec<Vec<u8>>, Invalid> {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !b"?#;\\".contains(&byte);
    let is_normal = !path.contains("//") && !path.split('/').any(|part| matches!(part, "." | ".."));
    if !(path.starts_with('/') && path.bytes().all(is_allowed) && is_normal) {
        let problem = format!(
            "{path:?} is not a plain path; start it with \"/\", percent-encode what is not ASCII, \
             and leave out any query, \";\", \"//\" or \"..\""
        );
        return Err(Invalid::new(key, problem));
    }
    Ok(segments(&normal_path(path.as_bytes()))
        .map(<[u8]>::to_vec)
        .collect())
}

/// Empty means every host.
#[derive(Clone, Debug)]
struct Hosts(Vec<String>);

impl Hosts {
    fn new(hosts: &[String]) -> Result<Self, Invalid> {
        let normal = |host: &String| {
            let name = host.strip_prefix("*.").unwrap_or(host);
            if name.is_ascii() && !name.contains('*') && url::Host::parse(name).is_ok() {
                return Ok(normal_host(host.as_bytes()).into_owned());
            }
            let problem = format!(
                "{host:?} is not a host; write \"example.com\" or \"*.example.com\", \
                 in ASCII, with no scheme or port"
            );
            Err(Invalid::new("hosts", problem))
        };
        hosts.iter().map(normal).collect::<Result<_, _>>().map(Self)
    }

    fn include(&self, host: &str) -> bool {
        self.0.is_empty()
            || self.0.iter().any(|listed| match listed.strip_prefix('*') {
                Some(suffix) => host.ends_with(suffix),
                None => listed == host,
            })
    }
}
