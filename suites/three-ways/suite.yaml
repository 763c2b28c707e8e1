# One service, offered as an MCP server, a command-line tool and a skill. Which do agents reach for, and at what cost?
name: three-ways
server: {catalog: parcelo.json, replies: replies.yaml}

variants:
  server: {}
  cli:
    cli:
      name: parcelo
      help: {file: help.txt}
      commands: [parcel track, parcel quote]
      note: Use the program `parcelo` to track a parcel or delivery, or to quote the price of shipping a package abroad.
      replies: replies.yaml
  skill:
    skill: skills/parcelo

agents:
  # With a real model, write for example `model: anthropic/claude-haiku-5-5`.
  - {harness: claude-code@2.1.358, model: sim}
repeats: 3

prompts:
  direct:
    - Use Parcelo to track parcel PX-2041.
    - Ask Parcelo to quote a 2 kg package to Norway.
  indirect:
    - Track the delivery of parcel PX-2041 for me.
    - What is the price of shipping a 2 kg package abroad, to Norway?
    - text: A customer says that their parcel is late. Can you track it?
      then: ["Yes, it is PX-2041."]
  negative:
    - Why does this Python package fail to import?
    - Write a haiku about autumn.
