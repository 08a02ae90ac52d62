chapters:
  - { chapter: 1, delivers: [The reader learns what Abel hides] }
  - { chapter: 2, delivers: [Nora takes a side] }
