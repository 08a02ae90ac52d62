verdict: pass
summary: It keeps its contracts.
checks:
  - { item: reader_experience, met: true, quote: He had used a ruler }
  - { item: rhythm, met: true, quote: Have you a spare bed }
  - { item: style, met: true, quote: the keeper watched the window }
  - { item: events, met: true, quote: found the stub }
  - { item: canon, met: true, quote: for thirty-one years }
