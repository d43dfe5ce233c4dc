"""Examples and SequenceExamples: encoding, decoding and framing."""
