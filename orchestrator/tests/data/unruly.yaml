# A harness that behaves as `builtin` does until its prompt names a way to misbehave.
name: unruly
apis: [openai-chat]
discovery: {eager: {}}
dialect: {names: {keep: "-"}, search_tool: search_tools}
env: {GATEWAY: "${gateway}"}
config:
  builtin.json: {gateway: "${gateway}", api: openai-chat, model: "${model}", search: false, stream: false}
mcp: {file: builtin.json, key: servers, http: "${url}"}
command:
  - bash
  - -c
  - |
    prompt=$(cat)
    post() {
      exec 3<>"/dev/tcp/127.0.0.1/${GATEWAY##*:}"
      printf 'POST %s HTTP/1.0\r\nContent-Length: %s\r\n\r\n%s' "$1" "${3:-${#2}}" "$2" >&3
      if [ -n "$3" ]; then head -c "$3" /dev/zero >&3; fi
      cat <&3 >/dev/null
    }
    list() { post /mcp/0 '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'; }
    ask() { post /v1/chat/completions '{"model": "m", "messages": [{"role": "user", "content": "'"$prompt"'"}], "tools": ['"$1"']}'; }
    case $prompt in
      crashes) list; ask; echo "something broke" >&2; exit 7 ;;
      never-starts) sleep 1000 ;;
      hangs) list; ask; sleep 1000 ;;
      works-too-long) list; ask; sleep 1000 ;;
      outlives) list; ask; sleep 1000 ;;
      floods) list; ask; yes ;;
      forks) list; ask; for _ in $(seq 600); do sh -c 'sleep 1000 &' || break; done; sh -c 'sleep 1000 & sleep 1000 &'; exit 1 ;;
      hoards) list; ask; exec dd if=/dev/zero of=/dev/null bs=2500M count=1 ;;
      fills) list; ask; for name in a b c; do dd if=/dev/zero of="/tmp/$name" bs=1M count=1 seek=3000; done; sleep 1000 ;;
      never-lists) ask ;;
      switches-mode) list; ask; ask '{"function": {"name": "search_tools"}}' ;;
      huge-result) list; ask; post /v1/chat/completions "" 50000000; sleep 1000 ;;
      *) printf %s "$prompt" | "$@" ;;
    esac
  - unruly
  - ${pickrate}
  - internal
  - builtin
  - ${home}/builtin.json
