name: codex
apis: [openai-responses]

sources:
  # The whole folder is kept: without `codex-code-mode-host` beside the program, every script
  # fails and the run still exits 0.
  - registry: pypi
    package: openai-codex-cli-bin
    folder: codex_cli_bin
    any_version: true
    versions:
      0.169.0:
        sha256:
          x86_64: 8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5
          aarch64: 23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222
      0.161.0:
        sha256:
          x86_64: c81b8d4ce997d947d2f558d81934a6a199e24471162648e5021677b6ee593030
          aarch64: f3099cf840ac9ac052d15c45e590a4fb8f54f093093340cba6b9428aa8b41bfc
  # The same folder. npm has releases that PyPI lacks.
  - registry: npm
    package: "@openai/codex"
    release: ${version}-linux-${arch}
    folder: package/vendor/${machine}-unknown-linux-musl
    any_version: true
    versions:
      0.177.3:
        sha256:
          x86_64: 1f073be2c74e5e2377e7e0590ba428b1638f38e22939bc1796f8d9040187c008
          aarch64: b0e25a0111b6302ede307ce9736daa7623c88cfe174dab345d0a94f6840a91dd

command:
  - ${harness}/bin/codex
  - exec
  - --skip-git-repo-check
  - --ephemeral
  # A misspelt setting then fails the set-up check, and is not passed over.
  - --strict-config
  # Without it, tools that lack `readOnlyHint` are refused.
  - --dangerously-bypass-approvals-and-sandbox
  - --json
  - ${args}
  - "-"
version_args: [--version]

env:
  GATEWAY_KEY: dummy

config:
  .codex/config.toml:
    model: ${model}
    # Redirecting the built-in provider would cost seven WebSocket attempts in every run.
    model_provider: gateway
    model_providers:
      gateway:
        name: gateway
        base_url: ${gateway}/v1
        env_key: GATEWAY_KEY
        wire_api: responses
        # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
        request_max_retries: 0
        stream_max_retries: 0
        stream_idle_timeout_ms: 86400000
    check_for_update_on_startup: false
    analytics: {enabled: false}
    feedback: {enabled: false}
    features: {plugins: false, apps: false, unbounded_connection_retries: false}
mcp:
  file: .codex/config.toml
  key: mcp_servers
  # A server that is not `required` gets about a second, and is then left out with no warning.
  http: {url: "${url}", required: true, startup_timeout_sec: 120}
  stdio: {command: "${command}", args: ["${command_args}"], required: true, startup_timeout_sec: 120}

skills: .codex/skills
follow_up: {args: [resume, --last], without: [--ephemeral]}

varying:
  fields: [prompt_cache_key, client_metadata, input.*.id]
  headers: [session-id, thread-id, x-client-request-id, x-codex-window-id, x-codex-turn-metadata]

# The model's name selects the mode, and only code mode can be forced. A name that Codex does not
# know gets its tools up front.
discovery:
  search: {sim_model: gpt-5.5, models: '(^|/)gpt-5\.5'}
  code: {sim_model: gpt-6.1-sol, models: '(^|/)gpt-(6|5\.6)', settings: {features: {code_mode_only: true}}}
  eager: {sim_model: sim, models: .}
without_builtins:
  settings:
    agents: {enabled: false}
    features: {goals: false}
    tools: {experimental_request_user_input: {enabled: false}}
dialect:
  names: {namespaced: true}
  search_tool: tool_search
  shell_tools: [exec_command, shell, shell_command]
  ask_tools: [request_user_input]
  script_tool:
    name: exec
    searches_with: [ALL_TOOLS, tools.tool_search]
    call: text(await ${tool}(${arguments}))
    shell: "text(await tools.exec_command({cmd: ${command}}))"
  # 0.177.3 lists skills with no description.
  skill_listing: '(?m)^- (?<name>[^:\s]+): \(file: '
  main: {x-codex-turn-metadata: ['"request_kind":"turn"', '"thread_source":"user"']}
  subtask: {x-codex-turn-metadata: ['"request_kind":"turn"', '"thread_source":"subagent"']}

special_prompts:
  - regex: \$[a-z][\w-]+
    effect: adds the skill that a prompt names after `$`

departures:
  - It ran as `codex exec`, with approvals and its own sandbox off.
  - It reached the model as a custom provider, over HTTP and not a WebSocket.
  - Updates, analytics, its own retries, and the plugins and apps that need a network were off.
  - Its web search stayed on. The provider runs that, so it works with no network in the sandbox.
