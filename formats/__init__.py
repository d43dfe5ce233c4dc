"""Bytes to Arrow and back, one module or package a format. Nothing here imports Beam."""
