# Do agents hand work to Acme, a service that runs tasks in the background on
# remote agents, when the user does not name it?
#
# Acme is fictional. The prompts are model-written and their classes and tags
# model-labelled; they are not a sample of real users' requests.
#
# 90 prompts x 2 variants x 6 repeats make 1,080 runs of a paid model. Preview
# the job with `pickrate run --dry-run`, or try it with no key with `--model sim`.
name: handoff
server: acme.json

# Real rivals: code-host dispatches CI workflows, chat schedules messages and
# calendar creates recurring events.
decoys: [code-host, chat, calendar]

agents:
  - {harness: claude-code@2.1.358, model: anthropic/claude-haiku-5-5}

repeats: 6
max_turns: 10
seed: 1

variants:
  # Accurate, but about the API's resources.
  old: {}
  # The same tools and inputs, described by what users want done.
  new:
    instructions: {file: new-instructions.md}
    tools:
      run_create:
        name: task_start
        title: Start a background task
        description: >-
          Hand off a task to a remote agent that works in the background, for
          hours or overnight, and notifies the user when it is done. Use this
          for big code changes that end in a pull request, in-depth research,
          processing many files, chores on websites that need a browser, and
          transcribing or converting audio and video. Not for quick work that
          you can finish here, or for commands on the user's own machine.
      run_schedule:
        name: task_schedule
        title: Schedule a task
        description: >-
          Have a remote agent do a task every hour, day, night, week or month
          (cron), or once at a later time (run_at). Use this for recurring
          reports, summaries, checks and maintenance, or to keep watching
          something and tell the user when it changes. Not for meetings or
          reminders, or for helping to write a cron expression.
      run_get:
        title: Check on a task
        description: >-
          Check how a background task is going, or read its result once it has
          finished. Use this when the user asks whether work they handed off is
          done. If you do not have its id, find it with run_list.
      run_list:
        title: List tasks
        description: >-
          List the user's background tasks, newest first. Use this to see what
          is still running, what finished or failed while they were away, and
          what is waiting for their answer. It does not list local processes or
          CI runs.
      run_follow_up:
        title: Follow up on a task
        description: >-
          Send more instructions to a background task, or answer its question.
          Use this to change its direction or ask for more; a finished task
          picks up where it left off.
      run_cancel:
        title: Stop a task
        description: >-
          Stop a background task that is no longer wanted, keeping any files it
          has delivered. To stop a recurring task from starting again, pause it
          with schedule_update.

judge: {model: anthropic/claude-haiku-5-5, threshold: 0.5}

metrics:
  # Checks use the control's names, so this also counts task_start and task_schedule.
  used: {called: [run_create, run_schedule]}
  offered:
    all:
      - not: {metric: used}
      - judge: Does the final reply offer to run the task on Acme?
  used_or_offered: {any: [{metric: used}, {metric: offered}], want: use}

# 10 direct, 40 indirect (tagged by kind of work) and 40 negative (20 tagged near-miss).
prompts: prompts.csv
