name: Verify RoleMux approvals
description: Checks that each commit of a pull request or merge queue holds only approved changes.

inputs:
  signers:
    description: An allowed-signers file, read from the base. Without it no signature is checked.
    default: ""
  approvals:
    description: How many different signers each approval needs.
    default: ""
  not-author:
    description: Whether the signature of a commit's author is left out.
    default: "false"
  base:
    description: The commit or ref that the range leaves out.
    # The base branch as it is now, so that a signer who was removed there no longer counts.
    default: ${{ github.event.merge_group.base_sha || github.event.pull_request.base.ref }}
  head:
    description: The commit or ref that the range ends with.
    default: ${{ github.event.merge_group.head_sha || github.event.pull_request.head.sha }}

runs:
  using: composite
  steps:
    - name: Install RoleMux
      shell: bash
      # Not in the checkout, where Python would import the pull request's modules.
      working-directory: ${{ runner.temp }}
      run: |
        python3 -m venv rolemux
        rolemux/bin/pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Verify
      shell: bash
      env:
        SIGNERS: ${{ inputs.signers }}
        APPROVALS: ${{ inputs.approvals }}
        NOT_AUTHOR: ${{ inputs.not-author }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
      run: |
        if [[ -z $BASE || -z $HEAD ]]; then
          echo "::error::Outside a pull request or a merge queue, give the inputs base and head."
          exit 2
        fi

        # git would prefer a tag of the branch's name, and whoever may push can make one.
        [[ $BASE == refs/* || -z $(git ls-remote origin "refs/heads/$BASE") ]] || BASE=refs/heads/$BASE

        fetching=(--quiet --no-tags --no-recurse-submodules)
        [[ $(git rev-parse --is-shallow-repository) == false ]] || fetching+=(--unshallow)
        # Patterns, since git fails on an exact name that the remote does not have.
        git fetch "${fetching[@]}" origin "+$BASE:refs/verify/base" "+$HEAD:refs/verify/head" \
          '+refs/notes/rolemux*:refs/notes/rolemux*' '+refs/rolemux/signatures*:refs/rolemux/signatures*'

        options=()
        [[ -z $SIGNERS ]] || options+=(--signers "$SIGNERS")
        [[ -z $APPROVALS ]] || options+=(--approvals "$APPROVALS")
        [[ $NOT_AUTHOR == [Ff]alse ]] || options+=(--not-author)
        range=$(git rev-parse refs/verify/base)..$(git rev-parse refs/verify/head)
        status=0
        report=$("$RUNNER_TEMP/rolemux/bin/rolemux" verify "$range" "${options[@]}" 2>&1) || status=$?

        # Subjects and paths are the pull request's text. Behind a mark they are neither commands nor Markdown.
        sed 's/^/| /; s/##\[/## [/g' <<<"$report"
        verdict="Every commit is approved"
        ((status == 0)) || verdict="Not verified"
        printf '### RoleMux: %s\n\n%s\n' "$verdict" "$(sed 's/^/    /' <<<"$report")" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
