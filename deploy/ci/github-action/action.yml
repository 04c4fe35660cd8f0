# Copy this file to .github/actions/tracedepot/. github-actions.yml shows how to call it.
name: Tests with tracedepot
description: Runs tests, and leaves a link and an explanation for each one that fails.
inputs:
  run:
    description: A bash script that puts tracedepot-ci before each command that runs tests.
    required: true
  server:
    description: The server's URL. If it is empty, as in a fork's pull request, the tests simply run.
    default: ""
  token:
    description: A token with the scope upload.
    default: ""
  variant:
    description: What tells this job from the others of its matrix, so that each has its own baselines.
    default: ""
  working-directory:
    description: Where the script runs.
    default: .
runs:
  using: composite
  steps:
    - name: Fetch the client
      id: client
      shell: bash
      env:
        TRACEDEPOT_SERVER: ${{ inputs.server }}
        TRACEDEPOT_TOKEN: ${{ inputs.token }}
      run: |
        home=$(mktemp -d "$RUNNER_TEMP/tracedepot-XXXXXXXX")
        bin=$home/tracedepot-client/bin
        if ! { [ -n "$TRACEDEPOT_SERVER" ] &&
          echo "${TRACEDEPOT_TOKEN:+Authorization: Bearer $TRACEDEPOT_TOKEN}" |
          curl -fsS --connect-timeout 10 --max-time 60 -H @- -o "$home/client.tar.gz" \
            "${TRACEDEPOT_SERVER%/}/v1/client" &&
          tar -xzf "$home/client.tar.gz" -C "$home"; }; then
          echo "tracedepot: no server gave a client, so the tests are not recorded"
          bin=$home
          printf '#!/bin/sh\nexec "$@"\n' >"$bin/tracedepot-ci"
          chmod +x "$bin/tracedepot-ci"
        fi
        printf '%s\n' "bin=$bin" "traces=$home/traces" "artifact=${home##*/}" >>"$GITHUB_OUTPUT"
    - name: Test
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TRACEDEPOT_SERVER: ${{ inputs.server }}
        TRACEDEPOT_TOKEN: ${{ inputs.token }}
        TRACEDEPOT_FALLBACK_DIR: ${{ steps.client.outputs.traces }}
        TRACEDEPOT_CI_VARIANT: ${{ inputs.variant }}
        TRACEDEPOT_CI_BIN: ${{ steps.client.outputs.bin }}
        TRACEDEPOT_CI_SCRIPT: ${{ inputs.run }}
      run: PATH=$TRACEDEPOT_CI_BIN:$PATH bash -eo pipefail -c "$TRACEDEPOT_CI_SCRIPT"
    - name: Keep traces that were not uploaded
      if: always()
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.client.outputs.artifact }}
        path: ${{ steps.client.outputs.traces }}
        if-no-files-found: ignore
