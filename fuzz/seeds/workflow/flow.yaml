name: typed-api
vars: { strictness: strict, python: "3.10", count: 3 }
concurrency: 3
agents:
  builder: { cli: claude, model: sonnet }
templates:
  migrate: |
    Add types to {{ item }}, {{ vars.strictness }} mode.
    Don't touch café.
workspace:
  copy: [.env]
  setup: [{ run: npm ci, inputs: [package-lock.json] }]
budget: { usd: 12.5 }
defaults: { agent: builder, timeout: 10m }
tasks:
  types:
    for_each: { files: ["src/models/*.ts", "!**/*.test.ts"] }
    template: migrate
    owns: ["{{ item }}"]
    verify: npx eslint {{ item }}
  api:
    needs: [types]
    goal: Make the API layer use the new types
    owns:
      - src/api/
    retries: 2
    approve: true
    allow_empty: false
    verify: npm test
  notes:
    needs: [api]
    agent: explore
    brief: "List what callers must change, given: {{ needs.api.summary }}"
