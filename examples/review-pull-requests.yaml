description: Review several pull requests at once.

#   fleet apply -f review-pull-requests.yaml --var 'pulls=[412, 415]'
#   fleet show -f review-pull-requests.yaml judge:412
#
# Nothing lands, and nothing is posted. Apply again after a push, and only the pull
# requests that changed are reviewed again.

vars:
  pulls: []

tasks:
  # A shared task runs in your checkout, at every apply. This one changes no file there.
  fetch:
    for_each: { from: vars.pulls }
    isolation: shared
    locks: git-fetch
    retries: 1
    run: |
      git fetch --quiet origin +refs/pull/{{ item }}/head:refs/pulls/{{ item }}
      git diff HEAD...refs/pulls/{{ item }}

  judge:
    needs: fetch
    for_each: { from: vars.pulls }
    agent: code-review
    # Its worktree holds the pull request's head, so it can read around the diff.
    at: refs/pulls/{{ item }}
    brief: |
      Review pull request {{ item }}. Report bugs, missing tests and breaking changes,
      each with its file and line. Leave out matters of taste.

      {{ (needs.fetch | selectattr("item", "eq", item) | first).summary }}
    output:
      type: object
      required: [verdict, comments]
      properties:
        verdict: { enum: [approve, request-changes] }
        comments: { type: array, items: { type: string } }
