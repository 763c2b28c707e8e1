# A nightly gate for GitHub Actions. Copy it to .github/workflows/, beside a committed suite.yaml and
# baseline.json. It needs the secret ANTHROPIC_API_KEY, and two repository variables: PICKRATE_GIT,
# the address you cloned pickrate from, and PICKRATE_REV, the commit to install.
name: pickrate

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - id: installed
        uses: actions/cache@v5
        with:
          path: ~/.cargo/bin/pickrate
          key: pickrate-${{ runner.os }}-${{ runner.arch }}-${{ vars.PICKRATE_REV }}

      - name: Install pickrate
        if: steps.installed.outputs.cache-hit != 'true'
        env:
          PICKRATE_GIT: ${{ vars.PICKRATE_GIT }}
          PICKRATE_REV: ${{ vars.PICKRATE_REV }}
        run: cargo install --locked --git "$PICKRATE_GIT" --rev "$PICKRATE_REV" pickrate

      # Runs read the saved catalog. Put in its name, and the command that starts your server.
      - name: Record the server as it is tonight
        run: pickrate record -o acme.json -- ./server

      # Make the baseline from three full jobs: `pickrate baseline set --last 3 -o baseline.json`.
      # A class ends early if it looks no worse than that, and is run again if it looks worse.
      # Exit 1 is a regression. Exit 3 is an outage or a spent budget, and says nothing about the server.
      - name: Run the gate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: pickrate run --stop-early --baseline baseline.json -o results/summary.md -o results/junit.xml -o results/report.html

      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('results/summary.md') != '' }}
        run: cat results/summary.md >>"$GITHUB_STEP_SUMMARY"

      # The database holds every transcript, and lets an unfinished job be resumed.
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: pickrate
          include-hidden-files: true
          path: |
            results/
            .pickrate/
