description: Write unit tests for each module of a Python package.

# One task for each module. Each owns only its test file, so no agent can make
# a test pass by changing the code under test.

workspace:
  setup:
    # Runs once in each worktree, and again only when the lock file changes.
    - { run: uv sync --frozen, inputs: uv.lock }

agents:
  tester:
    allow: [uv run pytest]

tasks:
  test:
    for_each: { files: ["src/shop/*.py", "!**/__init__.py"] }
    agent: tester
    goal: Add unit tests for {{ item }}
    brief: |
      Write pytest tests for the public functions of {{ item }}. Cover the usual
      case, the edges and each error that it raises. Test behaviour through the
      public interface, and mock only the network and the clock.

      If a test shows a bug, do not bend the test to fit. Mark it
      `xfail(strict=True)` and report the bug as a follow-up.
    owns: tests/test_{{ item | stem }}.py
    # When the module changes, the next `fleet apply` brings its tests up to date.
    inputs: "{{ item }}"
    verify: uv run pytest -q tests/test_{{ item | stem }}.py

  # Tests that pass one file at a time can still leak state into each other.
  suite:
    needs: test
    run: uv run pytest -q
