# yaml-language-server: $schema=schema/fleet.schema.json
name: chores
description: Keeps this repository formatted, lint-free and true to its manual.

workspace:
  setup: [{ run: cargo fetch --locked, inputs: [Cargo.lock] }]

agents:
  maintainer:
    role: You maintain fleet, a Rust program. Read docs/architecture.md before you change anything.
    allow: [cargo check, cargo fmt]

tasks:
  lint:
    goal: Mend what clippy finds
    run: cargo clippy --all-targets --quiet -- -D warnings
    fix: maintainer
    inputs: [src/, tests/, benches/, Cargo.toml, Cargo.lock]
    owns: &sources ["{src,tests,benches}/**/*.rs"]

  format:
    needs: lint
    goal: Format the code
    run: cargo fmt
    inputs: *sources
    owns: *sources

  schema:
    needs: format
    goal: Regenerate the published schema
    run: cargo run --quiet -- schema > schema/fleet.schema.json
    inputs: [src/workflow/]
    owns: schema/fleet.schema.json

  # A page is looked at again only when the code that it describes has changed.
  manual:
    needs: format
    for_each:
      - { id: workflow, code: [src/workflow/, src/pattern/, src/graph/] }
      - { id: planning, code: [src/plan/, src/branch/] }
      - { id: tasks, code: [src/run/, src/job/, src/engine/handler/] }
      - { id: agents, code: [src/agent/] }
      - { id: commands, code: [src/cli/] }
      - { id: starting, code: [src/author/] }
      - { id: watching, code: [src/view/dashboard/, src/view/report/] }
      - { id: tracing, code: [src/view/trace/] }
    agent: maintainer
    goal: Bring docs/{{ item.id }}.md up to date
    brief: |
      Check each statement in docs/{{ item.id }}.md against the code, and rewrite those that are no
      longer true. The page describes the product as it is today, and keeps no history.
      {% if task.changed %}Start with what has changed: {{ task.changed | join(", ") }}.{% endif %}
    inputs: "{{ item.code }}"
    owns: docs/{{ item.id }}.md

  # The tests read the manual and the examples too, so every file is an input.
  test:
    needs: [schema, manual]
    run: cargo test --quiet
