verdict: pass
summary: The page, the letter and the pencil all come back.
checks:
  - { item: arc, met: true, quote: began her report on the back }
  - { item: ending, met: true, quote: Eastmere required a second keeper }
