verdict: pass
summary: It keeps its contracts.
checks:
  - { item: reader_experience, met: true, quote: lamps were being lit in the forty houses }
  - { item: rhythm, met: true, quote: He counted aloud }
  - { item: style, met: true, quote: put a stone on it }
  - { item: events, met: true, quote: the gate met the sill }
  - { item: canon, met: true, quote: She took the other handle }
