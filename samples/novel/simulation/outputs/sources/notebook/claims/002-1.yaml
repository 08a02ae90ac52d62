claims:
  - name: The keeper
    kind: person
    statement: He lives alone and talks to the gate.
    quote: talks to the gate as if it were a horse
    line: 10
  - name: Eastmere sluice
    kind: place
    statement: It protects forty houses.
    quote: forty houses, all lower than the sea
    line: 11
summary: The keeper lives alone, above forty low houses.
threads: ["Will the sluice hold?"]
