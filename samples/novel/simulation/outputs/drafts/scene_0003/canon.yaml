changes: []
reason_for_none: The scene uses the rule of the wheel and adds nothing to it.
