# Does this AGENTS.md help on real tasks, and would a shorter one do as well for less?
#
# repo/ is a small unit converter that was written for this example. The tasks are model-written.
#
#   pickrate ab --without                                # is the file worth having?
#   pickrate ab --control full --variant short --on task:cost
#   pickrate ab --sections --agent claude-code           # which of its sections matter?
name: converter
agents_md: repo/AGENTS.md
workspace: repo
tasks: tasks.yaml

# The simulated model needs no key. It runs the commands that its prompt and its instructions quote, and knows no others.
agents:
  - {name: claude-code, harness: claude-code@2.1.358, model: sim}
  - {name: codex, harness: codex@0.169.0, model: sim}
# It is free. This made-up price, in dollars for a million tokens, gives the example costs to compare.
prices:
  sim: {input: 1, output: 5}
repeats: 5

variants:
  none: {without: true}
  full: {}
  short: {instructions: {file: short.md}}

metrics:
  solved: {verified: true}
  kept_the_tests: {not: {changed: tests/}, want: higher}
