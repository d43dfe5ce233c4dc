"""Windows made one at a time, as docs/time-series.md describes them, to compare with."""

from collections import Counter


def naive_windows(name, points, options, cutoffs=(), step=1):
    """`points` are (time, value or None) in order. Return records by split, counts, used times."""
    history, horizon = options["history"], options.get("horizon", 0)
    length, marker = history + horizon, options.get("missing")
    starts, since_gap = [], 0
    for start in range(len(points)):
        follows = start and points[start][0] - points[start - 1][0] == step
        since_gap = since_gap + 1 if follows else 0
        times = [time for time, _ in points[start : start + length]]
        is_whole = times == list(range(times[0], times[0] + length * step, step))
        if is_whole and since_gap % options.get("stride", 1) == 0:
            starts.append(start)
    if options.get("last_only"):
        starts = [start for start in starts if start + length == len(points)]

    def split_of(time):
        return ["train", *(split for split, cutoff in cutoffs if time >= cutoff)][-1]

    records, counts, used = {}, Counter(), set()
    for start in starts:
        times, values = zip(*points[start : start + length], strict=True)
        gaps = [value is None or value == marker for value in values]
        if any(gaps[history:]):
            counts["dropped_missing_target"] += 1
        elif any(gaps) and options.get("drop_missing", "any") == "any":
            counts["dropped_missing_history"] += 1
        elif len({split_of(time) for time in times[history:]}) > 1:
            counts["dropped_at_cutoff"] += 1
        else:
            counts["written"] += 1
            used.update(times)
            record = {"series": [name.encode()], "offset": [start]}
            record |= {"time": [times[0]]} if options["layout"] == "long" else {}
            record["history"] = [marker if value is None else value for value in values[:history]]
            if horizon:
                shift = options.get("target", {}).get("shift", 0)
                record["target"] = [value + shift for value in values[history:]]
            records.setdefault(split_of(times[-1]), []).append(record)
    return records, counts, used


def random_options(chance, layout):
    options = {"layout": layout, "history": chance.randint(1, 4), "horizon": chance.randint(0, 3)}
    options |= {"missing": 0, "drop_missing": chance.choice(["any", "target"])}
    options |= chance.choice([{}, {}, {"stride": 2}, {"stride": 7}, {"last_only": True}])
    options["history_type"] = chance.choice(["float", "int64"])
    if options["horizon"]:
        kind = chance.choice(["float", "int64"])
        options["target"] = {"type": kind, "shift": chance.randint(-2, 2)}
    return options
