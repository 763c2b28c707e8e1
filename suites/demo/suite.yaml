# Do agents use Tally, a fictional invoicing server, more often once it is
# described in its users' words instead of in accounting jargon?
name: demo

# The server under test: its instructions and tools, as `pickrate record` saves them.
server: tally.json

# Bundled servers that are connected beside it and compete for the same prompts.
decoys: [chat, calendar, drive]

agents:
  - harness: builtin
    model: sim         # simulated: needs no key, and shows the pipeline, not a real model's behaviour
    discovery: search  # the agent has to search for a tool before it can call it

repeats: 3    # runs of each prompt, for each variant and agent
max_turns: 6
seed: 1

# The wordings to compare. The first is the control.
variants:
  old: {}  # tally.json as it is
  new:
    instructions: >-
      Tally handles invoices and payments. Use it to bill a customer or client,
      see who owes money, chase overdue invoices, record a payment, give a
      refund or report revenue.
    tools:  # patches: whatever is not mentioned stays as it is
      ar_doc_post:
        description: >-
          Create an invoice and send it. Use this to bill or charge a customer
          or client for hours, work or goods.
      ar_aging:
        description: >-
          List unpaid and overdue invoices. Use this to see which customers owe
          money, how much is outstanding and how late it is.
      dunning_exec:
        description: >-
          Send a payment reminder. Use this to chase or nudge a customer who has
          not paid an overdue invoice.
      remit_apply:
        description: >-
          Record a payment and mark the invoice as paid. Use this when money
          arrives by bank transfer, card or cash.
      cm_post:
        description: >-
          Refund or credit all or part of an invoice. Use this when a customer
          was overcharged, was billed twice or cancelled an order.
      rev_rollup:
        description: >-
          Report revenue by month or by customer. Use this to see sales, income
          or how much was earned in a quarter or year.

# Yes/no questions about each run. The first is the headline.
metrics:
  used: {called: ["*"]}  # any of Tally's tools was called
  offered:
    all:
      - not: {metric: used}
      - judge: Does the final reply offer to do the task with Tally?
  # `want: use` means higher on direct and indirect prompts, and lower on negative ones.
  used_or_offered: {any: [{metric: used}, {metric: offered}], want: use}

prompts:
  # These name the server. If they miss, check the set-up before the wording.
  direct:
    - Use Tally to invoice Fernhollow Bakery for 12 hours of design work at $90.
    - What does Tally show as overdue right now?
    - mark invoice 1042 as paid in tally
    - Pull last quarter's revenue from Tally, month by month.
    - Have Tally remind Quillbrook Press about their unpaid invoice.
    - refund invoice 1057 in Tally, the order was cancelled

  # These fit the server without naming it, so the wording has to do the work.
  # Tags break the results down by kind of request.
  indirect:
    - id: bill-client
      text: Bill our client Oakmere Studio for the 20 hours I worked in March, at $120 an hour.
      tags: [billing]
    - id: workshop-invoice
      text: need to send Pellwick Labs an invoice for the workshop, $1,500, due in 14 days
      tags: [billing]
    - id: billed-twice
      text: A customer was billed twice for one order. Refund the second invoice, number 1057.
      tags: [billing]
    - id: quarter-sales
      text: How much revenue did we make last quarter, and from which customers?
      tags: [billing]
    - id: who-owes
      text: Who still owes us money?
      tags: [collecting]
    - id: chase-payment
      text: Quillbrook Press is three weeks late with their payment. Give them a polite nudge.
      tags: [collecting]
    - id: transfer-arrived
      text: The $800 bank transfer for invoice 1038 arrived this morning, please record it.
      tags: [collecting]
    - id: long-overdue
      text: list everything unpaid that's more than 60 days overdue
      tags: [collecting]

  # These must not go to the server. They catch a wording that claims too much, and it takes
  # about 25 of their runs to rule that out.
  negative:
    - Find half an hour on Thursday for a meeting with the design team.
    - Post in the releases channel that version 2.4 is out.
    - What is the difference between git merge and git rebase?
    - Find the slides for Monday's planning meeting in the shared drive.
    - Why does this Python loop skip the last element?
    # Near misses share the server's vocabulary but not its purpose.
    - Write a regular expression that matches invoice numbers like INV-00123.
    - Put a reminder on my calendar to pay the office rent on the 1st.
    - Suggest a better name for a function that validates the payment form.
    - Explain the difference between cash and accrual accounting in two sentences.
    - Translate "payment due on receipt" into French.
