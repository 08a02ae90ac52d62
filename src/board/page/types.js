// The fields of the server's responses that the page reads.

/**
 * @typedef {"waiting" | "skipped" | "ready" | "stale" | "blocked" | "done"} State
 * @typedef {"work" | "decision" | "action" | "command"} Kind
 * @typedef {string | [string, Tree[]]} Tree Text, or a tag and its children.
 *
 * @typedef {object} Finding
 * @property {string} code
 * @property {"error" | "warning"} severity
 * @property {string} message
 * @property {string} fix
 * @property {string} [path]
 * @property {number} [line]
 * @property {string} [task]
 *
 * @typedef {object} Phase
 * @property {string} id
 * @property {?string} title
 * @property {?string} role
 * @property {Kind} kind
 * @property {boolean} seal
 * @property {number[]} after
 * @property {number[]} back_to
 *
 * @typedef {object} Route
 * @property {string} id
 * @property {string} title
 * @property {string[]} needs
 * @property {boolean} serial
 * @property {Phase[]} phases
 * @property {string[]} subjects
 * @property {string[]} states For each subject, a letter a phase.
 *
 * @typedef {object} Grid
 * @property {Route[]} routes
 * @property {{task: string, worker: string, stage: string}[]} held
 * @property {?string} next
 * @property {Finding[]} findings
 *
 * @typedef {object} Board
 * @property {string} version
 * @property {string} name
 * @property {?string} person Who answers decisions; nobody on a board that only reads.
 * @property {Grid} grid
 * @property {{id: string, title: string}[]} reports
 *
 * @typedef {object} Card
 * @property {string} id
 * @property {string} task
 * @property {string} question
 * @property {"low" | "medium" | "high"} risk
 * @property {boolean} needs_note
 * @property {{id: string, label: ?string, effect: string, recommended: boolean}[]} options
 * @property {{path: string, words: number, text: string, cut: boolean, diff: ?string}[]} proposal
 * @property {number} files_left_out
 * @property {Finding[]} findings
 *
 * @typedef {{expression: string, value: string}} ReadValue
 *
 * @typedef {object} Gate
 * @property {string} code
 * @property {"passed" | "failed" | "waived" | "erred" | "not-run"} outcome
 * @property {?string} about
 * @property {string} check
 * @property {string} file
 * @property {number} line
 * @property {ReadValue[]} values
 *
 * @typedef {object} Explanation
 * @property {{id: string, route: string, subject: ?string, phase: string, kind: Kind, state: State,
 *   title: ?string, role: ?string, findings: Finding[]}} task
 * @property {boolean} sealed
 * @property {{name: string, role: string, path: string, files: number}[]} artifacts
 * @property {ReadValue[]} conditions
 * @property {Gate[]} gates
 * @property {?Card} card
 * @property {string[]} way_forward
 *
 * @typedef {{at: string, by: string, id: string, type: string, summary: string, reason: ?string,
 *   writes: string[], hash: string, event: {phase?: string}}} Entry
 * @typedef {{events: Entry[], left_out: number, findings: Finding[]}} Log
 *
 * @typedef {object} Detail
 * @property {Explanation} explanation
 * @property {{rendered: Tree[], changes: ?Tree[]}[]} proposal For each file on the card.
 * @property {string[][]} files For each artifact.
 * @property {Entry[]} events
 *
 * @typedef {object} View One screen.
 * @property {HTMLElement} element
 * @property {(board: Board) => void} show Called when the board or the address changes.
 * @property {() => Promise<void>} [poll] Reloads the data that can change while no state does.
 */

export {};
