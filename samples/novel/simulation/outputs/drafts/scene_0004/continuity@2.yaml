summary: Abel gives Nora the page, and she asks the Board for a second keeper.
day: 3
changes:
  - about: promise
    key: cut-page
    from: open
    to: closed
    quote: gave her the page
