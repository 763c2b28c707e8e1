name: claude-code
apis: [anthropic]

sources:
  # Each wheel of the Agent SDK bundles one version of the program, and the wheels skip some.
  - registry: pypi
    package: claude-agent-sdk
    folder: claude_agent_sdk/_bundled
    versions:
      2.1.358:
        release: 0.2.205
        sha256:
          x86_64: 54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8
          aarch64: c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade
      2.1.301:
        release: 0.2.168
        sha256:
          x86_64: be197be92549909ec62a2cee04c27f4b0a38c80f723735538a3efc352507f81d
          aarch64: 77ae66b10edfd07b6ea3dec2af106ad47a9d616f8eb52d4f9b385e1b00bb2a27
      2.1.299:
        release: 0.2.166
        sha256:
          x86_64: 81d34634ef4fb4c0782fd7d5354de1b558b776e399a9be3aca771cc528c7ad2e
          aarch64: 3ba783eaaf0beba4cbc7278391ad4d5e4d7ec5cbc81355fcfea1fa865c0cebb7
      2.1.294:
        release: 0.2.165
        sha256:
          x86_64: 9dbee4bfc69f0bb27ee455afdc19d78f958540a99217d2e28831fb9b7d496f08
          aarch64: 46a47e1e1075a8f2b7976f6bd5aa06c5610cb322c47cdc5b728fb25d02691164
  # The per-platform package holds the same native program, so the image needs no Node.
  - registry: npm
    package: "@anthropic-ai/claude-code-linux-${arch}"
    folder: package
    any_version: true
    versions:
      2.1.296:
        sha256:
          x86_64: eef5a2e2b09a5e7d2ce784d1b3ba335ae7fc6c7f6256c802a0ebf2c21e4fd0e1
          aarch64: 56abbe1cfc85e5b37afeef5ae8b4856ddc32bbe443b82689a3b5f99992045cd1

# `--bare` would remove tool search and server instructions. There is no `--max-turns`: the gateway is the cap.
command:
  - ${harness}/claude
  - --print
  - --model=${model}
  - --mcp-config=${home}/.claude/servers.json
  - --strict-mcp-config
  # Left unset, MCP calls are denied and the run still ends as a success.
  - --permission-mode=bypassPermissions
  - --no-session-persistence
  - ${args}
version_args: [--version]

env:
  ANTHROPIC_BASE_URL: ${gateway}
  ANTHROPIC_API_KEY: dummy
  # Adds the header that tells main-loop requests from the rest.
  CLAUDE_CODE_GATEWAY_HINT_HEADERS: "1"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
  DISABLE_AUTOUPDATER: "1"
  # Leaves out a first system block that varies with the prompt, and would spoil a provider's cache.
  # Anthropic removes that block, so the model never reads it.
  CLAUDE_CODE_ATTRIBUTION_HEADER: "0"
  # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
  CLAUDE_CODE_MAX_RETRIES: "0"
  API_TIMEOUT_MS: "86400000"
  API_FORCE_IDLE_TIMEOUT: "0"
  CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: "86400000"
  CLAUDE_STREAM_IDLE_TIMEOUT_MS: "86400000"
  MCP_TIMEOUT: "120000"
  # Without it the program refuses to skip permissions as root, which the process sandbox may be.
  IS_SANDBOX: "1"

config:
  .claude/settings.json: {}
mcp:
  # Servers given this way are awaited before the first request. A project's `.mcp.json` gets 2 s.
  file: .claude/servers.json
  key: mcpServers
  http: {type: http, url: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .claude/skills
plugins: {args: ["--plugin-dir=${folder}"], server: "plugin:${plugin}:${server}"}
notes: CLAUDE.md
follow_up: {args: [--continue], without: [--no-session-persistence]}

varying:
  fields: [metadata.user_id]
  headers: [x-claude-code-session-id, x-claude-code-prompt-id, x-claude-code-prev-tool-durations]

# Behind a custom base URL the default differs between versions, so the switch is always set.
discovery:
  search: {sim_model: claude-haiku-5-5, env: {ENABLE_TOOL_SEARCH: "true"}}
  eager: {sim_model: claude-haiku-5-5, models: claude-3-(5-)?haiku, env: {ENABLE_TOOL_SEARCH: "false"}}

without_builtins: {args: [--tools=ToolSearch]}
dialect:
  names: {keep: "-"}
  search_tool: ToolSearch
  shell_tools: [Bash]
  ask_tools: [AskUserQuestion]
  main: {x-claude-code-request-class: [main]}
  subtask: {x-claude-code-request-class: [subagent]}
  sub_agent:
    start:
      tool: Agent
      arguments: {subagent_type: general-purpose, description: Help, prompt: "${prompt}", run_in_background: false}

# Text that only looks like a command or a path, such as `/usr/bin is full`, passes unchanged.
special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: (^|\s)@[~./]
    effect: adds the file that a prompt names after `@`

departures:
  - It ran in print mode, with permission prompts off.
  - Updates, telemetry and its own retries were off, and its time-outs raised.
  - WebSearch stayed on, and works with no network in the sandbox, since the provider runs it. WebFetch needs a network.
