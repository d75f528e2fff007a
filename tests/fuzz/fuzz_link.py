def write_seeds(folder):
    (folder / "request").write_bytes(b"tracelace-send 1\ntracelace.data\nsecret\n")
