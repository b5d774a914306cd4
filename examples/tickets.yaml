description: Fix three tickets, each on a branch of its own.

# Each task starts from the base and lands on its own branch, ready to push as a
# pull request. So they may all change the same files.

require_ticket: true

workspace:
  setup:
    - { run: npm ci, inputs: package-lock.json }

tasks:
  fix:
    for_each:
      - id: SHOP-101
        title: Round totals once, after tax
        report: Three items at 0.35 with 10% tax come to 1.17. They should come to 1.16.
      - id: SHOP-117
        title: Refuse a quantity below one
        report: A quantity of -1 is accepted, and takes money off the order.
      - id: SHOP-120
        title: Ignore case in coupon codes
        report: SPRING works and spring does not. People type both.
    goal: "{{ item.title }}"
    brief: |
      {{ item.report }}

      First write a test that shows the fault, then make the smallest change that mends it.
    # The ticket goes into the commit's trailers.
    ticket: "{{ item.id }}"
    branch: fix/{{ item.id | lower }}
    owns: [src/, test/]
    verify: npm test
    review: true
