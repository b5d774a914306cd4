description: Rename a type across a Rust crate, where search and replace would get it wrong.

# The crate does not compile until every file has been changed, so there is no
# `gate`, and the files' own check needs no compiler. The last task builds.

vars:
  old: Account
  new: Customer

tasks:
  rename:
    # To rename something else, change `containing` along with `vars`.
    for_each: { files: "src/**/*.rs", containing: '\bAccount\b' }
    # One agent takes ten files at once. Each file still lands, or is retried, by itself.
    batch: 10
    goal: Rename {{ vars.old }} to {{ vars.new }} in {{ item }}
    brief: |
      The type `{{ vars.old }}` is now called `{{ vars.new }}`. Rename it in these files,
      with the variables, functions and comments that are named after it:
      {% for file in items %}
      - {{ file }}
      {%- endfor %}

      Leave serialized field names, SQL and URLs as they are: other systems rely
      on them. Other agents are changing the other files, so do not try to build.
    owns: "{{ item }}"
    verify: "! grep -nw {{ vars.old }} {{ item }}"

  build:
    needs: rename
    run: cargo test
    # An agent is called, and paid for, only if the command fails.
    fix: general-purpose
    goal: Finish renaming {{ vars.old }} to {{ vars.new }}
    done_when: Where the agents before you chose different names for one thing, one name is left.
    owns: [src/, tests/]
