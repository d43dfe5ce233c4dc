"""The batch, its ledger, and the protocols of everything that touches it."""
