name: mistral-vibe
apis: [openai-chat]

sources:
  # It pins each of its dependencies exactly.
  - registry: pypi
    package: mistral-vibe
    runtime: 3.12.15
    any_version: true
    versions:
      3.0.2:
        sha256:
          x86_64: 9dae259db0651a3978653bed1a87005ded40532942f3c143e2d8228fce0f7563

# What the `vibe` script starts. The first request waits for every server.
command:
  - ${harness}/lib/python3.12/site-packages/vibe/_bin/vibe-rs
  - --auto-approve
  - --trust
  - ${args}
  - --prompt
version_args: [--version]

env:
  VIBE_APP_SERVER_CMD: '"${harness}/bin/python3" -I -c "from vibe.app_server.stdio import main; main()"'
  GATEWAY_KEY: dummy
  PYTHON_KEYRING_BACKEND: keyring.backends.null.Keyring

config:
  .vibe/config.toml:
    active_model: gateway
    providers:
      - {name: gateway, api_base: "${gateway}/v1", api_key_env_var: GATEWAY_KEY, api_style: openai, backend: generic}
    models:
      - {name: "${model}", provider: gateway, alias: gateway}
    enable_telemetry: false
    enable_update_checks: false
    enable_auto_update: false
    # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
    api_timeout: 86400
    api_stream_idle_timeout: 0
    api_retry_max_elapsed_time: 0
mcp:
  file: .vibe/config.toml
  key: mcp_servers
  list: true
  http: {name: "${name}", transport: streamable-http, url: "${url}", startup_timeout_sec: 120}
  stdio: {name: "${name}", transport: stdio, command: ["${command}"], args: ["${command_args}"], startup_timeout_sec: 120}

skills: .vibe/skills
follow_up: {args: [--continue], remembers_tools: true}

varying: {headers: [x-affinity]}

# The model finds tools with a search tool, and calls them from a script.
discovery:
  search: {}

dialect:
  names: {prefix: mcp_, separator: .}
  search_tool: search_tool_functions
  describe_with: {mode: details, functions: ["${tool}"]}
  script_tool:
    name: run_typescript
    call: async function main() { return await ${tool}(${arguments}); }
  shell_tools: [bash, file_system.bash, process.start]
  ask_tools: [ask_user_question]
  tool_listings:
    - '(?m)^\d+\. (?<name>\w+\.\w+)(?: - [\d.]+)?$'
    - '(?s)// function: (?<name>\S+).*?declare namespace(?<parameters>.*?)type \w+Returned.*?(?:/\*\*(?<description>(?:[^*]|\*[^/])*)\*/\s*)?function \w+\('
  server_listing: '(?m)^- mcp_(?<name>\w+)$'
  turns_offer_tools: true
  # A sub-agent has the same headers and tools, and is not told how to delegate.
  main_only: tools\.agents\b

special_prompts:
  - regex: ^\s|\s$
    effect: trims the white space around a prompt

departures:
  - It ran in programmatic mode, with approvals off and the folder trusted.
  - It reached the model as a generic OpenAI provider, and not through Mistral's own client.
  - Updates, telemetry and its own retries were off, and its time-outs raised.
