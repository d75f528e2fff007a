def write_seeds(folder):
    (folder / "events").write_text("{cycles:upp,cs/period=3,name=a/k}:D,LLC-loads,r1f,sched:sched_*")
    (folder / "ids").write_text("0,2-5,9")
    (folder / "maps").write_text("1000-2000 r-xp 00001000 fd:01 42    /a b (deleted)\n3000-4000 rwxp 0 00:00 0 \n")
