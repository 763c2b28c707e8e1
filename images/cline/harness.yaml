name: cline
apis: [openai-chat]

sources:
  # The per-platform package holds the native program that `cline` starts, so the image needs no Node.
  - registry: npm
    package: "@cline/cli-linux-${arch}"
    folder: package
    any_version: true
    versions:
      3.0.76:
        sha256:
          x86_64: b73a234182d54400a01b65a59b03f0b5ae58245914826ecf4656b4d775295438
          aarch64: fbbfc81d9a9d68f6e758b3402cd87bb7947b97a6868f0432350ab22ebb7490e1

# As an argument, a prompt with no space in it would be taken for a command. The first request waits for every server.
command:
  - ${harness}/bin/cline
  # Without it there are four tools of its own in place of 26, and a plain answer never ends the run.
  - --act
  - --auto-approve
  - "true"
  - ${args}
version_args: [--version]

env:
  # Otherwise it leaves a daemon running, and takes twice the memory.
  CLINE_SESSION_BACKEND_MODE: local
  CLINE_NO_AUTO_UPDATE: "1"
  CLINE_TELEMETRY_DISABLED: "1"
  # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
  BUN_CONFIG_HTTP_IDLE_TIMEOUT: "0"

config:
  .cline/data/settings/global-settings.json: {telemetryOptOut: true, autoUpdateEnabled: false}
  .cline/data/settings/providers.json:
    version: 1
    lastUsedProvider: openai-compatible
    modes: {}
    providers:
      openai-compatible:
        settings: {provider: openai-compatible, apiKey: dummy, model: "${model}", baseUrl: "${gateway}/v1"}
        updatedAt: "2026-01-01T00:00:00.000Z"
        tokenSource: manual
mcp:
  file: .cline/data/settings/cline_mcp_settings.json
  key: mcpServers
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .cline/skills

varying: {}

discovery:
  eager: {}

dialect:
  names: {prefix: "", keep: "-"}
  shell_tools: [run_commands]
  ask_tools: [ask_question]
  skill_listing: 'Available skills: (?<name>.*)\.'
  turns_offer_tools: true
  main_only: ^team_spawn_teammate$
  sub_agent:
    start: {tool: spawn_agent, arguments: {systemPrompt: Help., task: "${prompt}"}}

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: (^|\s)@\S
    effect: adds the file that a prompt names after `@`
  - regex: ^\s|\s$
    effect: trims the white space around a prompt

departures:
  - It ran in act mode, with approvals off and no hub daemon.
  - It reached the model as an OpenAI-compatible provider, and its servers over stdio.
  - Updates and telemetry were off.
