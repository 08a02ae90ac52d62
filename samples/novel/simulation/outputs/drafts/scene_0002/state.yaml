changes:
  - about: nora
    key: knows
    to: Abel cannot shut the gate alone.
    quote: His boots slid
