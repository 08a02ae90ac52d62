- id: gatefold-verify
  name: gatefold verify
  description: Fails if anything is blocked, or was changed behind the engine's back.
  entry: gatefold verify
  language: system
  pass_filenames: false
  # A commit that only removes files can do harm too.
  always_run: true
