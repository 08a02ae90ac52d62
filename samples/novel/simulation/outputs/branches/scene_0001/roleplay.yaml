turns:
  - who: nora
    knows: The March figures never reached the Board.
    wants: To see the log.
    does: Counts its leaves.
  - who: abel
    knows: Why she has come.
    wants: To get her gone before the tide.
    does: Offers tea and no answer.
