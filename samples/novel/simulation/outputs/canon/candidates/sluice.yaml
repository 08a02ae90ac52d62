kind: place
name: Eastmere sluice
summary: The gate between forty houses and the sea.
details:
  - An iron wheel with two handles lowers the gate.
scope: book
evidence:
  - { file: sources/notebook.txt, line: 11, quote: "forty houses, all lower than the sea" }
