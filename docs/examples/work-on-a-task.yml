# Runs a pushed RoleMux task to its next stop, and pushes it back. See docs/ci.md.
name: Work on a RoleMux task

on:
  workflow_dispatch:
    inputs:
      task:
        description: The task's id
        required: true
      state:
        description: The commit id of its state, and of each of its units or candidates. This is your trust in them.
        required: true

permissions:
  contents: write

concurrency: rolemux-${{ inputs.task }}

env:
  TASK: ${{ inputs.task }}
  STATE: ${{ inputs.state }}

defaults:
  run:
    shell: bash

jobs:
  work:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Install
        run: |
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pipx install git+https://github.com/OWNER/rolemux@COMMIT
          npm install --global @anthropic-ai/claude-code @openai/codex
          git config --global credential.helper '!gh auth git-credential'

      - name: Configure
        # This is then the only file that RoleMux reads. Add your project's worktree.setup to it.
        run: |
          printf '[sandbox]\nmode = "required"\nchecks = true\n' >"$RUNNER_TEMP/rolemux.toml"
          echo "ROLEMUX_CONFIG=$RUNNER_TEMP/rolemux.toml" >>"$GITHUB_ENV"
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'

      - name: Pull the task
        env:
          GH_TOKEN: ${{ github.token }}
        run: rolemux pull -- "$TASK"

      - name: Trust exactly that state
        id: trust
        run: |
          found=$(git for-each-ref --format='%(objectname)' "refs/rolemux/tasks/$TASK" "refs/rolemux/tasks/$TASK--*" | sort)
          if [[ $TASK == *--* || -z $found || $found != "$(xargs -n 1 <<<"$STATE" | sort)" ]]; then
            echo "::error::The pushed task is not in the state that you named, so nothing was run."
            exit 2
          fi
          rolemux trust --human-confirmed -- "$TASK" >/dev/null
          rolemux apply --worktree -- "$TASK" >/dev/null

      - name: Work to the next stop
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        # Exit code 3 is a gate or a question. Behind a mark, a model's words are no workflow command.
        run: |
          status=0
          rolemux resume -- "$TASK" 2>&1 | sed -u 's/^/| /; s/##\[/## [/g' || status=$?
          ((status == 0 || status == 3))

      - name: Push it back
        if: always() && steps.trust.outcome == 'success'
        env:
          GH_TOKEN: ${{ github.token }}
        run: rolemux push -- "$TASK"
