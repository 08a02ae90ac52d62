title: The Sluice Book
language: en
continues: false
words: 480
premise: >
  A clerk is sent to dismiss an old sluice keeper over a page cut from his log,
  and arrives on the eve of the year's highest tide.
