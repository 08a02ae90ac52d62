changes:
  - about: nora
    key: hands
    to: skinned
    quote: took the skin from her palms
