changes:
  - about: sluice
    key: log
    to: The page for the tenth and eleventh of March is cut out.
    class: history
    quote: She bent the spine back and found the stub
