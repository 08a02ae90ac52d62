kind: person
name: Abel Crane
aliases: [The keeper]
summary: The keeper of the sluice for thirty-one years.
details:
  - He talks to the gate more readily than to people.
  - He would never write down a false figure.
scope: book
evidence:
  - { file: sources/notebook.txt, line: 5, quote: has kept Eastmere sluice for thirty-one years }
