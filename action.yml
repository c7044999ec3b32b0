name: Verify RoleMux approvals
description: Checks that a pull request or merge queue holds only whole changes that were approved and signed.

inputs:
  signers:
    description: An allowed-signers file, read from the base. By default it is .github/signers.
    default: ""
  unsigned:
    description: Whether to check no signature. A pass is then only a record, which anybody who may push can write.
    default: "false"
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
  token:
    description: The token that fetches the commits and the approvals.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # The runner's own Python may be too old. This one stays off the PATH of the job's other steps.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    - name: Install RoleMux
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # Not in the checkout, where Python would import the pull request's modules.
      working-directory: ${{ runner.temp }}
      run: |
        "$PYTHON" -m venv rolemux
        rolemux/bin/pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Verify
      shell: bash
      env:
        SIGNERS: ${{ inputs.signers }}
        UNSIGNED: ${{ inputs.unsigned }}
        APPROVALS: ${{ inputs.approvals }}
        NOT_AUTHOR: ${{ inputs.not-author }}
        BASE: ${{ inputs.base }}
        HEAD: ${{ inputs.head }}
        FETCH_TOKEN: ${{ inputs.token }}
      run: |
        if [[ -z $BASE || -z $HEAD ]]; then
          echo "::error::Outside a pull request or a merge queue, give the inputs base and head."
          exit 2
        fi

        # The checkout may have stored no credentials. git offers these only to GitHub, and only when asked.
        if [[ -n $FETCH_TOKEN ]]; then
          count=${GIT_CONFIG_COUNT:-0}
          export GIT_CONFIG_COUNT=$((count + 1)) "GIT_CONFIG_KEY_$count=credential.$GITHUB_SERVER_URL.helper"
          export "GIT_CONFIG_VALUE_$count="'!f() { echo username=x-access-token; echo "password=$FETCH_TOKEN"; }; f'
        fi

        # git would prefer a tag of the branch's name, and whoever may push can make one.
        [[ $BASE == refs/* || -z $(git ls-remote origin "refs/heads/$BASE") ]] || BASE=refs/heads/$BASE

        fetching=(--quiet --no-tags --no-recurse-submodules)
        [[ $(git rev-parse --is-shallow-repository) == false ]] || fetching+=(--unshallow)
        # Patterns, since git fails on an exact name that the remote does not have.
        git fetch "${fetching[@]}" origin "+$BASE:refs/verify/base" "+$HEAD:refs/verify/head" \
          '+refs/notes/rolemux*:refs/notes/rolemux*' '+refs/rolemux/signatures*:refs/rolemux/signatures*'

        options=()
        passed="Every commit is approved and signed"
        if [[ $UNSIGNED == [Tt]rue ]]; then
          options+=(--unsigned)
          passed="Every commit has a record of approval, but no signature was checked"
        elif [[ -z $SIGNERS ]]; then
          SIGNERS=.github/signers
          if ! git cat-file -e "refs/verify/base:$SIGNERS" 2>/dev/null; then
            echo "::error::The base has no $SIGNERS. Commit one, or accept mere records with 'unsigned: true'."
            exit 2
          fi
        fi
        [[ -z $SIGNERS ]] || options+=(--signers "$SIGNERS")
        [[ -z $APPROVALS ]] || options+=(--approvals "$APPROVALS")
        [[ $NOT_AUTHOR == [Ff]alse ]] || options+=(--not-author)
        range=$(git rev-parse refs/verify/base)..$(git rev-parse refs/verify/head)
        status=0
        report=$("$RUNNER_TEMP/rolemux/bin/rolemux" verify "$range" "${options[@]}" 2>&1) || status=$?

        # Subjects and paths are the pull request's text. Behind a mark they are neither commands nor Markdown.
        sed 's/^/| /; s/##\[/## [/g' <<<"$report"
        verdict=$passed
        ((status == 0)) || verdict="Not verified"
        printf '### RoleMux: %s\n\n%s\n' "$verdict" "$(sed 's/^/    /' <<<"$report")" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
