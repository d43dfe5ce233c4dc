windows: {layout: long, series: id, time: time, step: 1, values: [value], history: 8, horizon: 2}
