import random

OPTIONS = [b"\0\0\0\0", b"all,self-stdv\0self_max,func\0\0a\0", b"+self\0name\0all\0f\0", b"none\0sample\0faults\0a\0"]


def write_seeds(folder):
    dice = random.Random(1)
    for number in range(32):
        (folder / str(number)).write_bytes(OPTIONS[number % len(OPTIONS)] + dice.randbytes(200))
