import os

# Tests run in several processes at once, where torch's threads would wait on one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")
