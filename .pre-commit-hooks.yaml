- id: promptci-check
  name: promptci check
  description: Validate prompt suites and their contracts. Needs no key and calls no model.
  entry: promptci check
  language: python
  # Any file can stand behind a suite: a prompt, a dataset, a schema, a scorer.
  pass_filenames: false
  always_run: true
