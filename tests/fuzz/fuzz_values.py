import struct


def write_seeds(folder):
    seeds = [b"\0" + b"".join(bytes([kind, 0x34]) + b"arg2\0\xfe\xff\xff\xff\x0a\0some\ntext\xc3"
                              for kind in range(17)),
             b"\0watch:cpu\0\x0c\x14cpu\0\1\0\0\0",
             b"\1f@arg1/s,arg2/i32%rsi,fparg1/80%stack+2,arg3/e:colour,arg4/t16:pair%RDI+RSI,retval/f;f*@module",
             b"\2" + struct.pack("<3Q", 4096, 0, 0) + b"demo\0name\0"
             b"-4@%edi 8f@%xmm1 2@$-5 8@4+x(%rip) 1@-8(%rax,%r9,4)\0"]
    for number, seed in enumerate(seeds):
        (folder / str(number)).write_bytes(seed)
