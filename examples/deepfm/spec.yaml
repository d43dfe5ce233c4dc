# LibSVM rows, "label [qid:N] index:value ...", as a factorization machine takes them.
source:
  format: libsvm
  paths: [data]
features:
  label: {type: float}
  qid: {type: int64, required: false}
  ids: {type: int64, repeated: true}
  values: {type: float, repeated: true}
