summary: Nora takes the other handle, and they shut the gate.
day: 2
changes: []
reason_for_none: The cut page is still open.
