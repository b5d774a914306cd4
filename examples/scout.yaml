description: Find the flaky tests, and mend each one.

# The work is not known when the run starts. A read-only scout lists it, and each
# entry of its list becomes a task that owns the files which the scout named.

tasks:
  scout:
    agent: explore
    brief: |
      Find the Go tests that can fail by chance: those that sleep, rely on the order
      of a map, use a fixed port or share global state. Give one entry for each cause,
      with a short id and every file that its fix must change.
    output:
      type: array
      items:
        type: object
        required: [id, cause, files]
        properties:
          id: { type: string, pattern: "^[a-z0-9-]+$" }
          cause: { type: string }
          # The schema bounds what the scout can hand out: test files, and nothing else.
          files: { type: array, minItems: 1, items: { type: string, pattern: "_test\\.go$" } }

  fix:
    needs: scout
    # With more than 20 entries the run pauses, so that you can look before you pay.
    for_each: { from: needs.scout.output, max: 20 }
    goal: Stop the {{ item.id }} tests from failing by chance
    brief: |
      {{ item.cause }}

      Remove the cause. Do not add retries, lengthen a sleep or skip the test.
    # Two entries that name the same file take turns.
    owns: "{{ item.files }}"
    verify: go test -race -count=20 ./{{ item.files[0] | dirname }}

  suite:
    needs: [scout, fix]
    when: needs.scout.output | length > 0
    run: go test -race -count=3 ./...
