"""Every use of another library's private API, in one module for each library.

Each use checks for what it needs and otherwise takes the public way, which tests/compat tries.
One that is only for speed must save 2% of the click log's time (`make bench ARGS=clicks`).
"""
