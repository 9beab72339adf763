use super::*;

fn folded(fold: Fold, name: &str) -> Result<String, Refusal> {
    Account::under(fold, name, "").map(|account| account.folded().to_owned())
}

#[test]
fn look_alikes_share_one_count() {
    for (plain, spellings) in [
        (
            "alice",
            &[
                "ALICE",
                " alice\t",
                "a lice",
                "ålice",
                "a\u{30a}lice",
                "ａｌｉｃｅ",
            ][..],
        ),
        (
            "alice",
            &[
                "al\u{200b}ice",
                "ali\u{ad}ce",
                "alıce",
                "ALİCE",
                "ałice",
                "𝐀lice",
                "\u{3164}alice",
            ],
        ),
        ("strase", &["strasse", "straße", "STRAẞE", "ſtrasse"]),
        ("soren39", &["Søren٣９", "soren³९"]),
        ("さくら", &["サクラ", "ｻｸﾗ"]),
        ("οδοσ", &["ΟΔΌΣ", "οδός"]),
    ] {
        for spelling in spellings {
            assert_eq!(
                folded(Fold::Standard, spelling).unwrap(),
                plain,
                "{spelling}"
            );
        }
    }
}

#[test]
fn characters_that_only_some_collations_take_for_letters_are_refused() {
    for name in ["\u{363}lice", "🅐lice", "alice❶", "ꜳron"] {
        assert_eq!(
            folded(Fold::Standard, name),
            Err(Refusal::AmbiguousName),
            "{name}"
        );
    }
}

#[test]
fn wordpress_counts_a_transliteration_with_its_letter() {
    for (one, other) in [
        ("bär", "baer"),
        ("åse", "aase"),
        ("đuro", "djuro"),
        ("ßam", "sam"),
    ] {
        assert_eq!(
            folded(Fold::Wordpress, one).unwrap(),
            folded(Fold::Wordpress, other).unwrap()
        );
    }
}

#[test]
fn different_names_stay_apart() {
    for name in [
        "a.lice",
        "a_lice",
        "alice+x",
        "al%41ice",
        "al<b>ice",
        "алиса",
        "山田",
    ] {
        assert_eq!(folded(Fold::Standard, name).unwrap(), name);
    }
}

#[test]
fn wordpress_markup_is_dropped_or_refused() {
    for name in [
        "al%41ice",
        "al<b>ice",
        "<I>al</I>ice<br/>",
        "al&amp;ice",
        "ål&#38;ice",
    ] {
        assert_eq!(folded(Fold::Wordpress, name).unwrap(), "alice", "{name}");
    }
    assert_eq!(
        folded(Fold::Wordpress, "r&d@example.com").unwrap(),
        "r&d@example.com"
    );
    for name in [
        "al%%4141ice",
        "al%4åice",
        "alice<x",
        "al<a b='>'>ice",
        "al<style>x</style>ice",
        "al&x&amp;ice",
        "al& ;ice",
    ] {
        assert_eq!(
            folded(Fold::Wordpress, name),
            Err(Refusal::AmbiguousName),
            "{name}"
        );
    }
    assert_eq!(folded(Fold::Wordpress, "<b>"), Err(Refusal::NoName));
}

#[test]
fn a_spelling_sets_aside_only_ascii_case_and_outer_spaces() {
    let account = Account::new(" Å Lice\t ", "").unwrap();
    assert_eq!(account.spelling(false), "Å lice\t");
    assert_eq!(account.spelling(true), " Å Lice\t ");
}

#[test]
fn debug_hides_the_name() {
    assert_eq!(
        format!("{:?}", Account::new("alice", "acme").unwrap()),
        "Account { .. }"
    );
}
