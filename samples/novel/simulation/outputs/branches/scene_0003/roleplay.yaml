turns:
  - who: nora
    knows: The wheel takes two.
    wants: The houses dry.
    does: Takes off her coat.
  - who: abel
    knows: He cannot do it.
    wants: Not to have to ask.
    does: Moves over.
