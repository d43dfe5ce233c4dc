"""Cutting time series into windows."""
