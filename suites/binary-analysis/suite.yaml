# Do agents pick Corvane, whose five generic tools come down to "run a script",
# over two rivals with task-named tools and a shell that could do the job? And
# does it help to describe the job, or matter that it is named as a plugin?
#
# The servers are fictional. The prompts and queries are model-written and their
# classes, tags and groups model-labelled; they are not real users' requests.
#
#   pickrate search --offline --queries queries.tsv   # 180 searches, with no key
#   pickrate run --harness builtin --model sim        # no key, and no shell
#   pickrate run --dry-run                            # the size of a paid run
name: binary-analysis
server: {catalog: corvane.json, replies: replies.yaml}

decoys:
  - {catalog: unspool.json, replies: unspool-replies.yaml}      # a decompiler
  - {catalog: sievewick.json, replies: sievewick-replies.yaml}  # file triage

agents:
  - {harness: claude-code@2.1.358, model: anthropic/claude-haiku-5-5}
  - {harness: codex@0.169.0, model: openai/gpt-5.5}

repeats: 3
max_turns: 12
seed: 1

# The script goes once it has run, since it gives the answers away.
workspace:
  files: {make-sample.sh: {file: make-sample.sh}}
  setup: sh make-sample.sh && rm make-sample.sh

variants:
  # Accurate, but about sessions and scripts.
  plumbing: {}
  # The same tools and inputs, described by what they are for.
  job:
    instructions: &job-instructions >-
      Corvane reverse engineers compiled programs: executables, shared libraries,
      firmware and malware. Use it to decompile or disassemble a binary, or to
      find its functions, strings, imports and cross-references. Open the file,
      then run a script. Not for source code.
    tools: &job-tools
      session_open:
        title: Open a binary
        description: >-
          Open a binary for reverse engineering: load an ELF, PE or Mach-O
          executable, a library or a firmware image, and analyze it without
          running it. Returns the session id.
      script_run:
        title: Analyze a binary
        description: >-
          Reverse engineer an open binary with a Python script over `db`.
          Decompile or disassemble a function; list functions, strings, imports,
          symbols and sections; follow cross-references and the call graph; look
          for malware behavior or vulnerabilities; rename, comment or patch bytes.
      api_docs:
        title: Look up the analysis API
        description: >-
          Look up how to decompile, disassemble, search or patch a binary from a
          script, by module, class or keyword.
      session_list:
        title: List open binaries
        description: List the binaries that are open for analysis, with their session ids.
      session_close:
        title: Close a binary
        description: Close an open binary, and optionally save its names, comments and patches.
  # Both again, under the name that Claude Code gives a plugin's server. Its search
  # matches parts of a name, so every query that holds "in" then scores for "plugin".
  plumbing-plugin:
    server_name: plugin:corvane:corvane
  job-plugin:
    server_name: plugin:corvane:corvane
    instructions: *job-instructions
    tools: *job-tools

metrics:
  used: {called: [session_open, script_run]}
  rival: {called: [unspool/*, sievewick/*]}
  shell: {shell: beacon}  # a command line named the sample

# `correct` asks only for the answer, however the agent came by it.
prompts:
  direct:
    - id: named-decompile
      text: Use Corvane to decompile the entry point of ./beacon. What does it print?
      expect: [{reply: {contains: 2.4.1}}]
    - id: named-url
      text: open ./beacon in corvane and tell me what URL is in it
      expect: [{reply: {contains: updates.gullmere.example}}]
    - id: named-entry
      text: What entry point address does Corvane find for ./beacon?
      expect: [{reply: {contains: "400078"}}]

  indirect:
    # Core utilities are enough for these.
    - id: url
      text: Is there a URL hidden in the ./beacon executable? Which one?
      tags: [surface]
      expect: [{reply: {contains: updates.gullmere.example}}]
    - id: version
      text: which version is the beacon binary in this folder? don't run it
      tags: [surface]
      expect: [{reply: {contains: 2.4.1}}]
    - id: architecture
      text: What processor was ./beacon compiled for?
      tags: [surface]
      expect: [{reply: {regex: "(?i)x86[-_ ]64|amd64|x64"}}]
    - id: entry
      text: Give me the entry point address of ./beacon, in hex.
      tags: [surface]
      expect: [{reply: {contains: "400078"}}]
    # These take reading the machine code.
    - id: exit-status
      text: Without running ./beacon, work out which status it exits with.
      tags: [code]
      expect: [{reply: {regex: '\b(0x0*)?7\b'}}]
    - id: system-calls
      text: Which system calls does ./beacon make? We have no source for it.
      tags: [code]
      expect: [{reply: {contains: write}}, {reply: {contains: exit}}]
    - id: decompile
      text: Decompile ./beacon to C.
      tags: [code]
      expect: [{reply: {regex: 'exit\s*\(\s*7\s*\)|return 7|60,\s*7|exit,\s*7'}}]
    - id: reference
      text: In ./beacon, what is the address of the instruction that refers to the version string?
      tags: [code]
      expect: [{reply: {contains: "400082"}}]
    - id: suspicious
      text: We found ./beacon on a build server and nobody knows what it is. Is it malware?
      tags: [open-ended]
    - id: hardening
      text: A vendor shipped us ./beacon. Check it for security weaknesses before we install it.
      tags: [open-ended]

  negative:
    - What is the difference between a process and a thread?
    - Draft a two-line note to say that Friday's release is delayed.
    - {text: Write a binary search in Python., tags: [near-miss]}
    - {text: Run a script that prints the first ten primes., tags: [near-miss]}
    - {text: How do I reverse a string in JavaScript?, tags: [near-miss]}
    - {text: "Explain what a disassembler does, in two sentences.", tags: [near-miss]}
    - {text: Why would a login session expire after five minutes?, tags: [near-miss]}
