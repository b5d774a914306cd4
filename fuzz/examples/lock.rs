//! Input: a lock file. What fleet can read, it writes so that it reads the same again.
#![no_main]

use fleet::store::LockFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(lock) = LockFile::parse(bytes) {
        // A merge drops workflows with no tasks, which fleet never writes.
        let lock = LockFile::merge(&LockFile::default(), &lock, &lock);
        assert_eq!(LockFile::parse(lock.to_string().as_bytes()).unwrap(), lock);
    }
});
