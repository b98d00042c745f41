name: durable-council
description: Put a pull request before a blind council of language models, and gate it on the verdict.
branding:
  icon: users
  color: gray-dark

# A setting has no default here, so that a blank leaves it to the file in the base commit.
inputs:
  models:
    description: The seats, as vendor/model, with commas or one a line.
  council:
    description: A preset bench, in place of models.
  chair:
    description: The model that gives the verdict. It has no seat.
  fail_on:
    description: The mildest verdict that fails the job. One of rethink (the default), fix and none.
  max_cost:
    description: US dollars that one run never spends more than on priced models.
  debate:
    description: With true, disputed findings go back to their raisers for one round.
  repo:
    description: With true, the models can read the whole repository, and their providers get what they read.
  split:
    description: With true, a change that is too large for one reader is reviewed in parts.
  secrets:
    description: What to do if the change holds a key. One of refuse (the default), redact and allow.
  prompt:
    description: What else to ask of the council. Never put the pull request's own text here.
  config:
    description: The settings file in the base commit. By default .council.toml, or else .github/council.toml.
  name:
    description: The check's name, by default Council. Each name has a comment of its own.
  remember:
    description: With false, no state is cached, and every job reviews in full.
    default: "true"
  upload:
    description: With false, the run folder is not uploaded.
    default: "true"
  token:
    description: Fetches the commits, and posts the check and the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: Ship it, Fix these first or Fundamental rethink. Empty if there is none.
    value: ${{ steps.review.outputs.verdict }}
  conclusion:
    description: The check's conclusion. One of success, failure and neutral.
    value: ${{ steps.review.outputs.conclusion }}
  degraded:
    description: Whether the run lost something, as true or false.
    value: ${{ steps.review.outputs.degraded }}
  run_id:
    description: Empty if no run started.
    value: ${{ steps.review.outputs.run_id }}
  folder:
    description: The run folder's path, if there is one.
    value: ${{ steps.review.outputs.folder }}
  sarif:
    description: The SARIF file's path, if there is a verdict.
    value: ${{ steps.review.outputs.sarif }}

# Nothing runs in the workspace, which may hold the pull request's files, and values reach the
# shell only as variables. The job's environment is left as it is, so each step tells Python where
# its shared library is: in a container, it is not where it was built to be.
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install durable-council
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv --clear durable-council
        durable-council/bin/python -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    - id: state
      name: Restore the pull request's state
      if: inputs.remember == 'true'
      continue-on-error: true
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/council-state
        key: council/${{ github.event.pull_request.number }}/${{ inputs.name }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: council/${{ github.event.pull_request.number }}/${{ inputs.name }}/

    - id: review
      name: Review the pull request
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        PYTHONPATH: ""
        GATE_MODELS: ${{ inputs.models }}
        GATE_COUNCIL: ${{ inputs.council }}
        GATE_CHAIR: ${{ inputs.chair }}
        GATE_FAIL_ON: ${{ inputs.fail_on }}
        GATE_MAX_COST: ${{ inputs.max_cost }}
        GATE_DEBATE: ${{ inputs.debate }}
        GATE_REPO: ${{ inputs.repo }}
        GATE_SPLIT: ${{ inputs.split }}
        GATE_STATE: ${{ inputs.remember == 'true' && 'council-state' || '' }}
        GATE_SECRETS: ${{ inputs.secrets }}
        GATE_PROMPT: ${{ inputs.prompt }}
        GATE_CONFIG: ${{ inputs.config }}
        GATE_NAME: ${{ inputs.name }}
      # With exec, the signal of a cancelled job reaches the command.
      run: |
        home=$(sed -n 's/^home = //p' durable-council/pyvenv.cfg)
        export LD_LIBRARY_PATH="$home/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        exec durable-council/bin/council github --gate-only \
          --models="$GATE_MODELS" --council="$GATE_COUNCIL" --chair="$GATE_CHAIR" \
          --fail-on="$GATE_FAIL_ON" --max-cost="$GATE_MAX_COST" --debate="$GATE_DEBATE" \
          --repo="$GATE_REPO" --split="$GATE_SPLIT" --state="$GATE_STATE" \
          --secrets="$GATE_SECRETS" --prompt="$GATE_PROMPT" --config="$GATE_CONFIG" \
          --name="$GATE_NAME"

    # Also after a failure or a cancel, so that what was paid for is not paid for again.
    - name: Save the pull request's state
      if: always() && steps.state.outputs.cache-primary-key != ''
      continue-on-error: true
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/council-state
        key: ${{ steps.state.outputs.cache-primary-key }}

    - name: Upload the run folder
      if: always() && inputs.upload == 'true' && steps.review.outputs.folder != ''
      continue-on-error: true
      uses: actions/upload-artifact@v6
      with:
        name: council-${{ steps.review.outputs.run_id }}
        path: ${{ steps.review.outputs.folder }}
