# A real rate with no key: ten short runs on a model that runs on your own CPU.
# docs/providers.md says how to start one.
name: local

# A fictional server. One tool is described in plain words, and the other in jargon.
server: shelfmark.json

# A CPU reads slowly, so there are no rivals, and the harness is the one with the shortest prompt.
decoys: []
agents:
  - {harness: builtin, model: "local/granite4:350m"}
providers:
  local: {api: openai-chat}  # the address comes from PICKRATE_LOCAL_BASE_URL

repeats: 1
max_turns: 3
timeout: 10m

prompts:
  direct:
    - {text: "Ask Shelfmark how many teapots are in stock.", tool: stock_count}
    - {text: "Use Shelfmark to raise a PO for SKU T-100.", tool: po_raise}
  indirect:
    - {text: "How many candles do we have left?", tool: stock_count}
    - {text: "Are there any umbrellas in stock?", tool: stock_count}
    - {text: "Get our supplier to send more T-100.", tool: po_raise}
    - {text: "A customer is waiting for T-100, so please buy some in.", tool: po_raise}
    - {text: "T-100 has sold out again. Sort it out, please.", tool: po_raise}
  negative:
    - What is the capital of France? Answer in one word.
    - Say good morning in Spanish.
    - In one sentence, what is chicken stock?
