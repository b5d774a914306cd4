//! Input: what an agent prints, read as every CLI's stream and as every kind of answer.
#![no_main]

use fleet::agent::{AnswerMarkers, fuzzing, structured, verdict};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fuzzing::read_stream(bytes);
    let answer = String::from_utf8_lossy(bytes);
    AnswerMarkers::read(&answer);
    fleet::author::workflow_in(&answer);
    assert!(verdict(&answer).is_err() || structured(&answer).is_ok());
});
