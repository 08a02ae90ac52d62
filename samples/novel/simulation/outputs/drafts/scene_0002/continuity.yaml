summary: Unseen, Nora watches Abel fail to turn the wheel.
day: 2
changes: []
reason_for_none: The cut page is still open, and nothing new is promised.
