# Copy this to .github/workflows/council.yml, and council.toml to .council.toml.
name: Council

on:
  pull_request:
    branches: [main]

permissions:
  contents: read # with write, the threads of settled findings are resolved too
  checks: write
  pull-requests: write

concurrency:
  group: council-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  council-gate:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # No checkout is needed. Name the repository and commit that you take the action from.
      - uses: OWNER/durable-council@COMMIT
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
