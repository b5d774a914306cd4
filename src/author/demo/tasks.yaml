tasks:
  # One task for each item. They own different files, so they run at the same time.
  format:
    for_each: [binary, ordinal, roman]
    goal: Add the {{ item }} format
    brief: |
      Write formats/{{ item }}.sh in plain POSIX sh. Given a whole number from 1 to 3999,
      it prints that number as formats/{{ item }}.examples shows.
    owns: formats/{{ item }}.sh
    # If this fails, the error goes back to the agent.
    verify: sh check.sh {{ item }}

  # It starts when all three have landed, in a worktree that has their work.
  say:
    needs: format
    goal: Add say.sh, which prints a number in every format
    brief: |
      Write say.sh in plain POSIX sh. Given a number, it prints a line for each script in
      formats/, in the order of their names, such as `roman: XLII`.
    owns: say.sh
    verify: |
      test "$(sh say.sh 42)" = "$(printf 'binary: 101010\nordinal: 42nd\nroman: XLII')"
