changes:
  - about: sluice
    key: wheel
    to: At nine feet of water it takes two people.
    class: rule
    quote: the wheel would not move for one person
