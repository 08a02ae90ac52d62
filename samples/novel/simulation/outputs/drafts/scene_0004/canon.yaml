changes: []
reason_for_none: The Board has not answered, so nothing is settled.
