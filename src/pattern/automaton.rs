//! Shapes as automata. Matching and intersection start from one regular expression, so they agree.

use std::collections::HashSet;
use std::sync::{LazyLock, OnceLock};

use bstr::ByteVec;
use globset::GlobBuilder;
use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind, meta};

use super::shape::{DEEP, ONE, STAR};

const MAX_DFA_BYTES: usize = 2 << 20;
/// An automaton smaller than this takes no time worth counting to build.
const SMALL_DFA_BYTES: usize = 64 << 10;
/// The limit on comparing two lists. Each transition is a step, and so is each byte of a large DFA.
const MAX_STEPS: usize = 20_000_000;

/// One UTF-8 character, or a lone byte such as an accented letter of Latin-1.
const CHARACTER: &str =
    r"(?:[^/\x80-\xBF]|[\xC0-\xDF][\x80-\xBF]|[\xE0-\xEF][\x80-\xBF]{2}|[\xF0-\xF7][\x80-\xBF]{3})";

/// Paths that git cannot hold: those with a name that is empty, `.`, `..` or `.git`.
static IMPOSSIBLE: LazyLock<Automaton> =
    LazyLock::new(|| Automaton::from_regex(r"^(?:.*/)?(?:|\.|\.\.|\.(?i:git))(?:/.*)?$".into()));

static UTF8: LazyLock<Automaton> = LazyLock::new(|| Automaton::from_regex("^(?u:.)*$".into()));

/// The byte that an example path uses where any byte would match.
pub const FILLER: u8 = b'x';

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the patterns are too complex to compare")]
pub struct TooComplex;

/// The steps used by one comparison. A pattern can expand to a thousand shapes, which share the
/// limit.
#[derive(Default)]
pub struct StepBudget(usize);

impl StepBudget {
    fn spend(&mut self, steps: usize) -> Result<(), TooComplex> {
        self.0 += steps;
        (self.0 <= MAX_STEPS).then_some(()).ok_or(TooComplex)
    }
}

type Dfa = dense::DFA<Vec<u32>>;

#[derive(Debug)]
pub struct Automaton {
    regex: String,
    matcher: OnceLock<meta::Regex>,
    dfa: OnceLock<Result<Dfa, TooComplex>>,
}

impl Automaton {
    pub fn new(shape: &[u8]) -> Self {
        let mut glob = Vec::new();
        for &byte in shape {
            match byte {
                STAR => glob.push(b'*'),
                DEEP => glob.extend(b"**"),
                // globset's `?` matches one byte, not one character, so a NUL stands in until the
                // regex is built.
                ONE => glob.push(0),
                b'\\' | b'*' | b'?' | b'{' | b'}' | b'[' | b']' => glob.extend([b'\\', byte]),
                _ => glob.push(byte),
            }
        }
        let glob = GlobBuilder::new(&glob.into_string_lossy())
            .literal_separator(true)
            .backslash_escape(true)
            .build()
            .expect("all that is not a wildcard is escaped");
        Self::from_regex(glob.regex().replace('\0', CHARACTER))
    }

    fn from_regex(regex: String) -> Self {
        Self {
            regex,
            matcher: OnceLock::new(),
            dfa: OnceLock::new(),
        }
    }

    pub fn matches(&self, path: &[u8]) -> bool {
        let matcher = self.matcher.get_or_init(|| {
            let config = meta::Config::new().utf8_empty(false).nfa_size_limit(None);
            meta::Builder::new()
                .configure(config.dfa(false))
                .syntax(over_bytes())
                .build(&self.regex)
                .expect("globset writes valid expressions")
        });
        matcher.is_match(path)
    }

    fn dfa(&self) -> Result<&Dfa, TooComplex> {
        let dfa = self.dfa.get_or_init(|| {
            let config = dense::Config::new()
                .start_kind(StartKind::Anchored)
                .match_kind(MatchKind::All)
                .accelerate(false)
                .dfa_size_limit(Some(MAX_DFA_BYTES))
                .determinize_size_limit(Some(MAX_DFA_BYTES));
            dense::Builder::new()
                .configure(config)
                .syntax(over_bytes())
                .thompson(thompson::Config::new().utf8(false))
                .build(&self.regex)
                .map_err(|_| TooComplex)
        });
        dfa.as_ref().map_err(|error| *error)
    }
}

fn over_bytes() -> syntax::Config {
    syntax::Config::new()
        .unicode(false)
        .utf8(false)
        .dot_matches_new_line(true)
}

/// The shortest path that both of `wanted` match and none of `unwanted` does, in UTF-8 if any is.
pub fn shortest_path(
    wanted: [&Automaton; 2],
    unwanted: &[&Automaton],
    budget: &mut StepBudget,
) -> Result<Option<Vec<u8>>, TooComplex> {
    let Some(path) = search(&wanted, unwanted, budget)? else {
        return Ok(None);
    };
    if str::from_utf8(&path).is_ok() {
        return Ok(Some(path));
    }
    let readable = search(&[wanted[0], wanted[1], &UTF8], unwanted, budget);
    Ok(readable.ok().flatten().or(Some(path)))
}

fn search(
    wanted: &[&Automaton],
    unwanted: &[&Automaton],
    budget: &mut StepBudget,
) -> Result<Option<Vec<u8>>, TooComplex> {
    let all = wanted.iter().chain(unwanted).copied().chain([&*IMPOSSIBLE]);
    let mut dfas = Vec::new();
    for automaton in all {
        let dfa = automaton.dfa()?;
        budget.spend(dfa.memory_usage().saturating_sub(SMALL_DFA_BYTES))?;
        dfas.push(dfa);
    }
    let alphabet = alphabet(&dfas);
    let anchored = start::Config::new().anchored(Anchored::Yes);
    let starts = dfas
        .iter()
        .map(|dfa| dfa.start_state(&anchored).map_err(|_| TooComplex));
    let states = starts.collect::<Result<Vec<_>, _>>()?;

    // Breadth first, with all the automata in step. The queue is kept, to read the path back.
    let mut seen = HashSet::from([states.clone()]);
    let mut queue = vec![SearchNode { states, from: None }];
    let mut at = 0;
    while at < queue.len() {
        let accepts = |(dfa, &state): (&&Dfa, _)| dfa.is_match_state(dfa.next_eoi_state(state));
        let verdicts = dfas.iter().zip(&queue[at].states).map(accepts);
        if verdicts
            .enumerate()
            .all(|(n, accepts)| accepts == (n < wanted.len()))
        {
            let steps = std::iter::successors(queue[at].from, |&(node, _)| queue[node].from);
            let mut path: Vec<u8> = steps.map(|(_, byte)| byte).collect();
            path.reverse();
            return Ok(Some(path));
        }
        budget.spend(alphabet.len() * dfas.len())?;
        for &byte in &alphabet {
            let next = dfas
                .iter()
                .zip(&queue[at].states)
                .map(|(dfa, &s)| (dfa, dfa.next_state(s, byte)));
            if next
                .clone()
                .take(wanted.len())
                .any(|(dfa, state)| dfa.is_dead_state(state))
            {
                continue;
            }
            let states: Vec<_> = next.map(|(_, state)| state).collect();
            if !seen.contains(&states) {
                seen.insert(states.clone());
                queue.push(SearchNode {
                    states,
                    from: Some((at, byte)),
                });
            }
        }
        at += 1;
    }
    Ok(None)
}

struct SearchNode {
    states: Vec<StateID>,
    /// The previous node's index in the queue, and the byte that led here.
    from: Option<(usize, u8)>,
}

/// One byte for each class that the automata tell apart, the most readable first.
fn alphabet(dfas: &[&Dfa]) -> Vec<u8> {
    // A class is a run of bytes, so a new one starts wherever it does for any automaton.
    let mut class_of = [0; 256];
    for byte in 1..=u8::MAX {
        let starts = |dfa: &&Dfa| dfa.byte_classes().get(byte) != dfa.byte_classes().get(byte - 1);
        class_of[usize::from(byte)] =
            class_of[usize::from(byte - 1)] + usize::from(dfas.iter().any(starts));
    }
    let readable = [
        FILLER..=FILLER,
        b'a'..=b'z',
        b'0'..=b'9',
        b'!'..=b'~',
        1..=u8::MAX,
    ];
    let mut taken = [false; 256];
    let is_first = |&byte: &u8| !std::mem::replace(&mut taken[class_of[usize::from(byte)]], true);
    readable.into_iter().flatten().filter(is_first).collect()
}
