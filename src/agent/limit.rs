//! Classifies errors as a lost login, a spent quota, a rate limit or a plain failure.
//!
//! Only a CLI's own errors come here, never what a model or a tool wrote.
//!
//! Only a CLI's own errors come here, never what a model or a tool wrote.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::TurnOutcome;

static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(invalid|incorrect|missing|expired)\ (x-)?api.key | api.key\ (is\ )?(not\ valid|invalid|missing|expired)
        | not\ (logged|signed)\ in | please\ (run\ /login|log\ ?in|sign\ in) | unauthenticated
        | authentication.(failed|required|error) | no\ authentication\ information
        | invalid\ authentication | token\ (has\ )?(expired|been\ revoked) | missing\ environment\ variable",
    )
});

static QUOTA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"insufficient.(quota|credits|balance) | quota.(exceeded|exhausted) | credit\ balance
        | (exceeded|exhausted)\ your\ (\w+\ )?quota | usage\ limits?
        | hit\ your\ ((session|daily|weekly|monthly)\ )?limit
        | out\ of\ (credits|quota)",
    )
});

static RATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"rate.?limit(ed\b|.(reached|exceeded|hit|error)) | (hit|exceed(ed)?)\ (\w+\ )?rate.?limit
        | too\ many\ requests | resource.(has\ been\ )?exhausted | please\ retry\ in",
    )
});

/// An HTTP status in context, unlike the 401 of `main.py:401` or `401 tests failed`.
static STATUS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b(?:http(?:/[\d.]+)?|status|code|error)\W{1,4}(?<named>401|402|429)\b
        | \b(?<explained>401|402|429)\W{1,3}(?:unauthorized|payment|too\ many|rate.?limit|client\ error)",
    )
});

static WAIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:retry(?:ing)?|try\ again)[\ -](?:in|after):?\ (?<count>\d+(?:\.\d+)?)\ ?(?<unit>ms|m|h)?",
    )
});

fn pattern(source: &str) -> Regex {
    super::regex(&format!("(?ix){source}"))
}

/// The limit that an API error stands for, if any.
pub fn from_api_error(status: Option<u64>, message: &str) -> Option<TurnOutcome> {
    let status = status.or_else(|| {
        let found = STATUS.captures(message)?;
        let digits = found.name("named").or_else(|| found.name("explained"))?;
        digits.as_str().parse().ok()
    });
    let retry_after = retry_after(message);
    // Google calls a per-minute limit a quota. A short wait or the limit's name shows the
    // difference.
    let is_short_wait = retry_after.is_some_and(|wait| wait < Duration::from_secs(300))
        || message.contains("per minute");
    let is_quota = status == Some(402) || QUOTA.is_match(message);
    if is_quota && !is_short_wait {
        Some(TurnOutcome::Quota(message.to_owned()))
    } else if status == Some(401) || LOGIN.is_match(message) {
        Some(TurnOutcome::Login(message.to_owned()))
    } else if is_quota || status == Some(429) || RATE.is_match(message) {
        Some(TurnOutcome::RateLimited { retry_after })
    } else {
        None
    }
}

/// The limit that a line of a failed program's stderr stands for, if any.
pub fn from_error_line(line: &str) -> Option<TurnOutcome> {
    // A full disk and a script's own unset variable are worded like an API's errors.
    let lower = line.to_ascii_lowercase();
    let is_local = lower.contains("disk quota") || lower.contains("missing environment");
    (!is_local).then(|| from_api_error(None, line.trim()))?
}

/// The outcome of a turn that ended in an API error.
pub fn outcome(status: Option<u64>, message: &str) -> TurnOutcome {
    from_api_error(status, message).unwrap_or_else(|| match status {
        // Still overloaded after the CLI's retries: waiting helps, and the task is not at fault.
        Some(503 | 529) => TurnOutcome::RateLimited { retry_after: None },
        _ => TurnOutcome::Failed(message.to_owned()),
    })
}

/// The wait that `message` asks for.
pub fn retry_after(message: &str) -> Option<Duration> {
    let found = WAIT.captures(message)?;
    let unit = found.name("unit").map(|unit| unit.as_str().to_lowercase());
    let seconds = match unit.as_deref() {
        Some("ms") => 0.001,
        Some("m") => 60.0,
        Some("h") => 3600.0,
        _ if message[found.get(0)?.end()..].starts_with("day") => 86_400.0,
        _ => 1.0,
    };
    Duration::try_from_secs_f64(found["count"].parse::<f64>().ok()? * seconds).ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{TurnOutcome, from_error_line};

    #[test]
    fn limits_are_known_by_their_usual_words() {
        for line in [
            "HTTP 401",
            "401 Unauthorized",
            "Invalid API key · Please run /login",
        ] {
            assert_eq!(from_error_line(line), Some(TurnOutcome::Login(line.into())));
        }
        for line in [
            "Error code: 429 - insufficient_quota",
            "You've hit your usage limit. Try again in 3 days.",
            "Credit balance is too low",
        ] {
            assert_eq!(from_error_line(line), Some(TurnOutcome::Quota(line.into())));
        }
        for (line, millis) in [
            ("API Error: 429", None),
            ("You've hit your rate limit.", None),
            ("Quota exceeded for 'Requests per minute'", None),
            (
                "openai.RateLimitError: Rate limit reached. Try again in 250ms",
                Some(250),
            ),
            ("429 Too Many Requests; Retry-After: 7", Some(7000)),
            (
                "You exceeded your current quota. Please retry in 1.5s.",
                Some(1500),
            ),
        ] {
            let retry_after = millis.map(Duration::from_millis);
            assert_eq!(
                from_error_line(line),
                Some(TurnOutcome::RateLimited { retry_after })
            );
        }
    }

    #[test]
    fn errors_that_only_resemble_limits_are_not() {
        for line in [
            "File \"agent.py\", line 429, in main",
            "src/quota.rs:401: unexpected token",
            "FAILED tests/test_rate_limit.py",
            "could not write the rate limiter",
            "write error: Disk quota exceeded",
        ] {
            assert_eq!(from_error_line(line), None, "{line}");
        }
    }
}
