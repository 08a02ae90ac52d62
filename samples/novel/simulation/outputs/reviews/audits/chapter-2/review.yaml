verdict: pass
summary: The storm and the morning join cleanly.
checks:
  - { item: Nora takes a side, met: true, quote: She took the other handle }
