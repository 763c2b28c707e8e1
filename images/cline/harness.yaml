name: cline
apis: [openai-chat]

sources:
  # The per-platform package holds the native program that `cline` starts, so the image needs no Node.
  - registry: npm
    package: "@cline/cli-linux-${arch}"
    folder: package
    any_version: true
    versions: {3.0.76: {}}

# The first request waits for every server.
command:
  - ${harness}/bin/cline
  - --json
  # Without it there are four tools of its own in place of 26, and a plain answer never ends the run.
  - --act
  - --auto-approve
  - "true"
  - ${args}
  - --
  - ${prompt}
version_args: [--version]

env:
  # Otherwise it leaves a daemon running, and takes twice the memory.
  CLINE_SESSION_BACKEND_MODE: local
  CLINE_NO_AUTO_UPDATE: "1"
  CLINE_TELEMETRY_DISABLED: "1"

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

discovery:
  eager: {}

dialect:
  names: {prefix: "", keep: "-"}
  shell_tools: [run_commands]
  turns_offer_tools: true
  main_only: ^team_spawn_teammate$

departures:
  - It ran in act mode, with approvals off and no hub daemon.
  - It reached the model as an OpenAI-compatible provider, and its servers over stdio.
  - Updates and telemetry were off.
