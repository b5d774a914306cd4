//! Near matches, for "did you mean".

/// The candidate that `typed` most likely meant, if one is close enough.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.to_lowercase().replace('-', "_");
    let typed = fold(typed);
    // Comparing is quadratic, and nobody mistypes a name this long by a letter.
    if typed.len() > 200 {
        return None;
    }
    let allowed = (typed.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(typed.len()) <= allowed)
        .map(|candidate| (strsim::osa_distance(&typed, &fold(candidate)), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// How many names a message lists before it stops.
const MAX_LISTED: usize = 12;

/// Help for a name that is not among `known`: the near match, or else a list of the choices.
pub fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let known: Vec<_> = known.into_iter().collect();
    if let Some(near) = nearest(typed, known.iter().copied()) {
        return Some(format!("did you mean `{near}`?"));
    }
    let listed = known
        .iter()
        .take(MAX_LISTED)
        .map(|name| format!("`{name}`"));
    let listed = listed.collect::<Vec<_>>().join(", ");
    match known.len() {
        0 => None,
        1 => Some(format!("there is only {listed}")),
        2..=MAX_LISTED => Some(format!("the choices are {listed}")),
        all => Some(format!(
            "the choices are {listed} and {} more",
            all - MAX_LISTED
        )),
    }
}
