"""Running a graph: on local threads, on Flink or on Dataflow."""
