scenes:
  - id: scene_0001
    chapter: 1
    words: 120
    goal: Nora wants the log explained.
    pov: nora
    cast: [nora, abel]
    assets: [sluice]
    events: [page-missed]
  - id: scene_0002
    chapter: 1
    words: 120
    goal: Nora wants to catch Abel out.
    pov: nora
    cast: [nora, abel]
    assets: [sluice]
    events: [wheel-fails]
  - id: scene_0003
    chapter: 2
    words: 120
    goal: Nora wants the gate shut before the tide tops it.
    pov: nora
    cast: [nora, abel]
    assets: [sluice]
    events: [gate-shut]
  - id: scene_0004
    chapter: 2
    words: 120
    goal: Nora wants a report that she can sign.
    pov: nora
    cast: [nora, abel]
    assets: [sluice]
    events: [report-written]
