# Every path holds a key of its settings and code, so files alone say what is done.
rerun-triggers: [mtime]
# The workflow locks its output folder itself, with a lock that ends with the process.
nolock: true
rerun-incomplete: true
scheduler: greedy
show-failed-logs: true
