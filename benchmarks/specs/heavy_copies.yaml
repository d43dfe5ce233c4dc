steps:
  - dedupe: {key: user}
