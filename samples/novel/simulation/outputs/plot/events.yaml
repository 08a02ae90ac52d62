events:
  - { id: page-missed, chapter: 1, summary: Nora finds that a page is cut from the log. }
  - { id: wheel-fails, chapter: 1, summary: She sees Abel fail at the wheel., causes: [page-missed] }
  - { id: gate-shut, chapter: 2, summary: Together they shut the gate., causes: [wheel-fails] }
  - { id: report-written, chapter: 2, summary: Nora writes her own report., causes: [gate-shut] }
