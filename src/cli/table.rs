//! Output that is safe to show in a terminal, whatever a stranger typed as a name.

use std::fmt::Write as _;
use std::io::{self, Write};

use serde::Serialize;

/// Escapes what could move the cursor, turn the text around or hide in it.
pub fn visible(text: &str) -> String {
    let escaped = text.escape_debug().to_string();
    escaped.replace("\\'", "'").replace("\\\"", "\"")
}

/// Columns are padded but for the last, so that is the place for text of uneven width.
pub fn print(header: &[&str], rows: &[Vec<String>]) -> io::Result<()> {
    let header = header.iter().map(ToString::to_string).collect();
    let rows = rows
        .iter()
        .map(|row| row.iter().map(|cell| visible(cell)).collect());
    let lines: Vec<Vec<String>> = std::iter::once(header).chain(rows).collect();
    let width = |column: usize| {
        lines
            .iter()
            .filter_map(|line| line.get(column))
            .map(|cell| cell.chars().count())
            .max()
    };
    let widths: Vec<_> = (0..).map_while(width).collect();

    let mut out = io::BufWriter::new(io::stdout().lock());
    for line in &lines {
        if let Some((last, cells)) = line.split_last() {
            for (cell, width) in cells.iter().zip(&widths) {
                write!(out, "{cell:width$}  ")?;
            }
            writeln!(out, "{last}")?;
        }
    }
    out.flush()
}

/// One line of ASCII. JSON alone would let C1 controls and direction marks through.
pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut line = String::new();
    for unit in serde_json::to_string(value)?.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') => line.push(byte.into()),
            _ => write!(line, "\\u{unit:04x}")?,
        }
    }
    Ok(writeln!(io::stdout(), "{line}")?)
}
