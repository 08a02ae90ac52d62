turns:
  - who: nora
    knows: He goes out at night.
    wants: Proof.
    does: Follows without a light.
  - who: abel
    knows: Tomorrow's tide is higher.
    wants: To find that he still can.
    does: Tries the wheel alone.
