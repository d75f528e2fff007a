OPTIONS = "record # a comment\r\n-F 'a b' \\\n--data=\"x\"\n\n./program\n"
SYMBOLS = "# build-id: abcd\n0000000000001030 P getpid\n00000000000011d9 T c\n00000000000011f6 00000024 t b\n"


def write_seeds(folder):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (folder / encoding).write_bytes(OPTIONS.encode(encoding))
    (folder / "symbols").write_text(SYMBOLS)
