volumes:
  - words: 480
    chapters:
      - { chapter: 1, title: Low Water, words: 240 }
      - { chapter: 2, title: High Water, words: 240 }
