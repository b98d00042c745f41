# Runs the council's job again when someone replies with a command, so that the gate follows at once.
# That job checks who may give one, and calls no model for it.
name: Council replies

on:
  pull_request_review_comment:
    types: [created]

permissions:
  actions: write

jobs:
  run-again:
    if: >-
      startsWith(github.event.comment.body, '/council ') &&
      contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    runs-on: ubuntu-latest
    steps:
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          run=$(gh run list --workflow council.yml --commit "$HEAD" --limit 1 --json databaseId --jq '.[0].databaseId')
          gh run watch "$run" >/dev/null
          gh run rerun "$run"
