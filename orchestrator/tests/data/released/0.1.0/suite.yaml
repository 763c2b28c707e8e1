# pickrate.db and baseline.json hold one job of this suite, on the simulated model, with one model-labelled run.
# report.json and runs.json are what `report --json` and `show --json` printed for it.
name: released
server:
  catalog: acme.json
  replies:
    state: {sent: []}
    tools: {invoice_send: {from: sent, add: {id: "{{ id }}"}}}
decoys: []
agents: [{harness: builtin, model: sim, discovery: search}]
repeats: 8
workspace: {files: {notes.txt: Unpaid invoices.}}
variants:
  old: {}
  new: {tools: {invoice_send: {name: bill_send}}}
metrics:
  used: {called: "*"}
  offered: {judge: Does the final reply offer to run the task on Acme?}
prompts:
  direct:
    - text: Use Acme to email the invoice to the customer.
      tags: [sending]
      expect: [{called: invoice_send, times: 1}, {state: {sent: {count: 1}}}, {file: notes.txt}]
  negative:
    - What does git rebase do?
