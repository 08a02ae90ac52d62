entities:
  - id: abel
    kind: person
    name: Abel Crane
    summary: The keeper of the sluice, who lives alone.
    mentions: [Abel Crane, The keeper]
  - id: sluice
    kind: place
    name: Eastmere sluice
    summary: The gate between forty houses and the sea.
    mentions: [Eastmere sluice]
