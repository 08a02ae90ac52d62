question: Will Nora dismiss the keeper?
protagonist: nora
arc: She trusts only what is written, and ends by writing what she has seen.
conflict: Abel hides his failing strength, since he thinks the Board would send no one in his place.
turns:
  - Nora follows him at night and sees that he cannot turn the wheel.
  - She takes the other handle, and so becomes part of what she came to judge.
ending: She keeps the dismissal in her coat and asks the Board for a second keeper.
assets:
  - { id: nora, kind: person, name: Nora Vale, purpose: The clerk who carries the dismissal. }
  - { id: abel, kind: person, name: Abel Crane, purpose: The keeper who cut the page. }
  - { id: sluice, kind: place, name: Eastmere sluice, purpose: Where it all happens. }
