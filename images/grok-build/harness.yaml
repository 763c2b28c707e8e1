name: grok-build
apis: [openai-chat]

sources:
  # The per-platform package holds the static program that `@xai-official/grok` installs.
  - registry: npm
    package: "@xai-official/grok-linux-${arch}"
    folder: package
    brotli: [bin/grok.br]
    any_version: true
    versions:
      1.0.41:
        sha256:
          x86_64: d1e7cf2ba549918f8c7b36f29f9d586406e2b57e8b53c1225363554d2162154d

command:
  - ${harness}/bin/grok
  - -m
  - gateway
  - --always-approve
  # It reads a project's instruction file only in a trusted folder.
  - --trust
  - --output-format
  - streaming-json
  - ${args}
  - --prompt-file
  - ${prompt_file}
version_args: [--version]

env:
  GATEWAY_KEY: dummy
  # The summary after the last turn offers every tool, as a turn does.
  GROK_TURN_SUMMARY: "0"
  # With `max_retries`, this leaves retries to the gateway.
  GROK_TURN_TRANSIENT_RETRY: "0"

config:
  .grok/config.toml:
    cli: {auto_update: false}
    features: {telemetry: false, remote_fetch: false}
    # Otherwise it asks the gateway's provider for one of xAI's models, to make a title.
    models: {session_summary: gateway}
    model:
      gateway:
        model: ${model}
        base_url: ${gateway}/v1
        env_key: GATEWAY_KEY
        api_backend: chat_completions
        max_retries: 1
        inference_idle_timeout_secs: 86400
mcp:
  file: .grok/config.toml
  key: mcp_servers
  http: {url: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .grok/skills
follow_up: {args: [--continue]}

# It has no `varying`, since a tool's description names a folder that is new in each run.

discovery:
  search: {}

dialect:
  # It drops a tool with a dot in its name, and all the tools of such a server.
  names: {prefix: "", keep: ".-"}
  search_tool: search_tool
  call_tool: {name: use_tool, tool: tool_name, arguments: tool_input}
  shell_tools: [run_terminal_command]
  ask_tools: [ask_user_question]
  tool_listings:
    - '"tool_name":\s*"(?<name>[^"]+)"(?:,\s*"description":\s*(?<description>"(?:[^"\\]|\\.)*"))?'
  server_listing: '(?m)^- (?<name>\S+) \(\d+ tools?\)(?:: (?<instructions>.*))?$'
  # The request for a title offers a tool too, so only the header tells them apart.
  main: {x-grok-turn-idx: []}
  # A sub-agent has the same headers, and cannot delegate.
  main_only: ^spawn_subagent$
  sub_agent:
    start: {tool: spawn_subagent, arguments: {description: Help, prompt: "${prompt}", background: false}}
  # It waits about 2 s for servers and no setting makes it wait longer, so a run that it starts without one is tried again.
  still_connecting: '"total_hidden_tools":\s*\d+,\s*"status":\s*"partial"'

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: (^|\s)@\S
    effect: adds the file that a prompt names after `@`
  - regex: ^\s|\s$
    effect: trims the white space around a prompt
  - longer_than: 99000
    effect: shows the model only a part of a prompt of about 100 KB or more

departures:
  - It ran headless, with approvals off.
  - It reached the model as a custom one, over Chat Completions, and asked that model for the session's title too.
  - Updates, telemetry, remote settings, the summary of each turn and its own retries were off, and its time-outs raised.
