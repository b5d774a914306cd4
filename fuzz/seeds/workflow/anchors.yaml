x-a: &a { retries: 2, timeout: 1h30m }
x-b: &b { <<: *a, run: 'echo ü' } # note
on_overlap: serialize
gate: ["make \"all\""]
review: true
tasks:
  01: { <<: *b, output: { type: object }, ticket: 1.10 }
  each:
    needs: "0*"
    for_each: { from: "needs['01'].output.files", max: 3 }
    batch: 2
    when: task.changed is defined
    brief: >-
      {% for item in items %}{{ item | stem }} {{ file("README.md") }}{% endfor %}
    shares: [src/b/]
    review: { rounds: 2 }
