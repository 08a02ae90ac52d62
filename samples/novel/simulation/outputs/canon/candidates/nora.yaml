kind: person
name: Nora Vale
summary: A junior clerk of the Drainage Board.
details:
  - She believes a thing once it is written down.
  - She asks short questions and waits.
state: { location: on the road }
scope: book
evidence:
  - { file: project.yaml, quote: A clerk is sent to dismiss an old sluice keeper }
