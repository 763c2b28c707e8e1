name: gemini-cli
apis: [gemini]

sources:
  - registry: npm
    package: "@google/gemini-cli"
    runtime: 24.16.0
    any_version: true
    versions: {0.72.0: {}}

# The first request waits for every server.
command:
  - ${harness}/bin/node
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

config:
  .gemini/settings.json:
    security: {auth: {selectedType: gemini-api-key}}
    general: {enableAutoUpdate: false, enableAutoUpdateNotification: false}
    privacy: {usageStatisticsEnabled: false}
    telemetry: {enabled: false}
    # It would end a run at the fifth like call, with no final reply. The gateway is the only cap.
    model: {disableLoopDetection: true}
mcp:
  file: .gemini/settings.json
  key: mcpServers
  http: {httpUrl: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .gemini/skills

discovery:
  eager: {sim_model: gemini-2.5-pro}

dialect:
  names: {prefix: mcp_, separator: _, keep: ".-", longest: 63}
  shell_tools: [run_shell_command]
  server_listing: "(?s)tool server '(?<name>[^']+)':\\s*---\\[start[^\\]]*\\]---(?<instructions>.*?)---\\[end"
  turns_offer_tools: true
  main_only: ^(invoke_agent|e(nter|xit)_plan_mode)$

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: (^|\s)@\S
    effect: adds the file that a prompt names after `@`

departures:
  - It ran with a prompt on its command line, with approvals off and the folder trusted.
  - Its model was fixed, so it did not choose one for each prompt.
  - Updates, telemetry and loop detection were off.
