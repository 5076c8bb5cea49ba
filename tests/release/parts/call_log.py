from pathlib import Path


def record_call(name):
    with Path("calls.log").open("a") as log:
        print(name, file=log)
