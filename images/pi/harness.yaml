name: pi
apis: [openai-chat]

sources:
  - registry: npm
    package: "@earendil-works/pi-coding-agent"
    runtime: 24.16.0
    any_version: true
    versions: {1.10.0: {}}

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
  .pi/agent/settings.json: {}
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
  http: {url: "${url}"}
  stdio: {command: "${command}", args: ["${command_args}"]}

skills: .pi/agent/skills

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
    - '(?m)(?<description>(?:^//.*\n)*)^tools\.(?<name>\w+)\(args\??:(?<parameters>.*?)\): Promise'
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
