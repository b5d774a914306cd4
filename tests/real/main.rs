//! The fleet binary with the real agent CLIs, which talk to a scripted model.
//! Run it with `scripts/test-real-clis`.

/// Makes a module for each function, with a test for each of the named subjects.
macro_rules! suite {
    ($($behaviour:ident: $($subject:ident)+;)+) => {
        $(mod $behaviour {
            $(#[test]
            fn $subject() {
                super::$behaviour(crate::subject::Subject::named(stringify!($subject)));
            })+
        })+
    };
}

mod access;
mod draft;
#[allow(dead_code, unused_imports, reason = "the rest is for tests/fleet")]
#[path = "../fleet/harness/mod.rs"]
mod harness;
mod limits;
mod model;
mod record;
mod rig;
mod steering;
mod subject;
mod work;
