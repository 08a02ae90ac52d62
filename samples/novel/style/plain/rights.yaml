files:
  - { file: orchard.md, rights: own-work, source: Written for this sample. }
