# pickrate.db holds three jobs of this suite, on the simulated model: a tune of better.md, an A/B that was interrupted, and a run.
# baseline.json is of the run. report.json and runs.json are what `report --json` and `show --json` printed for it.
name: released
skill: bills
decoys: []
agents: [{harness: builtin, model: sim, skills: [rival]}]
repeats: 8
workspace: shop
variants:
  old: {}
  new: {files: {NOTES.md: Bills are due in 14 days.}}
metrics:
  used: {called: "*"}
  ready: {command: grep -q Unpaid notes.txt && test $(wc -c <blob) = 3}
prompts:
  direct: [Use bills to send the invoice to the customer.]
  indirect: [Charge them for the work., Send the customer an invoice.]
  negative: [What does git rebase do?, Sort this list.]
