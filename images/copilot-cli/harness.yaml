name: copilot-cli
apis: [openai-chat]

sources:
  # The per-platform package holds the native program that `@github/copilot` starts, so the image needs no Node.
  - registry: npm
    package: "@github/copilot-linux-${arch}"
    folder: package
    # At its first start it unpacks 235 MB.
    first_run: [env, "COPILOT_PKG_CACHE_HOME=${harness}/first-run", "${harness}/copilot", --version]
    any_version: true
    versions:
      1.0.102:
        sha256:
          x86_64: 450d256c69526c1c30286d21df0f6e1a05412beb37fe4a5b5054905f5f8fbd3d
          aarch64: a63f8c0a6f3d26a753e08e8c64bb46fc04c37b1b00f9c4cdad559fb7d37ddf96

command: ["${harness}/copilot", --allow-all, "${args}"]
version_args: [--version]

env:
  COPILOT_PKG_CACHE_HOME: ${harness}/first-run
  COPILOT_PROVIDER_BASE_URL: ${gateway}/v1
  COPILOT_PROVIDER_API_KEY: dummy
  COPILOT_MODEL: ${model}
  COPILOT_OFFLINE: "true"
  COPILOT_AUTO_UPDATE: "false"
  # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
  COPILOT_NATIVE_HTTP_TIMEOUT_MS: "86400000"

config:
  .copilot/settings.json: {}
mcp:
  file: .copilot/mcp-config.json
  key: mcpServers
  http: {type: http, url: "${url}", tools: ["*"]}
  stdio: {type: local, command: "${command}", args: ["${command_args}"], tools: ["*"]}

skills: .copilot/skills
follow_up: {args: [--continue], remembers_tools: true}

# It has no `varying`, since its prompt names a folder that is new in each run.

discovery:
  eager: {}

dialect:
  names: {prefix: "", separator: "-", keep: "-", replacement: "-", longest: 64, cuts_the_end: true}
  shell_tools: [bash]
  ask_tools: [ask_user]
  turns_offer_tools: true
  subtask: {x-interaction-type: [conversation-subagent]}
  sub_agent:
    start:
      tool: task
      arguments: {name: help, agent_type: general-purpose, description: Help, prompt: "${prompt}", mode: sync}

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command
  - regex: \s$
    effect: trims the white space after a prompt

departures:
  - It ran offline and with no GitHub account, so without GitHub's own MCP server and the web tools, and with approvals off.
  - It reached the model with a key of its user's own, over Chat Completions, where it never puts tools behind a search.
  - Updates and telemetry were off, and its time-outs raised.
