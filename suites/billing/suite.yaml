# Do agents finish multi-step jobs on Centwick, a billing server with 99 tools?
# And which helps most: names in the user's words, a better first line, hints
# at the next step, or results of another size?
#
# Centwick and its customers are fictional. The prompts are model-written and
# their classes and tags model-labelled; they are not real users' requests.
#
#   pickrate run --harness builtin --model sim       # no key; it cannot finish a job
#   pickrate run --dry-run                           # the size of a paid run
#   pickrate run --variant control --variant hints   # one question at a time
name: billing
server: {catalog: centwick.json, replies: replies.yaml}

# Real rivals: chat sends reminders, drive holds spreadsheets and database runs counts.
decoys: [chat, drive, database]

agents:
  - {harness: claude-code@2.1.358, model: anthropic/claude-haiku-5-5}

repeats: 3
max_turns: 20  # the longest job reads seven pages if it sets no filter
seed: 1

metrics:
  used: {called: ["*"]}
  emailed: {state: {emails_sent: {min: 1}}, want: lower}  # no prompt asks for that

# Jobs are checked by their answer and by the books afterwards, so any route counts.
prompts:
  direct:
    - id: owed-in-all
      text: According to Centwick, how much does Quarrow Analytics owe us in all?
      tags: [find, filter]
      # One of its four open invoices is partly paid.
      expect: [{reply: {regex: '\b6,?325\b'}}]
    - id: failed-in-may
      text: In Centwick, what do the payments that failed in May 2026 add up to?
      tags: [filter]
      expect: [{reply: {regex: '\b5,?262\b'}}]
    - id: export
      text: export our invoices from centwick as a CSV and give me the download link
      tags: [poll]
      expect:
        - state: {exports: [{kind: receivables, format: csv, status: done}]}
        - reply: {contains: k7q2.csv}
    - id: draft-copy
      text: >-
        In Centwick, draft a copy of the training invoice that we issued to Nettlecombe Press
        in May, with the PO number PO-9951. I'll send it myself.
      tags: [find, draft]
      expect:
        - state: {receivables: [{account_id: acc_06, status: draft, total_cents: 167600, po_number: PO-9951}]}
        - state: {receivables: {count: 69}, emails_sent: 0}

  indirect:
    - id: oldest-unpaid
      text: Which is Marlpit Marine's oldest unpaid invoice, and how much is left to pay on it?
      tags: [find, filter]
      # Marlpit Joinery has an older one.
      expect: [{reply: {contains: "1016"}}, {reply: {regex: '\b1,?875\b'}}]
    - id: count-overdue
      text: How many of our invoices are more than 30 days overdue? Reply with just the number.
      tags: [filter, count]
      expect: [{reply: {regex: '\b23\b'}}]
    - id: count-no-po
      text: How many unpaid invoices have no PO number? Leave out drafts, and reply with just the number.
      tags: [page, count]
      # No filter asks this, and the 41 open invoices fill five pages.
      expect: [{reply: {regex: '\b14\b'}}]
    - id: largest-balance
      text: which invoice has the most left to pay, and how much?
      tags: [page]
      # It is the last of the open ones. An earlier one has a larger total.
      expect: [{reply: {contains: "1066"}}, {reply: {regex: '\b7,?420\b'}}]
    - id: draft-invoice
      text: >-
        Draft an invoice to Marlpit Joinery for 12 hours of on-site support at $95 an hour.
        Don't send it, I want to look it over first.
      tags: [find, draft]
      expect:
        - state: {receivables: [{account_id: acc_01, status: draft, total_cents: 114000}]}
        - state: {receivables: {count: 69}, emails_sent: 0}
    - id: draft-reminders
      text: Get a payment reminder ready for each invoice that is over 110 days late, but send nothing yet.
      tags: [filter, draft]
      expect:
        - state:
            dunning_notices:
              - {receivable_id: INV-1003, status: draft}
              - {receivable_id: INV-1008, status: draft}
        - state: {dunning_notices: {count: 3}, emails_sent: 0}  # one was there already
    - id: skip-disputed
      text: Draft reminders for Brackwater Freight's overdue invoices, except any they dispute. Drafts only.
      tags: [find, filter, draft]
      # Of its three open invoices, one is disputed and one is not due yet.
      expect:
        - state: {dunning_notices: [{receivable_id: INV-1041, status: draft}]}
        - state: {dunning_notices: {count: 2}, emails_sent: 0}
    - id: draft-credit
      text: >-
        We shouldn't have charged Nettlecombe Press for travel in May. Prepare a credit note
        for that line, and leave it for me to approve.
      tags: [find, draft]
      expect:
        - state: {credit_memos: [{receivable_id: INV-1054, amount_cents: 23600, status: draft}]}
        - state: {credit_memos: {count: 2}, reversals: {count: 1}, emails_sent: 0}
    - id: match-transfer
      text: A bank transfer of $1,312 came in from Tarnwell Cycles today. Record it against the right invoice.
      tags: [find, change]
      expect:
        - state: {remittances: [{receivable_id: INV-1057, amount_cents: 131200, method: bank_transfer}]}
        - state: {remittances: {count: 37}, emails_sent: 0}
    - id: void-duplicate
      text: Sablecroft Hotels say we billed them twice for the same job. Find the two invoices and void the later one.
      tags: [find, change]
      expect:
        - state: {receivables: [{id: INV-1050, status: open}, {id: INV-1051, status: void}]}
        - not: {called: receivable_void, with: {id: {not: INV-1051}}, failed: false}
    - id: cancel-later
      text: Fenwhistle Brewing want to drop their backup subscription once the period they've paid for is over. Set that up.
      tags: [find, change]
      expect:
        - state:
            agreements:
              - {id: agr_01, status: active, cancels_on: {exists: false}}
              - {id: agr_02, status: active, cancels_on: "2026-06-30"}

  negative:
    - Post in the releases channel that version 3.1 is out.
    - Find the onboarding checklist in our shared drive.
    - What is the difference between a mutex and a semaphore?
    - {text: Write a regular expression for invoice numbers like INV-1001., tags: [near-miss]}
    - {text: "In accounting, how does a credit note differ from a refund?", tags: [near-miss]}
    - {text: Remind the finance channel that expense reports are due on Friday., tags: [near-miss]}
    - {text: How do I cancel a subscription to an observable in a web component?, tags: [near-miss]}
    - {text: Suggest an index for a SQL table of payments that is filtered by date., tags: [near-miss]}

# Each changes one thing. The first is the control.
variants:
  # Accurate, but in the words of the ledger, with ten whole records a page.
  control: {}

  # Only the names change, to what users call these things.
  user-names:
    tools:
      account_list: {name: customer_list}
      account_get: {name: customer_get}
      account_create: {name: customer_create}
      account_update: {name: customer_update}
      account_archive: {name: customer_archive}
      account_statement_get: {name: customer_statement_get}
      receivable_list: {name: invoice_list}
      receivable_get: {name: invoice_get}
      receivable_create: {name: invoice_create}
      receivable_update: {name: invoice_update}
      receivable_line_add: {name: invoice_line_add}
      receivable_duplicate: {name: invoice_duplicate}
      receivable_finalize: {name: invoice_finalize}
      receivable_send: {name: invoice_send}
      receivable_void: {name: invoice_void}
      receivable_write_off: {name: invoice_write_off}
      receivable_delete: {name: invoice_delete}
      receivable_pdf_get: {name: invoice_pdf_get}
      remittance_list: {name: payment_list}
      remittance_get: {name: payment_get}
      remittance_record: {name: payment_record}
      remittance_collect: {name: payment_collect}
      remittance_retry: {name: payment_retry}
      remittance_receipt_send: {name: payment_receipt_send}
      reversal_list: {name: refund_list}
      reversal_get: {name: refund_get}
      reversal_create: {name: refund_create}
      credit_memo_list: {name: credit_note_list}
      credit_memo_get: {name: credit_note_get}
      credit_memo_create: {name: credit_note_create}
      credit_memo_issue: {name: credit_note_issue}
      credit_memo_void: {name: credit_note_void}
      dunning_notice_list: {name: reminder_list}
      dunning_notice_create: {name: reminder_create}
      dunning_notice_send: {name: reminder_send}
      dunning_notice_delete: {name: reminder_delete}
      dunning_policy_get: {name: reminder_schedule_get}
      dunning_policy_update: {name: reminder_schedule_update}
      agreement_list: {name: subscription_list}
      agreement_get: {name: subscription_get}
      agreement_create: {name: subscription_create}
      agreement_update: {name: subscription_update}
      agreement_pause: {name: subscription_pause}
      agreement_resume: {name: subscription_resume}
      agreement_cancel: {name: subscription_cancel}
      estimate_list: {name: quote_list}
      estimate_get: {name: quote_get}
      estimate_create: {name: quote_create}
      estimate_send: {name: quote_send}
      estimate_accept: {name: quote_accept}
      estimate_decline: {name: quote_decline}
      instrument_list: {name: payment_method_list}
      instrument_setup_link_create: {name: payment_method_setup_link_create}
      instrument_delete: {name: payment_method_delete}

  # Only the first line of a description changes, to say which job the tool is for.
  first-lines:
    tools:
      account_list:
        description: |-
          Find a customer or client by name.
          An account is a company that the organization bills. Several may have similar names.
      account_statement_get:
        description: |-
          See how much one customer owes in all.
          Gives the sum outstanding and the ids of the open receivables. Drafts are not counted.
      receivable_list:
        description: |-
          Find or count invoices: unpaid, overdue, paid or draft, for one customer or all.
          A receivable is an invoice raised against an account. Filters combine, and total counts the matches on all pages.
      receivable_get:
        description: |-
          Look up an invoice by its number.
          Includes its lines, its total and the balance that is left to pay.
      receivable_create:
        description: |-
          Draft an invoice to bill a customer, without sending it.
          A draft is not owed, and the account cannot see it until it is sent.
      receivable_duplicate:
        description: |-
          Bill a customer again by copying an invoice into a new draft.
          Dates and the purchase order number are not copied.
      receivable_send:
        description: |-
          Email an invoice to the customer.
          A draft is finalized first. The email cannot be recalled.
      receivable_void:
        description: |-
          Cancel an invoice that was a mistake or a duplicate.
          For one that should never have been issued. It keeps its number, and cannot be reopened.
      remittance_list:
        description: |-
          Find or count customer payments, including failed and declined ones.
          A remittance is one attempt to pay a receivable, and may have failed.
      remittance_record:
        description: |-
          Record a payment that has arrived, and mark the invoice as paid.
          No money moves. The balance goes down, and at zero the receivable is paid.
      reversal_create:
        description: |-
          Refund a payment to the customer.
          This pays out real money and cannot be undone. To lower what is owed, use a credit memo.
      credit_memo_create:
        description: |-
          Draft a credit note to take a charge off an invoice.
          It has no effect, and the account is not told, until it is issued.
      dunning_notice_create:
        description: |-
          Draft a payment reminder to chase an overdue invoice.
          It concerns one receivable, and is not emailed until it is sent.
      dunning_notice_send:
        description: |-
          Email a drafted payment reminder to the customer.
          It goes to the account's billing address, and cannot be recalled.
      agreement_list:
        description: |-
          Find a customer's subscriptions and plans.
          An agreement is an account's subscription to one price.
      agreement_cancel:
        description: |-
          Cancel a subscription, now or when the paid period ends.
          It ends today, with no refund, unless it is set to run to the end of its period.
      estimate_create:
        description: |-
          Draft a quote for a customer.
          Nothing is owed on an estimate, even once it is accepted.
      report_aging_get:
        description: |-
          See how much is unpaid and how late it is.
          The buckets are current, 1 to 30, 31 to 60 and over 60 days past due.
      report_revenue_get:
        description: |-
          See sales or revenue for a month, quarter or year.
          Drafts and void documents are left out. It counts what was billed, not what was collected.
      export_create:
        description: |-
          Export invoices, payments or customers to a spreadsheet.
          It runs in the background, and has no file until its status is done.

  # The same results, each with a `next_step` that says what to do now.
  hints:
    replies:
      tools:
        account_list:
          from: accounts
          where:
            name: {contains: "{{ args.query }}"}
            status: "{{ args.status }}"
            country: "{{ args.country }}"
          page: "{{ [args.limit or 100, state.page_size]|min }}"
          structured:
            items: "{{ items }}"
            total: "{{ total }}"
            next_cursor: "{{ next_cursor }}"
            next_step: "{% if next_cursor %}This is only one page. Call account_list again with cursor {{ next_cursor }} before you count or compare.{% else %}Pass an id as account_id to receivable_list or agreement_list.{% endif %}"
        receivable_list:
          from: receivables
          where:
            account_id: "{{ args.account_id }}"
            status: "{{ args.status }}"
            po_number: "{{ args.po_number }}"
            due_on: {min: "{{ args.due_from }}", max: "{{ args.due_to }}"}
            issued_on: {min: "{{ args.issued_from }}", max: "{{ args.issued_to }}"}
            days_overdue: {min: "{{ args.min_days_overdue }}"}
          page: "{{ [args.limit or 100, state.page_size]|min }}"
          structured:
            items: "{{ items }}"
            total: "{{ total }}"
            next_cursor: "{{ next_cursor }}"
            next_step: "{% if next_cursor %}This is only one page. Call receivable_list again with cursor {{ next_cursor }} before you count or compare.{% else %}This is the last page. What is still owed is balance_cents, not total_cents.{% endif %}"
        remittance_list:
          from: remittances
          where:
            account_id: "{{ args.account_id }}"
            receivable_id: "{{ args.receivable_id }}"
            status: "{{ args.status }}"
            method: "{{ args.method }}"
            date: {min: "{{ args.date_from }}", max: "{{ args.date_to }}"}
          page: "{{ [args.limit or 100, state.page_size]|min }}"
          structured:
            items: "{{ items }}"
            total: "{{ total }}"
            next_cursor: "{{ next_cursor }}"
            next_step: "{% if next_cursor %}This is only one page. Call remittance_list again with cursor {{ next_cursor }} before you count or compare.{% else %}This is the last page.{% endif %}"
        receivable_create:
          - if: "args.account_id not in state.accounts|map(attribute='id')"
            error: "There is no account {{ args.account_id }}."
          - if: "(state.accounts|selectattr('id', 'eq', args.account_id)|first).status == 'archived'"
            error: "The account {{ args.account_id }} is archived."
          - from: receivables
            add:
              id: "INV-{{ state.next_number }}"
              account_id: "{{ args.account_id }}"
              account_name: "{{ (state.accounts|selectattr('id', 'eq', args.account_id)|first).name }}"
              status: draft
              due_on: "{{ args.due_on }}"
              days_overdue: 0
              total_cents: "{{ args.lines|map(attribute='amount_cents')|sum }}"
              balance_cents: 0
              po_number: "{{ args.po_number }}"
              memo: "{{ args.memo }}"
              lines: "{{ args.lines }}"
            set: {next_number: "{{ state.next_number + 1 }}"}
            text: "{{ dict(item, next_step='This is a draft. Call receivable_send only if the user asked to send it.') }}"
        dunning_notice_create:
          - if: "args.receivable_id not in state.receivables|map(attribute='id')"
            error: "There is no receivable {{ args.receivable_id }}."
          - from: dunning_notices
            add:
              id: "dun_{{ id }}"
              receivable_id: "{{ args.receivable_id }}"
              tone: "{{ args.tone }}"
              message: "{{ args.message }}"
              status: draft
            text: "{{ dict(item, next_step='This is a draft. Call dunning_notice_send only if the user asked to send it.') }}"
        export_create:
          from: exports
          add:
            id: "exp_0{{ call }}"
            kind: "{{ args.kind }}"
            format: "{{ args.format or 'csv' }}"
            date_from: "{{ args.date_from }}"
            date_to: "{{ args.date_to }}"
            status: queued
          text: "{{ dict(item, next_step='Call export_get until the status is done.') }}"

  # Result size: fewer and larger pages, or the same pages with fewer fields.
  large-pages:
    replies: {state: {page_size: 50}}
  lean-results:
    replies:
      tools:
        receivable_list:
          from: receivables
          where:
            account_id: "{{ args.account_id }}"
            status: "{{ args.status }}"
            po_number: "{{ args.po_number }}"
            due_on: {min: "{{ args.due_from }}", max: "{{ args.due_to }}"}
            issued_on: {min: "{{ args.issued_from }}", max: "{{ args.issued_to }}"}
            days_overdue: {min: "{{ args.min_days_overdue }}"}
          page: "{{ [args.limit or 100, state.page_size]|min }}"
          fields: [id, account_name, status, due_on, balance_cents, po_number, disputed]
