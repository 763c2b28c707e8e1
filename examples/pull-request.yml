# Judges each pull request's wording. Copy it to .github/workflows/, and put in the repository and the release that you
# take pickrate from. It needs the secret ANTHROPIC_API_KEY. A pull request from a fork gets only the free checks.
name: pickrate

on: pull_request

permissions:
  contents: read
  pull-requests: write

# A new push makes the comparison that is under way pointless.
concurrency:
  group: pickrate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  wording:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: OWNER/pickrate@TAG
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          suite: evals
          budget: 5
