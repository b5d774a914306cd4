description: Let people export their orders as CSV.

# A contract first, so that the API, the front end and the docs can be written
# side by side. Nothing lands unless the combined tree builds and passes its tests.

workspace:
  setup:
    - { run: npm ci, inputs: package-lock.json }

gate: npm test

agents:
  lead:
    readonly: true
    role: You are the tech lead. You care about correctness, security and a small diff.

# The lead judges the whole diff at the end. If that fails, the run waits for you.
review:
  agent: lead
  brief: |
    Check that the parts agree with each other and with docs/design/export.md,
    and that nobody can export another person's orders.

tasks:
  contract:
    agent: lead
    brief: |
      Design the endpoint that exports the signed-in person's orders as CSV, in the
      style of those in api/. Give its path, parameters, columns and errors.
    save: docs/design/export.md
    # You read the design before anything is built on it.
    approve: true

  api:
    needs: contract
    goal: Add the endpoint that exports orders
    brief: Build what docs/design/export.md describes. Stream the rows; do not load them all.
    owns: api/
    # Either side may add a line here. If both do, the later one adds its line again.
    shares: CHANGELOG.md
    verify: npm test

  web:
    needs: contract
    goal: Add an Export button to the orders page
    brief: Call the endpoint in docs/design/export.md. Show its errors as the page shows others.
    owns: web/
    shares: CHANGELOG.md
    verify: npm test

  docs:
    needs: contract
    goal: Document the export of orders
    brief: Add a page to the user guide, for people who are not programmers.
    owns: docs/guide/

  tests:
    needs: [api, web]
    goal: Test the export from the button to the file
    brief: Cover no orders, commas and quotes in a name, and a person who is signed out.
    owns: e2e/
    verify: npm run e2e
