# For pull requests from forks. This job has your keys and a token that writes, whoever opened the
# pull request, so add no step that checks out or runs its code.
#
# On a public repository GitHub blocks pull_request_target until you allow it. In the repository's
# settings, under Actions > Policies, add a policy that allows that event for this file alone.
name: Council

on:
  pull_request_target:
    branches: [main]

permissions:
  contents: read
  checks: write
  pull-requests: write

concurrency:
  group: council-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  council-gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Give this environment required reviewers, or any stranger can spend your money.
    environment: council
    # Without this, every push is reviewed in full. With it, the job may write to the base
    # branch's cache, so add it only while no step runs anything of the pull request's.
    # cache-mode: write
    steps:
      - uses: OWNER/durable-council@COMMIT
        with:
          max_cost: "2"
          fail_on: rethink
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
