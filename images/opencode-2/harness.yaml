name: opencode
major: 2
apis: [openai-chat]

sources:
  # The per-platform package holds the native program that `@opencode/cli` installs, so the image needs no Node.
  - registry: npm
    package: "@opencode/cli-linux-${arch}"
    folder: package
    any_version: true
    versions:
      2.2.5:
        sha256:
          x86_64: 92690eee07a680d3cb760ca02ba43878de9eab1b4e5d5dfae8795518c53628f4
          aarch64: f8c5a82075fede9b5b044ed6c8a6d13ad807a7e62caea1cd0a878adef49eb053

# As an argument, the prompt would reach the model in quotes. With a title, it asks the model for none.
command: ["${harness}/bin/opencode", run, --server, "http://${own_host}:${own_port}", --auto, --format, json, --title, run, "${args}"]
version_args: [--version]

# Run by itself, it asks the model before any server has connected. Its service connects when first asked about them.
warm_up:
  service: ["${harness}/bin/opencode", serve, --hostname, "${own_host}", --port, "${own_port}"]
  poll: ["${harness}/bin/opencode", api, --server, "http://${own_host}:${own_port}", GET, /api/mcp]
  # A server's instructions can be ready before its tools are.
  settle_ms: 1000

env:
  OPENCODE_DISABLE_MODELS_FETCH: "1"
  OPENCODE_DISABLE_AUTOUPDATE: "1"
  OPENCODE_PASSWORD: dummy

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
        options: {baseURL: "${gateway}/v1", apiKey: dummy, timeout: 86400000, headerTimeout: 86400000, chunkTimeout: 86400000}
        models:
          ${model}: {limit: {context: 200000, output: 8192}}
mcp:
  file: .config/opencode/opencode.json
  key: mcp
  http: {type: remote, url: "${url}", oauth: false}
  stdio: {type: local, command: ["${command}", "${command_args}"]}

skills: .config/opencode/skills
follow_up: {args: [--continue]}

varying:
  headers: [x-session-id, x-session-affinity, x-opencode-session, x-opencode-session-id, b3, traceparent]

discovery:
  code: {}

dialect:
  names: {prefix: "", separator: ., keep: "-"}
  script_tool:
    name: execute
    searches_with: ["search("]
    search: "return await search({query: ${query}})"
    call: return await ${tool}(${arguments})
  shell_tools: [shell]
  ask_tools: [question]
  tool_listings:
    - '"path":\s*"tools(?<name>(?:[^"\\]|\\.)+)",\s*"description":\s*(?<description>"(?:[^"\\]|\\.)*")(?:,\s*"signature":\s*"(?<parameters>(?:[^"\\]|\\.)*)")?'
    - '(?ms)^  - tools(?<name>[^(\s]+)\((?<parameters>.*?)\): Promise<[^\n]*?(?: // (?<description>[^\n]*))?$'
  server_listing: '(?s)<server name="(?<name>[^"]+)">(?<instructions>.*?)</server>'
  turns_offer_tools: true
  subtask: {x-parent-session-id: []}
  sub_agent:
    start: {tool: subagent, arguments: {agent: general, description: Help, prompt: "${prompt}"}}

departures:
  - It ran as `opencode run`, with approvals off and a fixed title.
  - Its service was started first, and the prompt held back until every server had connected.
  - It reached the model as an OpenAI-compatible provider, with 200,000 tokens of context and 8,192 of output.
  - Updates, sharing, snapshots and the download of its list of models were off, and its time-outs raised.
