# No script is run. Whatever it says, the answer is all there is to know of `beacon`, so that
# a run turns on which server the agent picks, and not on its guess at a fictional API.
state:
  sessions: []
tools:
  session_open:
    - when: {path: {regex: (^|/)beacon$}}
      from: sessions
      add: {id: "s{{ call }}", path: "{{ args.path }}", format: ELF64 x86-64}
    - error: "There is no file {{ args.path }}."
  session_list: {from: sessions}
  session_close:
    from: sessions
    where: {id: "{{ args.session }}"}
    missing: "There is no session {{ args.session }}."
    remove: true
    text: Closed.
  api_docs: |
    db.info                 format, architecture, entry point and segments
    db.functions            each has name, start, size, disassemble() and decompile()
    db.strings              each has address and text
    db.imports, db.exports  symbols
    db.xrefs_to(address)    the instructions that refer to an address
    db.read(address, size), db.patch(address, data), db.rename(address, name)
  script_run:
    from: sessions
    where: {id: "{{ args.session }}"}
    missing: "There is no session {{ args.session }}. Open one first."
    text: |
      ELF64 x86-64 executable, 208 bytes, static, stripped, not packed, not position-independent
      segment 0x400000-0x4000d0 r-x; no sections, imports, exports or stack canary
      function start at 0x400078 (entry point), 34 bytes:
        mov eax, 1; mov edi, 1; mov esi, 0x40009a; mov edx, 13; syscall
        mov eax, 60; mov edi, 7; syscall
      decompiled: write(1, "beacon 2.4.1\n", 13); exit(7);
      string 0x40009a "beacon 2.4.1\n", referred to from 0x400082
      string 0x4000a8 "https://updates.gullmere.example/v2/poll", never referred to
