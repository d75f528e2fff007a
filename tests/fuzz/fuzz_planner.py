from harness import build

COMPACT = "-Wl,-z,noseparate-code,-z,norelro"


def write_seeds(folder):
    for name, *flags in [("tiny_functions.c", "-Os"), ("loop_into_entry.c", "-Os", "-s"),
                         ("exc_rethrow.cpp", "-fno-plt"), ("dlopen_caller.c", "-pg")]:
        build(f"hard/{name}", COMPACT, *flags, output=folder / name)
