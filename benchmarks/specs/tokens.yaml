# Texts as SequenceExamples, with a vocabulary built from every word.
features:
  class: {type: int64, column: label}
  token_id: {type: int64, column: text, sequence: true, tokenize: {}}
