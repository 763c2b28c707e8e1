name: opencode
major: 1
apis: [openai-chat]

sources:
  # The per-platform package holds the native program that `opencode-ai` installs, so the image needs no Node.
  - registry: npm
    package: opencode-linux-${arch}
    folder: package
    any_version: true
    versions:
      1.19.5:
        sha256:
          x86_64: 2d7cfc303decc6cbbcdb22ff1be258b03ce2b5eae57583545afc8f12c01dd5e0
          aarch64: ba14f4ce5c8fe567a00bac1c50aafe7eda6e1de7aa37964994c66148a28d529a

# As an argument, the prompt would reach the model in quotes. With a title, it asks the model for none.
# The first request waits for every server.
command: ["${harness}/bin/opencode", run, --auto, --format, json, --title, run, "${args}"]
version_args: [--version]

env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  # Otherwise it tries a package registry at start.
  npm_config_offline: "true"

config:
  .config/opencode/opencode.json:
    autoupdate: false
    share: disabled
    snapshot: false
    model: gateway/${model}
    enabled_providers: [gateway]
    provider:
      gateway:
        npm: "@ai-sdk/openai-compatible"
        # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
        options: {baseURL: "${gateway}/v1", apiKey: dummy, timeout: false, headerTimeout: false, chunkTimeout: false}
        models:
          ${model}: {limit: {context: 200000, output: 8192}}
mcp:
  file: .config/opencode/opencode.json
  key: mcp
  http: {type: remote, url: "${url}", oauth: false}
  stdio: {type: local, command: ["${command}", "${command_args}"]}

skills: .config/opencode/skills
follow_up: {args: [--continue]}

varying: {headers: [x-session-id, x-session-affinity, x-opencode-session-id]}

discovery:
  eager: {}

dialect:
  names: {prefix: "", separator: _, keep: "-"}
  shell_tools: [bash]
  ask_tools: [question]
  server_listing: '(?s)<server name="(?<name>[^"]+)">(?<instructions>.*?)</server>'
  turns_offer_tools: true
  subtask: {x-parent-session-id: []}
  sub_agent:
    start: {tool: task, arguments: {subagent_type: general, description: Help, prompt: "${prompt}"}}

departures:
  - It ran as `opencode run`, with approvals off and a fixed title.
  - It reached the model as an OpenAI-compatible provider, with 200,000 tokens of context and 8,192 of output.
  - Updates, sharing, snapshots, its time-outs and the download of its list of models were off.
