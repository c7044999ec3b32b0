# Save as .github/workflows/review.yml, and add the secret ANTHROPIC_API_KEY.
name: Review

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]

permissions:
  contents: read
  pull-requests: write

# Two jobs at once could each post a review.
concurrency:
  group: review-${{ github.event.number }}
  cancel-in-progress: true

jobs:
  review:
    # The pull requests of forks and of Dependabot get no secrets.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
      && github.actor != 'dependabot[bot]'
      && !github.event.pull_request.draft
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          fetch-depth: 0
      # Without bubblewrap the reviewer has no sandbox, and so can run no command.
      - run: |
          sudo apt-get update && sudo apt-get install --yes bubblewrap
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          pipx install git+https://github.com/OWNER/rolemux@COMMIT
      # A rejection fails the job. To have the comments only, add `continue-on-error: true`.
      - env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          rolemux configure --global --role reviewer --runner anthropic --model MODEL
          rolemux review --pr "$NUMBER" --post
