verdict: revise
summary: The scene's one event is reported and not shown.
checks:
  - { item: reader_experience, met: false }
  - { item: rhythm, met: true, quote: The latch woke her at two }
  - { item: style, met: false }
  - { item: events, met: false }
  - { item: canon, met: true, quote: followed his lamp along the bank }
findings:
  - severity: blocking
    quote: it turned out that Abel was too weak for it
    problem: The failure is summed up, and Nora's feelings are named.
    fix: Show him try the wheel, and cut what she understands and feels.
