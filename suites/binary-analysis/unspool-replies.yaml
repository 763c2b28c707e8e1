# True of `beacon`, so that an agent that picks this rival can finish the job with it.
tools:
  list_functions: start at 0x400078 (entry point), 34 bytes
  decompile_function: 'void start(void) { write(1, "beacon 2.4.1\n", 13); exit(7); }'
  disassemble_function: |
    0x400078 mov eax, 1
    0x40007d mov edi, 1
    0x400082 mov esi, 0x40009a
    0x400087 mov edx, 13
    0x40008c syscall
    0x40008e mov eax, 60
    0x400093 mov edi, 7
    0x400098 syscall
  find_xrefs:
    - {when: {address: {contains: 40009a}}, text: 0x400082 in start}
    - No references.
  get_call_graph: start has no callers and calls no function.
  list_imports: No imports or exports.
