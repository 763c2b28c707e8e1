name: pickrate
description: Compares a pull request's wording with the base branch's, and keeps the answer in one comment.

inputs:
  suite:
    description: The suite's file or folder.
    default: .
  budget:
    description: The most dollars that one comparison may spend.
    default: "10"
  arguments:
    description: Further arguments for `pickrate ab`, one on each line.
  keyless:
    description: If true, make no paid run, and only lint, search and check for drift. It is so for forks and Dependabot, which get no secrets.
    default: ${{ github.actor == 'dependabot[bot]' || (github.event.pull_request != null && github.event.pull_request.head.repo.full_name != github.repository) }}
  queries:
    description: A file of queries for the keyless search.
  server:
    description: The shell command that starts your server. With `catalog`, the check fails if the two have drifted apart.
  catalog:
    description: The saved catalog that `server` must match.
  fail-on-reject:
    description: Whether a rejected wording fails the check.
    default: "true"
  version:
    description: The release of pickrate to install, such as v0.2.0. The default is the tag that this action is used at.
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: adopt, reject, undecided, unchanged, new, keyless or failed.
    value: ${{ steps.check.outputs.verdict }}
  results:
    description: The folder with summary.md, and after a comparison report.html and results.json.
    value: ${{ runner.temp }}/pickrate-results

# Every input reaches a script as a variable, so that no shell ever reads it as code.
runs:
  using: composite
  steps:
    - shell: bash
      env:
        REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/action/install"'
    - id: check
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
        PULL_REQUEST_HEAD: ${{ github.event.pull_request.head.sha }}
        BUDGET: ${{ inputs.budget }}
        ARGUMENTS: ${{ inputs.arguments }}
        KEYLESS: ${{ inputs.keyless }}
        QUERIES: ${{ inputs.queries }}
        SERVER: ${{ inputs.server }}
        CATALOG: ${{ inputs.catalog }}
        FAIL_ON_REJECT: ${{ inputs.fail-on-reject }}
      run: '"$GITHUB_ACTION_PATH/action/check"'
    - if: ${{ !cancelled() && steps.check.outputs.verdict && github.event.pull_request.number }}
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        TOKEN: ${{ inputs.token }}
      run: '"$GITHUB_ACTION_PATH/action/comment"'
