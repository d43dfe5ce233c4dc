"""The spec, the schema and the manifest, and checks on Arrow. Nothing here imports Beam."""
