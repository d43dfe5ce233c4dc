"""Every use of another library's private API, in one module for each library.

Each use checks for what it needs and otherwise takes the public way, which tests/compat tries.
Where there is none, as for tf.Transform, the error names a version that works.
One that is only for speed must save 2% of the click log's time (`make bench ARGS=clicks`).
"""
