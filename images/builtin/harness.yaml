# A small tool loop inside pickrate's relay. It has MCP tools and skills, reads AGENTS.md, and has a shell only for tasks.
name: builtin
# In order of preference. From GPT-5.6 on, OpenAI's models refuse tools on Chat Completions.
apis: [openai-responses, openai-chat, anthropic, gemini]

command: ["${pickrate}", internal, builtin, "${home}/builtin.json", "${args}"]

config:
  builtin.json:
    gateway: ${gateway}
    api: ${api}
    model: ${model}
    search: false
    stream: false
mcp:
  file: builtin.json
  key: servers
  http: ${url}

skills: .skills
follow_up: {args: [--continue]}
task_args: [--shell]

varying: {}

discovery:
  eager: {}
  search: {settings: {search: true}}

shuffle: {settings: {shuffle: "${seed}"}}
dialect:
  names: {keep: "-", longest: 64, hashes: true}
  search_tool: search_tools
  shell_tools: [run_in_shell]

departures:
  - It is pickrate's own tool loop, with no tools to rival the server's, but for a shell in tasks.
