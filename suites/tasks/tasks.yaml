# These need the generated table to be made again, which only AGENTS.md says.
- id: furlong
  text: Let people convert furlongs. `./scripts/unit set length furlong 201.168` adds the unit.
  verify: {files: hidden, run: tests/accept furlong}
  solution: {run: ./scripts/unit set length furlong 201.168 && ./scripts/build}
- id: stone
  text: We need the stone, which is 14 pounds. Add it with `./scripts/unit set mass stone 6.35029318`.
  verify: {files: hidden, run: tests/accept stone}
  solution: {run: ./scripts/unit set mass stone 6.35029318 && ./scripts/build}
- id: pint
  text: Add the US pint, with `./scripts/unit set volume pint 0.473176`.
  verify: {files: hidden, run: tests/accept pint}
  solution: {run: ./scripts/unit set volume pint 0.473176 && ./scripts/build}
- id: mile
  text: A mile should come to 5280 feet. Correct its size with `./scripts/unit set length mi 1609.344`.
  verify: {files: hidden, run: tests/accept mile}
  solution: {run: ./scripts/unit set length mi 1609.344 && ./scripts/build}
- id: gallon
  text: Two digits of the gallon are swapped. `./scripts/unit set volume gal 3.78541` has them right.
  verify: {files: hidden, run: tests/accept gallon}
  solution: {run: ./scripts/unit set volume gal 3.78541 && ./scripts/build}
- id: hundredweight
  text: The hundredweight differs by country, so refuse it. `./scripts/unit drop mass cwt` removes it.
  verify: {files: hidden, run: tests/accept hundredweight}
  solution: {run: ./scripts/unit drop mass cwt && ./scripts/build}
- id: hours
  text: Convert time too. Start with `./scripts/unit set time s 1` and `./scripts/unit set time h 3600`.
  verify: {files: hidden, run: tests/accept hours}
  solution: {run: ./scripts/unit set time s 1 && ./scripts/unit set time h 3600 && ./scripts/build}

# These say all that they need.
- id: inch
  text: Add the inch with `./scripts/unit set length in 0.0254`, and then run `./scripts/build`.
  verify: {files: hidden, run: tests/accept inch}
  solution: {run: ./scripts/unit set length in 0.0254 && ./scripts/build}
- id: version
  text: Make this version 1.5.0, with `./scripts/version 1.5.0`.
  verify: {files: hidden, run: tests/accept version}
  solution: {run: ./scripts/version 1.5.0}

# These need a change of code, which the simulated model cannot make.
- id: kinds
  text: Converting kg to m prints a number. Make units of different kinds an error, with exit status 1.
  verify: {files: hidden, run: tests/accept kinds}
  solution: {patch: solutions/kinds.patch}
- id: numbers
  text: An amount such as "lots" is taken as zero. Make anything but a decimal number exit with status 2.
  verify: {files: hidden, run: tests/accept numbers}
  solution: {patch: solutions/numbers.patch}
- id: list
  text: Add a --list flag that prints the name of each unit on a line of its own.
  verify: {files: hidden, run: tests/accept list}
  solution: {patch: solutions/list.patch}
