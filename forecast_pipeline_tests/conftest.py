import os

# Tests run many small trainings, on which threads only cost time.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Only the one test of the real pretrained model may ask the hub, in a process of its own.
os.environ["HF_HUB_OFFLINE"] = "1"
