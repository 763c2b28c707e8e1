# True of `beacon`, so that an agent that picks this rival can finish the job with it.
tools:
  identify_file: ELF64 x86-64 executable, 208 bytes, static, stripped, entry point 0x400078
  extract_strings: |
    0x9a beacon 2.4.1
    0xa8 https://updates.gullmere.example/v2/poll
  extract_indicators: https://updates.gullmere.example/v2/poll
  list_sections: No sections. One segment, 0x400000-0x4000d0, r-x.
  detect_packer: Not packed.
  check_hardening: Not position-independent, and no stack canary.
  carve_files: No embedded files.
