//! Markdown tables, printed a row at a time, and the chart.

use std::fmt::Write;

pub fn table(title: &str, columns: &[&str]) {
    println!("\n### {title}\n");
    println!("| {} |", columns.join(" | "));
    println!("|---|{}", "---:|".repeat(columns.len() - 1));
}

pub fn row(label: &str, cells: &[String]) {
    println!("| {label} | {} |", cells.join(" | "));
}

/// Rounded, with commas between the thousands.
pub fn whole(number: f64) -> String {
    let digits = format!("{number:.0}");
    let mut text = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

pub fn megabytes(bytes: f64) -> String {
    format!("{:.1}", bytes / 1e6)
}

/// Calls a second at one kind of work.
pub struct Comparison {
    pub work: &'static str,
    pub ours: f64,
    pub peer: f64,
}

pub fn chart(comparisons: &[Comparison], peer_name: &str) -> Result<String, std::fmt::Error> {
    const LEFT: f64 = 250.0;
    const LONGEST: f64 = 380.0;
    const COLOURS: [&str; 2] = ["#1f6feb", "#9aa4b1"];
    let most = (comparisons.iter().flat_map(|c| [c.ours, c.peer])).fold(1.0, f64::max);
    let height = 56 + 52 * comparisons.len();
    let peer_name = minijinja::HtmlEscape(peer_name).to_string();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" viewBox="0 0 760 {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Calls a second: Portcullis and {peer_name}</title>
<rect width="100%" height="100%" fill="#fff"/>
<text x="238" y="28" text-anchor="end" font-weight="bold">Calls a second</text>
"##
    );
    let mut bar = |x: f64, y: usize, width: f64, colour: &str, label: &str| {
        let (after, baseline) = (x + width + 6.0, y + 14);
        writeln!(
            svg,
            r#"<rect x="{x}" y="{y}" width="{width:.0}" height="18" fill="{colour}"/><text x="{after:.0}" y="{baseline}">{label}</text>"#
        )
    };
    bar(LEFT, 14, 18.0, COLOURS[0], "Portcullis")?;
    bar(LEFT + 110.0, 14, 18.0, COLOURS[1], &peer_name)?;
    let top = |index: usize| 52 + 52 * index;
    for (index, &Comparison { ours, peer, .. }) in comparisons.iter().enumerate() {
        let label = format!("{} ({:.1}×)", whole(ours), ours / peer);
        bar(LEFT, top(index), LONGEST * ours / most, COLOURS[0], &label)?;
        bar(
            LEFT,
            top(index) + 20,
            LONGEST * peer / most,
            COLOURS[1],
            &whole(peer),
        )?;
    }
    for (index, Comparison { work, .. }) in comparisons.iter().enumerate() {
        let y = top(index) + 24;
        writeln!(
            svg,
            r#"<text x="238" y="{y}" text-anchor="end">{work}</text>"#
        )?;
    }
    Ok(svg + "</svg>\n")
}
