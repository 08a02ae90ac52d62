changes: []
reason_for_none: The story ends here.
