verdict: pass
summary: It keeps its contracts.
checks:
  - { item: reader_experience, met: true, quote: You used to }
  - { item: rhythm, met: true, quote: until it had gone }
  - { item: style, met: true, quote: She heard him sharpen the pencil }
  - { item: events, met: true, quote: His boots slid }
  - { item: canon, met: true, quote: followed his lamp along the bank }
