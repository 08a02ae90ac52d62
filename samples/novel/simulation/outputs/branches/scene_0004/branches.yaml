branches:
  - id: reports
    summary: She asks the Board for a second keeper.
    outcome: He stays, and she may too.
    score: 8
    risk: It could be sweet.
  - id: lies
    summary: The missing figures are forged.
    outcome: Nothing changes before the next tide.
    score: 5
    risk: Neither of them would do it.
comparison: With reports she stays herself and still changes, where lies betrays them both.
