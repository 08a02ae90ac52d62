summary: Nora finds a page cut from the log, and stays the night.
day: 1
changes:
  - about: promise
    key: cut-page
    to: open
    text: What the cut page says
    due: 2
    quote: There's a page gone
