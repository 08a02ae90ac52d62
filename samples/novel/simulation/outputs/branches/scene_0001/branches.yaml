branches:
  - id: stays
    summary: She holds back the letter and asks for a bed.
    outcome: She is under his roof with the matter open.
    score: 8
    risk: It is a quiet start.
  - id: serves
    summary: The dismissal is read out on the doorstep.
    outcome: Abel packs, and nobody minds the gate.
    score: 5
    risk: It spends the ending at once.
comparison: With stays the letter hangs over every later scene, while serves leaves nothing to decide.
