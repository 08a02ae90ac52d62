branches:
  - id: watches
    summary: She sees him fail and keeps out of sight.
    outcome: She knows, and he does not know that she does.
    score: 8
    risk: She is passive for a scene.
  - id: confronts
    summary: Her lamp catches him at it.
    outcome: They quarrel, and he orders her off.
    score: 5
    risk: Helping him later would come too easily.
comparison: In watches her silence is a first choice, and confronts would say aloud what is better seen.
