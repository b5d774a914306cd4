description: Add rate limiting to the API, a step at a time, with every step reviewed.

# Each step gets a fresh agent. A second agent then gives two verdicts: does the work
# do what was asked, and is it good code? The next step starts only when both pass.

agents:
  builder: {}
  senior:
    role: You take over work that did not pass review. Mend the cause of each finding.
  # Set `cli` here to have another vendor's model judge the work.
  reviewer:
    readonly: true

defaults:
  agent: builder
  owns: [src/, tests/]
  verify: cargo test
  review:
    agent: reviewer
    brief: Each new behaviour must have a test that fails without it.
    rounds: 3
    # After a rejection, the builder does not get to mend its own work.
    reassign: senior

# Faults between the steps show only in the whole diff.
review:
  agent: reviewer
  brief: Look for what the steps missed between them, such as dead code or two names for one thing.

tasks:
  bucket:
    goal: Add a token bucket
    brief: |
      Add a `TokenBucket` with a capacity and a refill rate. Pass the time in,
      so that no test has to sleep.
  middleware:
    needs: bucket
    goal: Limit each API key's requests
    brief: |
      Give each API key a `TokenBucket`. Over the limit, answer 429 with a
      `Retry-After` header. Leave the health check unlimited.
  settings:
    needs: middleware
    goal: Read the rate limit from the configuration
    brief: Default to 100 requests a minute. Refuse to start on a limit of zero.
