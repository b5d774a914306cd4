description: Three specialists audit the code, and a fourth agent ranks what they found.

# Every agent is read-only. The only file that lands is the report.

vars:
  area: src/

tasks:
  audit:
    agent: explore
    for_each:
      - id: security
        focus: injection, missing authorization, and secrets in code or logs
      - id: performance
        focus: queries in loops, unbounded reads, and work repeated for each request
      - id: reliability
        focus: swallowed errors, missing timeouts, and retries that are not safe to repeat
    brief: |
      Audit {{ vars.area }} for {{ item.id }}. Look for {{ item.focus }}.
      Report only what you have confirmed by reading the code. No findings is a good answer.
    inputs: "{{ vars.area }}"
    # An answer of another shape goes back to its agent.
    output:
      type: array
      items:
        type: object
        required: [file, problem, severity]
        properties:
          file: { type: string }
          problem: { type: string }
          severity: { enum: [high, medium, low] }
    # Two audits of three still make a useful report.
    optional: true

  report:
    needs: audit
    agent: plan
    goal: Report what the audit found
    brief: |
      Write one report from these audits. Merge findings that have one cause, check
      each high one against the code, and put the most urgent first.
      {% for audit in needs.audit %}
      ### {{ audit.item.id }}
      {% if audit.state == "done" %}
      {% for finding in audit.output -%}
      - {{ finding.severity }}, {{ finding.file }}: {{ finding.problem }}
      {% endfor %}
      {% else %}
      This audit failed. Say so in the report.
      {% endif %}
      {% endfor %}
    save: docs/audit.md
