schema: spec-driven
created: 2026-12-14
skip_specs: true
