//! Input: two lists of patterns and a path, a line each, with spaces between patterns.
#![no_main]

use std::ops::ControlFlow;

use fleet::model::RepoPath;
use fleet::pattern::{PatternSet, candidates, escape};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [left, right, path] = text.splitn(3, '\n').collect::<Vec<_>>()[..] else {
        return;
    };
    let [Ok(left), Ok(right)] = [left, right].map(|list| PatternSet::parse(list.split(' '))) else {
        return;
    };
    let literal = PatternSet::parse([escape(path)]).ok();
    let is_plain = |name: &str| !matches!(name, "" | ".");
    let literal = literal.filter(|_| path.split('/').all(is_plain));
    let path = RepoPath::new(path);
    assert!(literal.as_ref().is_none_or(|it| it.matches(&path)));

    match left.overlap(&right, &PatternSet::default()) {
        Ok(Some(overlap)) => {
            assert!(left.matches(&overlap.path) && right.matches(&overlap.path));
            let mut is_indexed = false;
            candidates([&left], [&right], |_, _| {
                is_indexed = true;
                ControlFlow::Break(())
            });
            assert!(is_indexed);
        }
        Ok(None) => assert!(!(literal.is_some() && left.matches(&path) && right.matches(&path))),
        Err(_) => {}
    }
});
