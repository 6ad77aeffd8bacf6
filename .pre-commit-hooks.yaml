# A verdict depends on other files, deleted ones too, so the hooks always check the whole project.
- id: podfit
  name: podfit
  description: Check that the cluster will run the workloads. Builds podfit on first use, with cargo.
  entry: packaging/pre-commit-hook check
  language: script
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: podfit-system
  name: podfit
  description: Check that the cluster will run the workloads, with the podfit on PATH.
  entry: podfit check
  language: system
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
