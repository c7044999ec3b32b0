- id: rolemux-review
  name: RoleMux review
  description: Has your configured reviewer judge what is staged.
  entry: rolemux review --staged
  language: python
  pass_filenames: false
  # A commit that only deletes files gives pre-commit no file to match.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
