use std::collections::BTreeSet;
use std::ops::ControlFlow;

use proptest::prelude::{Strategy, prop, prop_assert, prop_assert_eq, proptest};
use proptest::test_runner::{Config, RngSeed};

use super::{Pattern, PatternError, PatternSet, TooComplex, candidates, escape};
use crate::model::RepoPath;

fn set(texts: &[&str]) -> PatternSet {
    PatternSet::parse(texts).unwrap()
}

#[track_caller]
fn check(patterns: &[&str], matched: &[&str], missed: &[&str]) {
    for path in matched.iter().chain(missed) {
        let found = set(patterns).matches(&RepoPath::new(path));
        assert_eq!(found, matched.contains(path), "{patterns:?} on {path}");
    }
}

fn example(a: &[&str], b: &[&str]) -> Option<String> {
    let overlap = set(a).overlap(&set(b), &PatternSet::default()).unwrap();
    overlap.map(|overlap| overlap.path.to_string())
}

#[test]
fn double_star_crosses_any_number_of_folders_and_dotfiles_match() {
    check(
        &["src/**/*.ts"],
        &["src/a.ts", "src/.a.ts", "src/.x/y/a.ts"],
        &["a.ts", "src/a.tsx", "srca.ts"],
    );
    check(&["src/**.ts"], &["src/a.ts", "src/x/y/a.ts"], &["a.ts"]);
    check(
        &["**/api/**"],
        &["api/a", "x/api/y/z"],
        &["api", "x/api", "rapid/a"],
    );
    check(
        &["**/test_*.py"],
        &["test_a.py", "a/test_\n.py"],
        &["test_a/b.py"],
    );
    check(&["src/*.ts"], &["src/a.ts"], &["src/x/a.ts"]);
}

#[test]
fn brackets_and_parentheses_are_ordinary() {
    check(
        &["app/(shop)/[id]/"],
        &["app/(shop)/[id]/page.tsx"],
        &["app/(shop)/i/page.tsx"],
    );
    check(&["**/[id]/?.ts"], &["app/[id]/a.ts"], &["app/i/a.ts"]);
}

#[test]
fn question_mark_is_one_character() {
    check(
        &["?.md"],
        &["a.md", "é.md", "日.md", "🦀.md"],
        &["ab.md", ".md", "/.md"],
    );
    check(&["??.md"], &["éa.md"], &["é.md", "日.md"]);
    assert_eq!(example(&["??"], &["é*", "!é?*"]), None);
}

#[test]
fn paths_need_not_be_utf8() {
    let latin = RepoPath::new(b"docs/caf\xE9.\xFF\xFD");
    for pattern in ["docs/", "*/*", "**/caf?.*", "docs/caf*"] {
        assert!(set(&[pattern]).matches(&latin), "{pattern}");
    }
    assert!(!set(&["docs/café.*"]).matches(&latin));
}

#[test]
fn an_exclusion_holds_wherever_it_is_in_the_list() {
    check(
        &["!**/*.test.ts", "src/"],
        &["src/a.ts"],
        &["src/a.test.ts"],
    );
    check(&["!a"], &[], &["a", "b"]);
    check(&["\\!a", "./!b"], &["!a", "!b"], &["a"]);
}

#[test]
fn choices_nest_and_may_be_empty() {
    check(
        &["{src/,a{,.{c,h}}}"],
        &["src/x/y", "a", "a.c", "a.h"],
        &["a.", "src"],
    );
    check(&["{a,}"], &["a"], &["b"]);
}

#[test]
fn a_bare_name_owns_what_is_below_only_where_it_is_a_folder() {
    let patterns =
        set(&["src", "!src/gen", "new"]).with_folders(|path| path.as_bytes().starts_with(b"src"));
    let matches = |path| patterns.matches(&RepoPath::new(path));
    assert!(matches("src/a") && matches("new"));
    assert!(!matches("src/gen/a") && !matches("new/a"));
}

#[test]
fn a_leading_dot_or_slash_is_dropped() {
    let patterns = set(&["./src/", "/a", "!./b", "."]);
    assert_eq!(
        patterns.texts().collect::<Vec<_>>(),
        ["src/", "a", "!b", "**"]
    );
}

#[test]
fn bad_patterns_are_refused() {
    let cases = [
        ("", PatternError::Empty),
        ("!", PatternError::Empty),
        ("a/../b", PatternError::Parent),
        ("{a,.}./{b,c}", PatternError::Parent),
        ("a/.Git/config", PatternError::Git),
        ("a{b", PatternError::UnclosedBrace),
        ("a}", PatternError::UnopenedBrace),
        ("src\\api", PatternError::Backslash),
        ("a\0", PatternError::Nul),
        (&"a".repeat(5000), PatternError::TooLong),
        (&"{a,b}".repeat(40), PatternError::TooManyChoices),
        (&"a**".repeat(40), PatternError::TooManyChoices),
        (&"{".repeat(2000), PatternError::TooManyChoices),
    ];
    for (text, error) in cases {
        assert_eq!(Pattern::parse(text).unwrap_err(), error, "{text}");
    }
}

#[test]
fn an_escaped_path_is_a_literal() {
    let path = "!a*/{b,c}?\\d [e]";
    let literals: Vec<_> = set(&[&escape(path)]).literals().collect();
    assert_eq!(literals, [RepoPath::new(path)]);
}

#[test]
fn prefixes_are_the_outermost_literal_paths() {
    let prefixes = set(&["src/a*/b", "src/x/", "src.rs", "{docs,web}/*.md", "!**/x"]).prefixes();
    assert_eq!(
        prefixes,
        ["docs", "src", "src.rs", "web"].map(RepoPath::new)
    );
    assert_eq!(set(&["src/", "*.md"]).prefixes(), [RepoPath::new("")]);
}

#[test]
fn examples_look_like_real_paths() {
    let path = |a, b| example(&[a], &[b]).unwrap();
    assert_eq!(path("src/", "**/*.rs"), "src/example.rs");
    assert_eq!(path("src/", "src/api/"), "src/api/example");
    assert_eq!(path("**/test_*", "*/*.py"), "example/test_example.py");
    assert_eq!(path("**/*_test.go", "pkg/"), "pkg/example_test.go");
    assert_eq!(path("**/.env", "web/"), "web/.env");
    assert_eq!(example(&["*"], &["**", "!?"]).unwrap(), "xx");
}

#[test]
fn paths_that_git_cannot_hold_are_no_overlap() {
    assert_eq!(example(&[".gi?"], &["*t"]), None);
    assert_eq!(example(&[".?/a"], &["?./a"]), None);
}

#[test]
fn patterns_too_complex_to_compare_are_not_called_disjoint() {
    let complex = set(&[&format!("*a{}", "?".repeat(30))]);
    assert_eq!(
        complex.overlap(&set(&["b*"]), &PatternSet::default()),
        Err(TooComplex)
    );
    assert!(complex.matches(&RepoPath::new("a".repeat(31))));
}

#[test]
fn the_pairs_of_two_lists_share_one_limit() {
    let large = set(&[&format!("*/{}", "?".repeat(400))]);
    let against = |count: usize| {
        let names = PatternSet::parse((1..=count).map(|n| "?".repeat(n % 5 + 1))).unwrap();
        large.overlap(&names, &PatternSet::default())
    };
    assert_eq!(against(3), Ok(None));
    assert_eq!(against(500), Err(TooComplex));
}

#[test]
fn the_index_leaves_few_pairs_whatever_part_is_literal() {
    let shapes: [&[&str]; 6] = [
        &["src/mN/", "tests/mN.rs"],
        &["**/mN.rs", "**/*.eN"],
        &["**/mN/*.rs", "**/tN_*.py"],
        &["src/*/mN/**"],
        &["src/mN/*.ts", "**/mN.md"],
        &["**/m/**/N/*/x"],
    ];
    let numbered = |texts: &[&str]| -> Vec<PatternSet> {
        let set = |n: usize| {
            PatternSet::parse(texts.iter().map(|text| text.replace('N', &n.to_string())))
        };
        (1000..1500).map(|n| set(n).unwrap()).collect()
    };
    let pairs = |left: &[PatternSet], right: &[PatternSet]| {
        let mut pairs = 0;
        candidates(left, right, |left, right| {
            pairs += left.len() * right.len();
            ControlFlow::Continue(())
        });
        pairs
    };
    for texts in shapes {
        let sets = numbered(texts);
        assert_eq!(pairs(&sets, &sets), 500 * texts.len(), "{texts:?}");
    }
    assert_eq!(
        pairs(&numbered(&["**/mN/**"]), &numbered(&["src/mN/lib.rs"])),
        500
    );
}

/// The rules, said as plainly as can be, for a pattern with no braces.
fn plainly_matches(pattern: &[char], path: &[char], at_name_start: bool) -> bool {
    let after = |skip: usize, rest, at_start| plainly_matches(rest, &path[skip..], at_start);
    match pattern {
        [] => path.is_empty(),
        ['/'] => path.first() == Some(&'/'),
        ['*', '*', '/', rest @ ..] if at_name_start => {
            rest.is_empty()
                || (0..=path.len()).any(|n| (n == 0 || path[n - 1] == '/') && after(n, rest, true))
        }
        ['*', '*', rest @ ..] => (0..=path.len()).any(|n| after(n, rest, false)),
        ['*', rest @ ..] => {
            (0..=path.len()).any(|n| !path[..n].contains(&'/') && after(n, rest, false))
        }
        ['?', rest @ ..] => path.first().is_some_and(|&c| c != '/') && after(1, rest, false),
        [c, rest @ ..] => path.first() == Some(c) && after(1, rest, *c == '/'),
    }
}

fn plainly_in(list: &[String], path: &RepoPath) -> bool {
    fn any_choice(pattern: &str, path: &[char]) -> bool {
        let Some((head, rest)) = pattern.split_once('{') else {
            return plainly_matches(&pattern.chars().collect::<Vec<_>>(), path, true);
        };
        let (choices, tail) = rest.split_once('}').unwrap();
        choices
            .split(',')
            .any(|choice| any_choice(&format!("{head}{choice}{tail}"), path))
    }
    let path: Vec<_> = path.to_string().chars().collect();
    let hit = |excludes| {
        let mut patterns = list.iter().filter(|text| text.starts_with('!') == excludes);
        patterns.any(|text| any_choice(text.trim_start_matches('!'), &path))
    };
    hit(false) && !hit(true)
}

fn small_paths() -> Vec<RepoPath> {
    let names = ["a", "é", "z", "aé", "éa", "aa"];
    let mut paths: Vec<String> = names.map(String::from).into();
    for n in 0..names.len() * (1 + names.len()) {
        paths.extend(names.map(|name| format!("{}/{name}", paths[n])));
    }
    paths.sort();
    paths.iter().map(RepoPath::new).collect()
}

fn lists() -> impl Strategy<Value = Vec<String>> {
    let names = [
        "a",
        "é",
        "aé",
        "*",
        "**",
        "**",
        "?",
        "??",
        "a*",
        "*é",
        "*a*",
        "a**",
        "?a",
        "{a,é}",
        "{a/é,*a}",
        "é{,a}",
    ];
    let names = prop::collection::vec(prop::sample::select(names.to_vec()), 1..4);
    let pattern = (names, prop::bool::weighted(0.2))
        .prop_map(|(names, folder)| names.join("/") + if folder { "/" } else { "" });
    let some = |count| prop::collection::vec(pattern.clone(), count);
    (some(1..3), some(0..3)).prop_map(|(mut list, excluded)| {
        list.extend(excluded.iter().map(|text| format!("!{text}")));
        list
    })
}

fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn matching_and_overlap_agree_with_brute_force(a in lists(), b in lists()) {
        let (ours, theirs) = (PatternSet::parse(&a).unwrap(), PatternSet::parse(&b).unwrap());
        let paths = small_paths();
        let matched: Vec<_> = paths.iter().filter(|path| plainly_in(&a, path)).collect();
        prop_assert_eq!(&ours.select(&paths).collect::<Vec<_>>(), &matched);
        match ours.overlap(&theirs, &PatternSet::default()).unwrap() {
            Some(overlap) => {
                let [first, second] = overlap.patterns;
                for list in [&a[..], &b[..], &a[first..=first], &b[second..=second]] {
                    // The plain rules know only characters, and some lists meet only on stray bytes.
                    let stray = str::from_utf8(overlap.path.as_bytes()).is_err();
                    prop_assert!(stray || plainly_in(list, &overlap.path), "{:?} on {}", list, overlap.path);
                }
                prop_assert!(ours.matches(&overlap.path) && theirs.matches(&overlap.path));
            }
            None => prop_assert_eq!(matched.into_iter().find(|path| plainly_in(&b, path)), None),
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn the_index_misses_no_pair(lists in prop::collection::vec(lists(), 120)) {
        let paths = small_paths();
        let sets: Vec<_> = lists.iter().map(|list| PatternSet::parse(list).unwrap()).collect();
        let matched: Vec<BTreeSet<_>> = sets.iter().map(|set| set.select(&paths).collect()).collect();
        let mut offered = vec![vec![false; sets.len()]; sets.len()];
        candidates(&sets, &sets, |left, right| {
            for &a in left {
                right.iter().for_each(|&b| offered[a][b] = true);
            }
            ControlFlow::Continue(())
        });
        for (a, b) in (0..sets.len()).flat_map(|a| (0..sets.len()).map(move |b| (a, b))) {
            prop_assert!(offered[a][b] || matched[a].is_disjoint(&matched[b]), "{:?} {:?}", lists[a], lists[b]);
        }
    }
}
