//! Input: a value on the first line, and a command on the rest. The command is never run.
//!
//! Where fleet accepts a plain command, another shell lexer must find the same words in it as
//! with a harmless value, each with the value in its place.
#![no_main]

use serde_json::json;

const HARMLESS: &str = "QzQ";

fn rendered(command: &str, value: &str) -> Option<String> {
    let workflow = json!({ "vars": { "v": value }, "gate": command, "tasks": {} });
    let graph = fleet_fuzz::load(&workflow.to_string()).ok()?;
    graph.workflow().gate.first().cloned()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some((value, command)) = text.split_once('\n') else {
        return;
    };
    let Some(hostile) = rendered(command, value) else {
        return;
    };
    // shlex knows quotes, and not substitutions, operators, or what a template does to a value.
    // YAML folds the line breaks that JSON leaves as they are.
    let is_plain = !command
        .replace("{{ vars.v }}", "")
        .contains(|c| "{$`<>()|&;#".contains(c))
        && !text.contains(['\u{85}', '\u{2028}', '\u{2029}'])
        && !command.contains(['Q', 'z']);
    let harmless = is_plain.then(|| shlex::split(&rendered(command, HARMLESS)?));
    if let Some(words) = harmless.flatten() {
        let wanted = words.iter().map(|word| word.replace(HARMLESS, value));
        assert_eq!(shlex::split(&hostile), Some(wanted.collect()));
    }
});
