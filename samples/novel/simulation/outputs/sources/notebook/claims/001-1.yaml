claims:
  - name: Abel Crane
    kind: person
    statement: He has kept the sluice for thirty-one years.
    quote: has kept Eastmere sluice for thirty-one years
    line: 5
  - name: Abel Crane
    kind: person
    statement: He logs the water twice a day.
    quote: He writes the height of the water in a green book
    line: 5
summary: Abel Crane keeps the sluice and logs the water.
