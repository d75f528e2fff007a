// Each of ten panics unwinds through three calls, runs a destructor and is caught.
struct Guard;

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        println!("dropped");
    }
}

#[inline(never)]
fn descend(depth: usize) -> usize {
    if depth == 0 {
        let _guard = Guard;
        panic!("at the bottom");
    }
    let below = descend(depth - 1);
    println!("never");
    below + 1
}

#[inline(never)]
fn after(round: usize) {
    println!("round {}", round);
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let depth = std::env::args().count() + 1;
    for round in 0..10 {
        assert!(std::panic::catch_unwind(|| descend(depth)).is_err());
        after(round);
    }
}
