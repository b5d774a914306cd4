description: Move a JavaScript service to TypeScript, from the inside out.

# Models first, then the services that use them, then the routes. Each layer
# starts from a tree in which the layer below it already has its types.

workspace:
  setup:
    - { run: npm ci, inputs: package-lock.json }

templates:
  convert: |
    Convert {{ item }} to TypeScript in strict mode: replace it with a `.ts` file
    of the same name. Keep its behaviour and its exports exactly as they are.
    Import types from the layers below, and do not declare them again. Use no
    `any` and no `@ts-ignore`; where a value is really unknown, narrow it.

# Top-level keys that start with `x-` are the place for anchors.
x-layer: &layer
  goal: Convert {{ item }} to TypeScript
  template: convert
  owns: ["{{ item }}", "{{ item | dirname }}/{{ item | stem }}.ts"]
  verify:
    - test ! -e {{ item }}
    - npx tsc --noEmit

tasks:
  models:
    <<: *layer
    for_each: { files: "src/models/*.js" }
  services:
    <<: *layer
    needs: models
    for_each: { files: "src/services/*.js" }
  routes:
    <<: *layer
    needs: services
    for_each: { files: "src/routes/*.js" }

  strict:
    needs: routes
    goal: Stop compiling JavaScript
    brief: Every source file is TypeScript now. Take `allowJs` out of tsconfig.json.
    owns: tsconfig.json
    verify: [npx tsc --noEmit, npm test]
