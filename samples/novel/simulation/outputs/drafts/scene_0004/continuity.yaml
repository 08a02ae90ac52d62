summary: Nora asks the Board for a second keeper.
day: 3
changes: []
reason_for_none: No thread is touched.
