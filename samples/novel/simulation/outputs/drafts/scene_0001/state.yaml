changes:
  - about: nora
    key: location
    from: on the road
    to: the keeper's house
    quote: Have you a spare bed
