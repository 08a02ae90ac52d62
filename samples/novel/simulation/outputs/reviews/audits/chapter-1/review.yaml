verdict: pass
summary: The night answers the afternoon.
checks:
  - { item: The reader learns what Abel hides, met: true, quote: His boots slid }
