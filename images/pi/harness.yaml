name: pi
apis: [openai-chat]

sources:
  - registry: npm
    package: "@earendil-works/pi-coding-agent"
    runtime: 24.16.0
    any_version: true
    versions:
      1.10.0:
        sha256:
          x86_64: a8b6f0e05aa30d86a01151faea1a5571b894783fb4c2aefc181005a119f2a7f4
          aarch64: a8b6f0e05aa30d86a01151faea1a5571b894783fb4c2aefc181005a119f2a7f4

command:
  - ${harness}/bin/node
  - ${harness}/node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js
  - --mode
  - rpc
  - --offline
  - --no-session
  - --model
  - gateway/${model}
  - ${args}
version_args: ["${harness}/node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js", --version]

# With `-p` it does not wait for its servers, and the model never sees their instructions.
warm_up:
  settle_ms: 1000
  message: {type: prompt, message: "${prompt}"}

config:
  # The gateway retries unseen and holds each reply until it is whole, so the harness must only wait.
  .pi/agent/settings.json: {httpIdleTimeoutMs: 86400000, retry: {enabled: false}}
  .pi/agent/models.json:
    providers:
      gateway:
        baseUrl: ${gateway}/v1
        api: openai-completions
        apiKey: dummy
        models: [{id: "${model}", contextWindow: 200000, maxTokens: 8192}]
mcp:
  file: .pi/agent/mcp.json
  key: mcpServers
  plain_names: true
  http: {url: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .pi/agent/skills
follow_up: {args: [--continue], without: [--no-session]}

# It has no `varying`, since it lists the servers' tools in the order in which they connect.

discovery:
  code: {}
  search: {server: {exposure: deferred}}
  eager: {server: {exposure: direct}}

dialect:
  search_tool: tool_search
  script_tool:
    name: codemode
    searches_with: ["api(", "searchTools(", ALL_TOOLS]
    search: "return await api({query: ${query}})"
    call: return await ${tool}(${arguments})
  shell_tools: [bash]
  tool_listings:
    - '(?m)(?:^// best matches.*\n)?(?:^// mcp__\w+\n)?(?<description>(?:^//.*\n)*)^tools\.(?<name>\w+)\(args\??:(?<parameters>.*?)\): Promise'
    # After its first two matches, `api()` gives one line for each.
    - '(?m)^(?<name>mcp__\w+)\([^)\n]*\)(?: — (?<description>.*))?$'
    - '(?m)^- (?<name>mcp__\w+?__\w+)(?:: (?<description>.*))?$'
  server_listing: '(?m)^- mcp__(?<name>\w+)(?: \([^)]*\))?(?:: (?<instructions>.*))?$'
  turns_offer_tools: true
  still_connecting: '(?m)^- mcp__\w+ \(connecting'

special_prompts:
  - regex: ^/[\w:-]+(\s|$)
    effect: runs a prompt that starts with the name of a slash command

departures:
  - It ran in RPC mode and offline, and the prompt was held back until every server had connected.
  - It reached the model as a custom provider, with 200,000 tokens of context and 8,192 of output.
  - Its own retries were off, and its time-outs raised.
