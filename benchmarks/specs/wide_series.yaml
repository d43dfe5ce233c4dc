source: {header: true}
windows: {layout: wide, history: 8, horizon: 2}
