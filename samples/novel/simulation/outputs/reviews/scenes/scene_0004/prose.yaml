verdict: pass
summary: It keeps its contracts.
checks:
  - { item: reader_experience, met: true, quote: It wants a date }
  - { item: rhythm, met: true, quote: She held out the pencil for him to sharpen }
  - { item: style, met: true, quote: The coat had dried stiff }
  - { item: events, met: true, quote: began her report on the back }
  - { item: canon, met: true, quote: slow work with the bandages }
