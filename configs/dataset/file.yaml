# Your own data; see docs/data.md.
_target_: bench.data.user.load
path: null
test_path: null # null splits the file 80 / 10 / 10
name: null # the file's stem
domain: null # binary, categorical, quantized, interval or simplex; inferred where unambiguous
classes: null # number of classes or levels
range: null # of interval data: [low, high], or {column: [low, high], ...}
key: null # the array to read from an .npz
columns: null # the columns to read from a table
separator: null # comma, semicolon, tab, space or bar
decimal: null # point or comma
repeats: auto # are equal rows copies to keep in one split (group), or independent draws (keep)?
