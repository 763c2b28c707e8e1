name: gemini-cli
apis: [gemini]

sources:
  - registry: npm
    package: "@google/gemini-cli"
    runtime: 24.16.0
    any_version: true
    versions:
      0.72.0:
        sha256:
          x86_64: ab9914c5947dd013afa8d8d9177d2950f3149a0ba7a211dcb2ea79ee97f3a236
          aarch64: ab9914c5947dd013afa8d8d9177d2950f3149a0ba7a211dcb2ea79ee97f3a236

# The first request waits for every server.
command:
  - ${harness}/bin/node
  # Starts Node's pool of threads, and then hides its size from the agent's commands.
  - --import=data:text/javascript,import{stat}from'node:fs/promises';await stat('/');delete process.env.UV_THREADPOOL_SIZE
  - ${harness}/node_modules/@google/gemini-cli/bundle/gemini.js
  - --approval-mode=yolo
  # Without it the program exits before any request.
  - --skip-trust
  - --output-format=stream-json
  # With no model named, it would ask another model to choose one.
  - --model=${model}
  - ${args}
  - --prompt=${prompt}
version_args: ["${harness}/node_modules/@google/gemini-cli/bundle/gemini.js", --version]

env:
  GEMINI_API_KEY: dummy
  GOOGLE_GEMINI_BASE_URL: ${gateway}
  # Saves a second process.
  GEMINI_CLI_NO_RELAUNCH: "true"
  # It reads a file for each server, and lists their instructions in the order in which those reads end.
  # With one thread that is the order that it was given, so twins send the same request.
  UV_THREADPOOL_SIZE: "1"

config:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 1}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    model:
      # It would end a run at the fifth like call, with no final reply. The gateway is the only cap.
      disableLoopDetection: true
      # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
      requestTimeoutMs: 86400000
mcp:
  file: .gemini/settings.json
  key: mcpServers
  http: {httpUrl: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .gemini/skills
notes: GEMINI.md
follow_up: {args: [--resume=latest]}

varying: {}

discovery:
  eager: {sim_model: gemini-2.5-pro}

dialect:
  names: {prefix: mcp_, separator: _, keep: ".-", longest: 63}
  shell_tools: [run_shell_command]
  ask_tools: [ask_user]
  server_listing: "(?s)tool server '(?<name>[^']+)':\\s*---\\[start[^\\]]*\\]---(?<instructions>.*?)---\\[end"
  turns_offer_tools: true
  subtask_only: ^complete_task$
  sub_agent:
    start: {tool: invoke_agent, arguments: {agent_name: generalist, prompt: "${prompt}"}}
    end: {tool: complete_task, arguments: {result: {response: Done.}}}

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: (^|\s)@\S
    effect: adds the file that a prompt names after `@`

departures:
  - It ran with a prompt on its command line, with approvals off and the folder trusted.
  - Its model was fixed, so it did not choose one for each prompt.
  - Updates, telemetry, loop detection and its own retries were off, and its time-outs raised.
  - Its web search and fetch stayed on. The provider runs those, so they work with no network in the sandbox.
