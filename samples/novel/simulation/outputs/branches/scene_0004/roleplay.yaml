turns:
  - who: nora
    knows: What the wheel needs.
    wants: To sign something true.
    does: Turns the letter over.
  - who: abel
    knows: What the letter is.
    wants: To have it done with.
    does: Waits at the table.
