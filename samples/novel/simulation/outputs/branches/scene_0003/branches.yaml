branches:
  - id: helps
    summary: She takes the second handle unasked.
    outcome: The gate is shut and she is no longer a witness.
    score: 8
    risk: It may look easy.
  - id: runs
    summary: Men are fetched from the village.
    outcome: Everyone learns of his weakness.
    score: 5
    risk: A crowd takes the choice from her.
comparison: Only helps costs Nora anything, since runs hands the matter to others.
