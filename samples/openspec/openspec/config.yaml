schema: spec-driven
context: |
  The lending desk of a neighbourhood tool library. Volunteers run it from one laptop.
