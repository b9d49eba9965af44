import os

# Tests run many small trainings, on which threads only cost time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
