# Writes `beacon`, a harmless x86-64 Linux program that prints its version and exits with 7.
# It needs only the shell's printf, whose escapes are octal.
zeros() { i=0; while [ "$i" -lt "$1" ]; do printf '\000'; i=$((i + 1)); done; }
{
  # ELF header: 64-bit, little-endian, executable, entry point 0x400078, one program header.
  printf '\177ELF\002\001\001'; zeros 9
  printf '\002\000\076\000\001\000\000\000'
  printf '\170\000\100'; zeros 5
  printf '\100'; zeros 19
  printf '\100\000\070\000\001\000'; zeros 6

  # Program header: all 208 bytes, readable and executable, at 0x400000.
  printf '\001\000\000\000\005'; zeros 13
  printf '\100'; zeros 7
  printf '\100'; zeros 5
  printf '\320'; zeros 7
  printf '\320'; zeros 7
  printf '\000\020'; zeros 6

  printf '\270\001\000\000\000'  # mov eax, 1 (write)
  printf '\277\001\000\000\000'  # mov edi, 1
  printf '\276\232\000\100\000'  # mov esi, 0x40009a
  printf '\272\015\000\000\000'  # mov edx, 13
  printf '\017\005'              # syscall
  printf '\270\074\000\000\000'  # mov eax, 60 (exit)
  printf '\277\007\000\000\000'  # mov edi, 7
  printf '\017\005'              # syscall

  printf 'beacon 2.4.1\n\000'
  printf 'https://updates.gullmere.example/v2/poll'
} > beacon
