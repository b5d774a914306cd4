//! Input: a workflow. It loads and renders, or has an error whose labels lie in the file.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let findings = match fleet_fuzz::load(text) {
        Ok(graph) => {
            graph.tasks().for_each(|task| drop(graph.preview(task)));
            graph.warnings(&fleet_fuzz::Repository).unwrap()
        }
        Err(findings) => {
            assert!(findings.has_errors());
            findings
        }
    };
    for label in findings.iter().flat_map(|finding| &finding.labels) {
        assert!(text.contains(label.underlined()));
    }
});
